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
import av.logging
import torch
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.video.stream import VideoStream
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from lbp_torch.core.errors import MediaError
from lbp_torch.media.frames import Colour, Frame
from lbp_torch.media.geometry import Geometry
from lbp_torch.media.pyav_reader import PyAVReader, colour_of

_EXACT_CODECS = ("h264", "hevc", "vp9")
_LAYOUTS = ("yuv420p", "yuvj420p", "yuv420p10le")
_CHECKED_FRAMES = 3
# Unseen damage spoils the frames up to the next key frame, which must be a small part of the file.
_LEAST_SECONDS, _LEAST_KEY_FRAMES = 8, 5
_HOLE = bytes(32)  # as an unreadable sector leaves; H.264 and HEVC never write three zeros in a row


class NvdecUnfitError(Exception):
    """The CPU must decode this file; the message is a sentence that says why."""


def accelerator_for(gpu: torch.device) -> HWAccel:
    """Decode into the CUDA context that is current in the thread that opens the file."""
    # PyAV's default, the primary context, is refused once PyTorch has started that context.
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    return HWAccel("cuda", str(gpu.index), options=options, is_hw_owned=True)


class NvdecReader(PyAVReader):
    def __init__(self, path: Path, device: torch.device) -> None:
        super().__init__(path, accelerator_for(device))
        self.log.decoder += " with NVDEC"
        self._reference = PyAVReader(path)
        self._layout = ""

    def frames(self) -> Iterator[Frame]:
        try:
            yield from self._checked_frames()
        except torch.OutOfMemoryError:
            raise
        except (MediaError, av.FFmpegError, RuntimeError, TypeError) as error:
            raise NvdecUnfitError(f"NVDEC could not start or go on ({error}).") from error
        self.log.facts = self._reference.log.facts

    def _checked_frames(self) -> Iterator[Frame]:
        reference = self._reference
        with closing(reference.pictures()) as pictures:
            first, picture = next(pictures)
            self._layout, seconds = picture.format.name, reference.log.expected_seconds or 0
            if reference.codec not in _EXACT_CODECS or self._layout not in _LAYOUTS:
                raise NvdecUnfitError(f"NVDEC is not used for {reference.codec} in {self._layout}.")
            if seconds < _LEAST_SECONDS:
                raise NvdecUnfitError("The video is too short for NVDEC, or of unknown length.")
            expected = [first, *(frame for frame, _ in islice(pictures, _CHECKED_FRAMES - 1))]
        key_seconds = 0.0
        for index, (frame, picture) in enumerate(self.pictures()):
            if expected and not _same(frame, expected.pop(0), in_colour=index == 0):
                raise NvdecUnfitError("NVDEC's first frames differ from the CPU decoder's.")
            if frame.geometry != first.geometry or picture.interlaced_frame:
                raise NvdecUnfitError("The video is interlaced, or changes its size.")
            if frame.seconds - key_seconds > seconds / _LEAST_KEY_FRAMES:
                raise NvdecUnfitError("The video has too few key frames for NVDEC.")
            key_seconds = frame.seconds if picture.key_frame else key_seconds
            yield frame
        if self.log.problems or expected:
            raise NvdecUnfitError("NVDEC's frames may not be all that the file holds.")

    def _decode(
        self, container: InputContainer, stream: VideoStream
    ) -> Iterator[tuple[av.VideoFrame, bool]]:
        pictures = super()._decode(container, stream)
        while True:
            # FFmpeg still parses the headers, and often only logs what it finds wrong there.
            with av.logging.Capture() as messages:
                decoded = next(pictures, None)
            if decoded and decoded[0].format.name != "cuda":
                raise NvdecUnfitError(f"This GPU cannot decode this {stream.codec.name} stream.")
            if (decoded and decoded[1]) or any(m[0] <= av.logging.ERROR for m in messages):
                raise NvdecUnfitError("NVDEC met an error, in the file or on the GPU.")
            if decoded is None:
                return
            yield decoded

    def _packets(
        self, container: InputContainer, stream: VideoStream
    ) -> Iterator[tuple["av.Packet[VideoStream] | None", bool]]:
        for packet, lost in super()._packets(container, stream):
            yield packet, lost or (packet is not None and _HOLE in bytes(packet))

    def _pixels(self, picture: av.VideoFrame, geometry: Geometry) -> tuple[Tensor, Colour]:
        plane = from_dlpack(picture.planes[0].__dlpack__())
        # Deeper samples fill the top of 16 bits.
        luma = plane if plane.element_size() == 1 else plane.view(torch.uint8)[:, 1::2]
        return luma, partial(self._colour, picture, geometry)

    def _colour(self, picture: av.VideoFrame, geometry: Geometry) -> Tensor:
        """FFmpeg makes the same RGB as from the CPU decoder only from the same layout."""
        return colour_of(picture.reformat(format=self._layout, threads=1), geometry)


def _same(frame: Frame, expected: Frame, *, in_colour: bool) -> bool:
    return (
        (frame.seconds, frame.geometry) == (expected.seconds, expected.geometry)
        and torch.equal(frame.luma.cpu(), expected.luma)
        and (not in_colour or torch.equal(frame.colour(), expected.colour()))
    )
