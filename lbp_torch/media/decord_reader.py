"""A second decoder, to confirm a finding on pixels that PyAV did not produce.

decord silently repeats, drops and displaces frames on some files, and a repeated frame looks just
like a forgery. So PyAV reads the file alongside, and a frame on which the two disagree is marked
and never examined. PyAV also supplies what decord cannot: timestamps, geometry and damage.
"""

import importlib.util
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch  # before decord: the other order can crash
from torch import Tensor

from lbp_torch.core.errors import MediaError, SettingsError
from lbp_torch.media.array_reader import rgb_to_luma
from lbp_torch.media.frames import Frame
from lbp_torch.media.pyav_reader import PyAVReader

# In grey levels. The two convert the same picture to RGB with different rounding.
_CONVERSION_TOLERANCE = 2.0


def require_decord() -> None:
    if importlib.util.find_spec("decord") is None:
        raise SettingsError("decord is not installed; run: pip install decord")


class DecordReader:
    def __init__(self, path: Path) -> None:
        import decord

        self._path = path
        self._reference = PyAVReader(path)
        self.log = self._reference.log
        self.log.decoder = f"decord {decord.__version__}"

    def frames(self) -> Iterator[Frame]:
        # This generator first runs after PyAV has accepted the file, so decord opens no playlist.
        theirs = self._decode()
        turns = None
        before: tuple[Tensor, Tensor] | None = None
        disputed = 0
        for frame, picture in self._reference.pictures():
            # decord converts every file with the BT.601 matrix.
            rgb = picture.to_ndarray(format="rgb24", src_colorspace="ITU601")
            expected = rgb_to_luma(torch.from_numpy(rgb))
            luma = next(theirs, None)
            if luma is not None:
                if turns is None:
                    turns = _turns_to_undo(luma, expected)
                luma = luma.rot90(turns)
            if luma is not None and _agree(luma, expected, before):
                yield replace(frame, luma=luma)
            else:
                disputed += 1
                yield replace(frame, fault=frame.fault or "decoder")
            before = None if luma is None else (luma, expected)
        if disputed:
            self.log.problems.append(
                f"decord repeated, lost or displaced {disputed} frame(s), which were not examined."
            )
        if surplus := sum(1 for _ in theirs):
            self.log.problems.append(
                f"decord gave {surplus} repeated or surplus frame(s) after the end of the video, "
                "which were not examined."
            )

    def _decode(self) -> Iterator[Tensor]:
        import decord

        try:
            video = decord.VideoReader(str(self._path.absolute()), num_threads=1)
        except (decord.DECORDError, RuntimeError, UnicodeError) as error:
            raise MediaError("decord cannot open this file; the default decoder can.") from error
        for _ in range(len(video)):
            try:
                rgb = video.next().asnumpy()
            except (decord.DECORDError, decord._ffi.base.DECORDLimitReachedError, StopIteration):
                return
            yield rgb_to_luma(torch.from_numpy(rgb))


def _turns_to_undo(luma: Tensor, stored: Tensor) -> int:
    """decord applies some of a file's rotations, and does not say which."""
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
