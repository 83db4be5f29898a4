"""A second decoder, to confirm a finding on pixels that PyAV did not produce.

decord silently repeats, drops and displaces frames on some files, and a repeated frame looks just
like a forgery. So PyAV reads the file alongside, and a frame on which the two disagree is marked
and never examined. PyAV also supplies what decord cannot: timestamps, geometry and damage.
"""

import importlib.util
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import torch  # before decord: the other order can crash
from torch import Tensor

from lbp_torch.core.errors import MediaError, SettingsError
from lbp_torch.core.spans import Span
from lbp_torch.media.array_reader import rgb_to_luma
from lbp_torch.media.container import open_container
from lbp_torch.media.demux import demux
from lbp_torch.media.frames import Frame
from lbp_torch.media.index import StreamIndex
from lbp_torch.media.pyav_reader import WHOLE, PyAVReader

# In grey levels. The two convert the same picture to RGB with different rounding.
_CONVERSION_TOLERANCE = 2.0
_CANNOT_OPEN = "decord cannot open this file; the default decoder can."
_DISPUTED = "decord repeated, lost or displaced some frames, which were not examined."
_SURPLUS = (
    "decord gave repeated or surplus frames after the end of the video, which were not examined."
)


def require_decord() -> None:
    if importlib.util.find_spec("decord") is None:
        raise SettingsError("decord is not installed; run: pip install decord")


class DecordReader:
    """decord's seeks are not exact, so a span costs it all the frames before that too."""

    def __init__(
        self,
        path: Path,
        stream: StreamIndex | None = None,
        span: Span = WHOLE,
        *,
        side_data: bool = False,
    ) -> None:
        import decord

        self._path, self._span = path, span
        self._reference = PyAVReader(path, stream, span, side_data=side_data)
        self.log = self._reference.log
        self.log.decoder = f"decord {decord.__version__}"

    def frames(self) -> Iterator[Frame]:
        # PyAV accepts the file first, so decord opens no playlist.
        stream, span = self._reference.stream, self._span
        stream.opening()
        with _alone(stream) as path, closing(_decode(path)) as theirs:
            # decord applies some of a file's rotations, and does not say which.
            first = next(theirs, None)
            turns = 0 if first is None else _turns_to_undo(first, self._expected_at(0))
            lumas = (luma.rot90(turns) for luma in chain([] if first is None else [first], theirs))
            before: tuple[Tensor, Tensor] | None = None
            if 0 < span.start < stream.frame_count:
                last = next(islice(lumas, span.start - 1, None), None)
                before = None if last is None else (last, self._expected_at(span.start - 1))
            number = None
            for frame, picture in self._reference.pictures():
                number, luma, expected = frame.number, next(lumas, None), _as_decord_would(picture)
                if luma is not None and _agree(luma, expected, before):
                    yield replace(frame, luma=stream.crop.apply(luma))
                else:
                    self.log.add_problem(_DISPUTED)
                    yield replace(frame, fault=frame.fault or "decoder")
                before = None if luma is None else (luma, expected)
            if number == stream.frame_count - 1 and next(lumas, None) is not None:
                self.log.add_problem(_SURPLUS)

    def _expected_at(self, number: int) -> Tensor:
        reader = PyAVReader(self._path, self._reference.stream, Span(number, number + 1))
        lumas = [_as_decord_would(picture) for _, picture in reader.pictures()]
        return lumas[0] if lumas else torch.empty(0, 0)


@contextmanager
def _alone(stream: StreamIndex) -> Iterator[Path]:
    """decord cannot be told which stream to read, so one of several is copied out."""
    with open_container(stream.path) as source:
        if len(source.streams.video) == 1:
            yield stream.path
            return
        own = next(s for s in source.streams.video if s.index == stream.index)
        with TemporaryDirectory() as folder:
            path = Path(folder, "stream")
            try:
                with av.open(str(path), "w", source.format.name.split(",")[0]) as copy:
                    target = copy.add_stream_from_template(own)
                    for packet, _ in demux(source, [own]):
                        if packet is not None:
                            packet.stream = target
                            copy.mux(packet)
            except (av.FFmpegError, ValueError) as error:
                raise MediaError(_CANNOT_OPEN) from error
            yield path


def _decode(path: Path) -> Generator[Tensor, None, None]:
    import decord

    try:
        video = decord.VideoReader(str(path.absolute()), num_threads=1)
    except (decord.DECORDError, RuntimeError, UnicodeError) as error:
        raise MediaError(_CANNOT_OPEN) from error
    for _ in range(len(video)):
        try:
            rgb = video.next().asnumpy()
        except (decord.DECORDError, decord._ffi.base.DECORDLimitReachedError, StopIteration):
            return
        yield rgb_to_luma(torch.from_numpy(rgb))


def _as_decord_would(picture: av.VideoFrame) -> Tensor:
    """decord converts every file with the BT.601 matrix."""
    rgb = picture.to_ndarray(format="rgb24", src_colorspace="ITU601", dst_colorspace="ITU601")
    return rgb_to_luma(torch.from_numpy(rgb))


def _turns_to_undo(luma: Tensor, stored: Tensor) -> int:
    return min(range(4), key=lambda turns: _distance(luma.rot90(turns), stored))


def _agree(luma: Tensor, expected: Tensor, before: tuple[Tensor, Tensor] | None) -> bool:
    distance = _distance(luma, expected)
    if distance > _CONVERSION_TOLERANCE:
        return False
    if before is None:
        return True
    last, last_expected = before
    repeated = torch.equal(luma, last) and not torch.equal(expected, last_expected)
    return not repeated and distance <= _distance(luma, last_expected)


def _distance(first: Tensor, second: Tensor) -> float:
    if first.shape != second.shape:
        return float("inf")
    return float((first.float() - second).abs().mean())
