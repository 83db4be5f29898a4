"""Decode on the GPU, and keep the luma there.

NVDEC conceals damage without saying so, and matches a CPU only where a codec's standard is exact.
So this reader gives up at the first doubt, and the file is read again with the CPU decoder. Wrong
bytes inside a frame's data still go unseen, which is why it is not the default.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import av
import torch
from av.codec.hwaccel import HWAccel
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from lbp_torch.core.errors import MediaError
from lbp_torch.core.spans import Span
from lbp_torch.media.colour import colour_of, convert
from lbp_torch.media.decoding import DecoderOptions
from lbp_torch.media.demux import Packet
from lbp_torch.media.frames import Colour, Frame
from lbp_torch.media.geometry import Geometry
from lbp_torch.media.index import StreamIndex
from lbp_torch.media.pyav_reader import WHOLE, PyAVReader

_EXACT_CODECS = ("h264", "hevc", "vp9")
_LAYOUTS = ("yuv420p", "yuvj420p", "yuv420p10le")
_CHECKED_FRAMES = 3
# Unseen damage spoils the frames up to the next key frame, which must be a small part of the file.
_MIN_SECONDS, _MIN_KEY_FRAMES = 8, 5
_HOLE = bytes(32)  # as an unreadable sector leaves; H.264 and HEVC never write three zeros in a row
_MET_AN_ERROR = "NVDEC met an error, in the file or on the GPU."


class NvdecUnfitError(Exception):
    """The CPU must decode this file; the message is a sentence that says why."""


def accelerator_for(gpu: torch.device) -> HWAccel:
    """Decode into the CUDA context that is current in the thread that opens the file."""
    # PyAV's default, the primary context, is refused once PyTorch has started that context.
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    return HWAccel("cuda", str(gpu.index), options=options, is_hw_owned=True)


class NvdecReader(PyAVReader):
    def __init__(
        self,
        path: Path,
        device: torch.device,
        stream: StreamIndex | None = None,
        span: Span = WHOLE,
    ) -> None:
        super().__init__(path, stream, span)
        self.log.decoder += " with NVDEC"
        self._options = DecoderOptions(accelerator=accelerator_for(device), inspect=_refuse_holes)
        self._layout = ""

    def frames(self) -> Iterator[Frame]:
        try:
            yield from self._checked_frames()
        except torch.OutOfMemoryError:
            raise
        except (MediaError, av.FFmpegError, RuntimeError, TypeError) as error:
            raise NvdecUnfitError(f"NVDEC could not start or go on ({error}).") from error

    def _checked_frames(self) -> Iterator[Frame]:
        stream, seconds = self.stream, self.stream.expected_seconds or 0
        self._layout = stream.facts.get("pixel_format", "")
        if stream.codec not in _EXACT_CODECS or self._layout not in _LAYOUTS:
            raise NvdecUnfitError(f"NVDEC is not used for {stream.codec} in {self._layout}.")
        if seconds < _MIN_SECONDS:
            raise NvdecUnfitError("The video is too short for NVDEC, or of unknown length.")
        with closing(PyAVReader(self._path, stream, self._span).pictures()) as pictures:
            expected = [frame for frame, _ in islice(pictures, _CHECKED_FRAMES)]
        first, key_seconds = stream.opening().geometry, expected[0].seconds if expected else 0.0
        for index, (frame, picture) in enumerate(self.pictures()):
            if self.log.problems:
                raise NvdecUnfitError(_MET_AN_ERROR)
            if expected and not _same(frame, expected.pop(0), in_colour=index == 0):
                raise NvdecUnfitError("NVDEC's first frames differ from the CPU decoder's.")
            if frame.geometry != first or picture.interlaced_frame:
                raise NvdecUnfitError("The video is interlaced, or changes its size.")
            if frame.seconds - key_seconds > seconds / _MIN_KEY_FRAMES:
                raise NvdecUnfitError("The video has too few key frames for NVDEC.")
            key_seconds = frame.seconds if picture.key_frame else key_seconds
            yield frame
        if expected:
            raise NvdecUnfitError("NVDEC's frames may not be all that the file holds.")

    def _pixels(self, picture: av.VideoFrame, geometry: Geometry) -> tuple[Tensor, Colour]:
        if picture.format.name != "cuda":
            raise NvdecUnfitError(f"This GPU cannot decode this {self.stream.codec} stream.")
        plane = from_dlpack(picture.planes[0].__dlpack__())
        # Deeper samples fill the top of 16 bits.
        luma = plane if plane.element_size() == 1 else plane.view(torch.uint8)[:, 1::2]
        return luma, partial(self._colour, picture, geometry)

    def _colour(
        self, picture: av.VideoFrame, geometry: Geometry, *, stretched: bool = True
    ) -> Tensor:
        """FFmpeg makes the same RGB as from the CPU decoder only from the same layout."""
        return colour_of(
            convert(picture, self._layout), geometry, self.stream.crop, stretched=stretched
        )


def _refuse_holes(packet: Packet) -> None:
    if _HOLE in bytes(packet):
        raise NvdecUnfitError(_MET_AN_ERROR)


def _same(frame: Frame, expected: Frame, *, in_colour: bool) -> bool:
    return (
        (frame.seconds, frame.geometry) == (expected.seconds, expected.geometry)
        and torch.equal(frame.luma.cpu(), expected.luma)
        and (not in_colour or torch.equal(frame.colour(), expected.colour()))
    )
