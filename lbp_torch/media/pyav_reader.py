"""The default reader: each frame once, in order, as the decoder's own luma plane."""

import logging
import struct
from collections.abc import Generator, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import av.logging
import numpy as np
import torch
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.video.stream import VideoStream
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Status
from lbp_torch.media.container import facts_of, open_container, video_stream, video_streams
from lbp_torch.media.frames import Colour, Frame, ReadLog
from lbp_torch.media.geometry import Geometry

MOST_VIDEO_PIXELS = 70_000_000
_DEFAULT_RATE = 25
_CLOCK_RESET_SECONDS = 1.0


class PyAVReader:
    def __init__(self, path: Path, accelerator: HWAccel | None = None) -> None:
        self.log = ReadLog(decoder=f"pyav {av.__version__}")
        self.codec = ""
        self._path, self._accelerator = path, accelerator

    def frames(self) -> Iterator[Frame]:
        return (frame for frame, _ in self.pictures())

    def pictures(self) -> Generator[tuple[Frame, av.VideoFrame], None, None]:
        """Yield each frame together with the decoder's full-colour picture."""
        with open_container(self._path, self._accelerator) as container:
            stream = video_stream(container)
            # Frame threading loses frames of truncated files.
            stream.codec_context.thread_count = 1
            _check_size(stream.codec_context.width, stream.codec_context.height)
            if container.duration:
                self.log.expected_seconds = container.duration / av.time_base
            self.codec, self.log.facts = stream.codec.canonical_name, facts_of(container, stream)
            clock = _Clock(stream)
            geometry, count = None, 0
            for picture, damaged in self._decode(container, stream):
                _check_size(picture.width, picture.height)
                geometry = replace(
                    geometry or _geometry(picture, stream.sample_aspect_ratio),
                    stored_width=picture.width,
                    stored_height=picture.height,
                )
                if count == 0 and picture.best_effort_timestamp is not None and stream.time_base:
                    self.log.origin_seconds = float(
                        picture.best_effort_timestamp * stream.time_base
                    )
                count += 1
                luma, colour = self._pixels(picture, geometry)
                frame = Frame(
                    luma=luma,
                    colour=colour,
                    seconds=clock.seconds(picture),
                    geometry=geometry,
                    fault="damage" if damaged else None,
                )
                yield frame, picture
            if count == 0:
                raise MediaError(" ".join(["No frame could be decoded.", *self.log.problems]))
            if others := len(video_streams(container)) - 1:
                self.log.problems.append(
                    f"The file holds {others + 1} video streams; only the largest was examined."
                )

    def _pixels(self, picture: av.VideoFrame, geometry: Geometry) -> tuple[Tensor, Colour]:
        return _luma(picture), partial(colour_of, picture, geometry)

    def _decode(
        self, container: InputContainer, stream: VideoStream
    ) -> Iterator[tuple[av.VideoFrame, bool]]:
        """Yield pictures, and whether each may be built on damage.

        A decoder hides damage by copying older pixels, which looks just like a forgery. So all
        that follows an error counts as damaged, up to the next clean key frame.
        """
        errors = corrupt_frames = 0
        damaged = key_frame_sent = False
        for packet, lost in self._packets(container, stream):
            try:
                pictures = stream.codec_context.decode(packet)
            except av.FFmpegError:
                pictures, lost = [], True
            if lost:
                errors += 1
                damaged, key_frame_sent = True, False
            elif packet is not None and packet.is_keyframe:
                key_frame_sent = True
            for picture in pictures:
                if picture.is_corrupt:
                    corrupt_frames += 1
                    damaged = True
                elif picture.key_frame and key_frame_sent:
                    damaged = False
                yield picture, damaged
        if errors or corrupt_frames:
            self.log.problems.append(
                f"The video data is damaged or cut short: {errors} packet(s) could not be read "
                f"whole and {corrupt_frames} frame(s) were decoded with errors."
            )

    def _packets(
        self, container: InputContainer, stream: VideoStream
    ) -> Iterator[tuple["av.Packet[VideoStream] | None", bool]]:
        """Yield the stream's packets, then None to flush, each with whether data was lost there."""
        # Matroska and others skip damage or stop early, and say so only in FFmpeg's log.
        _listen_to_ffmpeg()
        packets = container.demux(stream)
        lost, count = False, 0
        while True:
            with av.logging.Capture() as messages:
                try:
                    packet = next(packets, None)
                except (av.FFmpegError, OSError):
                    packet, lost = None, True
            lost |= any(
                level <= av.logging.ERROR and source == container.format.name
                for level, source, _ in messages
            )
            if packet is None:
                break
            # An empty packet would flush the decoder for good.
            if packet.size:
                count += 1
                yield packet, lost or packet.is_corrupt
                lost = False
        # The header's frame count is often wrong, but MP4's index lists real packets.
        if "mp4" in container.format.name and count < len(stream.index_entries):
            lost |= sum(entry.size > 0 for entry in stream.index_entries) > count
        yield None, lost


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_VIDEO_PIXELS:
        limit = f"the limit for video is {MOST_VIDEO_PIXELS // 10**6} megapixels"
        raise MediaError(f"The picture is {width}x{height}; {limit}.", Status.REFUSED)


def _listen_to_ffmpeg() -> None:
    av.logging.set_level(max(av.logging.get_level() or 0, av.logging.ERROR))
    av.logging.set_skip_repeated(False)
    logger = logging.getLogger("libav")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())  # or Python would print each message


class _Clock:
    """Seconds from the first frame, never decreasing, whatever the timestamps do."""

    def __init__(self, stream: VideoStream) -> None:
        self._period = 1 / float(stream.average_rate or stream.guessed_rate or _DEFAULT_RATE)
        self._time_base = stream.time_base
        self._origin: float | None = None
        self._last = -self._period

    def seconds(self, picture: av.VideoFrame) -> float:
        now = self._last + self._period
        stamp = picture.best_effort_timestamp
        if stamp is not None and self._time_base:
            stamped = float(stamp * self._time_base)
            if self._origin is None or stamped - self._origin < self._last - _CLOCK_RESET_SECONDS:
                self._origin = stamped - now
            now = max(stamped - self._origin, self._last)
        self._last = now
        return round(now, 6)


def colour_of(picture: av.VideoFrame, geometry: Geometry) -> Tensor:
    rgb = torch.from_numpy(picture.to_ndarray(format="rgb24", threads=1))
    return (
        rgb
        if geometry == Geometry.plain(picture.width, picture.height)
        else geometry.to_display(rgb)
    )


def _luma(picture: av.VideoFrame) -> Tensor:
    layout = picture.format
    first, *rest = layout.components
    own_plane = first.plane == 0 and all(other.plane != 0 for other in rest)
    plain = layout.name.startswith(("yuv", "gray", "nv")) and not layout.is_big_endian
    if not (own_plane and plain and 8 <= first.bits <= 16 and not layout.name.startswith("grayf")):
        return _luma(picture.reformat(format="gray", threads=1))
    plane = picture.planes[0]
    if first.bits == 8 and plane.line_size > 0:
        return from_dlpack(plane.__dlpack__())  # a view, which its batch will copy
    sample = np.dtype(np.uint8 if first.bits == 8 else "<u2")
    rows: np.ndarray = np.ndarray(
        (plane.height, plane.width),
        sample,
        buffer=memoryview(plane),
        offset=max(0, -plane.line_size) * (plane.height - 1),
        strides=(plane.line_size, sample.itemsize),
    )
    if first.bits > 8:
        rows = rows >> (first.bits - 8)
    return torch.from_numpy(rows.astype(np.uint8, order="C"))


def _geometry(picture: av.VideoFrame, pixel_aspect: Fraction | None) -> Geometry:
    width, height = int(picture.width * (pixel_aspect or 1) + Fraction(1, 2)), picture.height
    # The display matrix sends (x, y) to (a x + c y, b x + d y).
    a, b, c, d = 1, 0, 0, 1
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    transposed = abs(b) > abs(a)
    return Geometry(
        stored_width=picture.width,
        stored_height=picture.height,
        width=height if transposed else max(width, 1),
        height=max(width, 1) if transposed else height,
        transposed=transposed,
        mirror_x=(c if transposed else a) < 0,
        mirror_y=(b if transposed else d) < 0,
    )
