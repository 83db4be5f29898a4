"""Any frame of a scanned file, by its exact number."""

import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile

from lbp_torch.archive.locations import Stamp
from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Result, Status
from lbp_torch.core.spans import Span
from lbp_torch.media.frames import Frame
from lbp_torch.media.index import StreamIndex, read_index
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.media.saved_packets import load_tables
from lbp_torch.media.still import StillReader
from lbp_torch.pipeline.provenance import code_sha256

_KEPT_PIXELS, _BEHIND_FRAMES = 20_000_000, 8
_OPEN_FILES = 4


class Reel:
    """It keeps its place and the latest frames, so that a step either way is quick."""

    def __init__(self, stream: StreamIndex, *, is_damaged: bool) -> None:
        self.stream, self._is_damaged = stream, is_damaged
        self._lock, self._recent = threading.Lock(), OrderedDict[int, Frame]()
        self._ahead: Iterator[Frame] = iter(())
        self._next, self._counted = -1, 0

    def frame(self, number: int) -> Frame:
        with self._lock:
            if number not in self._recent:
                self._read_to(number)
            self._recent.move_to_end(number)
            return self._recent[number]

    def _read_to(self, number: int) -> None:
        # Only a read from the start is sure to number a damaged stream's frames as the scan did.
        wanted = min(number, self._counted) if self._is_damaged else number
        key = self.stream.key_frame_before(wanted)
        if not key <= self._next <= number:
            start = max(key, wanted - _BEHIND_FRAMES)
            self._ahead = PyAVReader(self.stream.path, self.stream, Span(start)).frames()
        self._next = -1
        for frame in self._ahead:
            self._counted = max(self._counted, frame.number)
            if frame.number >= number - _BEHIND_FRAMES:
                self._recent[frame.number] = frame
                while len(self._recent) > 2 + _KEPT_PIXELS // frame.luma.numel():
                    self._recent.popitem(last=False)
            if frame.number == number:
                self._next = number + 1
                return
        raise MediaError(f"Frame {number} could not be decoded.")


class Reels:
    """The latest files to be looked at stay open."""

    def __init__(self, packets_of: Callable[[Path], bytes]) -> None:
        self._packets_of, self._open = packets_of, lru_cache(maxsize=_OPEN_FILES)(self._reel)

    def of(self, location: Path, stamp: Stamp, result: Result) -> Reel:
        """Of the result's main stream."""
        index = next((stream.index for stream in result.streams if stream.main), None)
        same_code = result.provenance.get("code_sha256") == code_sha256()
        return self._open(location, stamp, index, result.status != Status.OK, same_code)

    def frame(self, location: Path, stamp: Stamp, result: Result, number: int) -> Frame:
        if result.media == "image":
            return _photo(location, stamp)
        return self.of(location, stamp, result).frame(number)

    def _reel(
        self, location: Path, stamp: Stamp, index: int | None, is_damaged: bool, same_code: bool
    ) -> Reel:
        tables = None
        with suppress(BadZipFile, ValueError, zlib.error):  # then the file is demuxed again
            if same_code and (saved := self._packets_of(location)):
                tables = load_tables(saved)
        whole = read_index(location, tables)
        stream = next((own for own in whole.streams if own.index == index), whole.main)
        return Reel(stream, is_damaged=is_damaged)


@lru_cache(maxsize=1)
def _photo(location: Path, stamp: Stamp) -> Frame:
    return next(StillReader(location).frames())
