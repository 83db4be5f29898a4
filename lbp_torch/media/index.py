"""What demuxing alone tells of a file: its video streams, and where each frame of them lies."""

from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Status
from lbp_torch.core.spans import Span
from lbp_torch.media import tracks
from lbp_torch.media.container import (
    check_size,
    codec_of,
    crops_of,
    facts_of,
    open_container,
    video_streams,
)
from lbp_torch.media.decoding import Decoded, DecoderOptions
from lbp_torch.media.demux import demux
from lbp_torch.media.geometry import Crop, Geometry
from lbp_torch.media.packets import PacketTable, TableBuilder
from lbp_torch.media.pixels import geometry_of
from lbp_torch.media.raw_bytes import ends_in_padding, video_pids
from lbp_torch.media.timeline import Clock, Timeline
from lbp_torch.media.walk import Walker

_LATE_STREAM = "A further video stream starts part of the way through, and was not examined."
_MIN_PREVIEW_CORRELATION = 0.9


class Opening(NamedTuple):
    """What the first frame settles for the whole stream."""

    geometry: Geometry
    origin_seconds: float


@dataclass(kw_only=True, eq=False)
class StreamIndex:
    """One video stream. It can be pickled, and learns from the readers that are given it."""

    path: Path
    index: int
    """In the container."""
    codec: str
    width: int
    """As stored, less the crop. A frame's geometry has the displayed size."""
    height: int
    not_examined: str | None
    """Why not, as a sentence; None for every real video stream that can be decoded."""
    packets: PacketTable = field(repr=False)
    """Timestamps, sizes and flags, in decoding order."""
    crop: Crop
    pixel_aspect: Fraction
    expected_seconds: float | None
    facts: dict[str, Any] = field(repr=False)
    _opening: Opening | None = field(default=None, init=False, repr=False)

    @cached_property
    def walker(self) -> Walker:
        return Walker(self.path, self.index, self.packets, Timeline(self.packets))

    @property
    def frame_count(self) -> int:
        """As the packets predict it; exact, even after damage, once the stream has been read."""
        return self.walker.timeline.frame_count

    @property
    def key_frames(self) -> NDArray[np.intp]:
        """The frames at which a read can start, frame 0 among them. As exact as ``frame_count``."""
        starts = self.walker.timeline.starts
        return np.unique(starts[starts < max(1, self.frame_count)])

    @property
    def seconds(self) -> NDArray[np.float64]:
        """Each frame's time from the first. As exact as ``frame_count``."""
        return self.walker.timeline.seconds()

    def key_frame_before(self, frame: int) -> int:
        """The last frame, up to and including this one, at which a read can start."""
        segment = self.walker.settle(frame)
        return int(self.walker.timeline.starts[segment])

    def span_between(self, start_seconds: float | None, end_seconds: float | None) -> Span:
        """The frames from ``start_seconds`` up to, but not including, ``end_seconds``."""
        start = 0 if start_seconds is None else self._frame_at(start_seconds)
        stop = None if end_seconds is None else max(start, self._frame_at(end_seconds))
        return Span(start, stop)

    def opening(self, first: Decoded | None = None) -> Opening:
        """Decodes the first frame, unless it is given or was seen before."""
        if self._opening is None:
            first = first or self.first_picture()
            self.walker.timeline.begin_at(first.stamp_row)
            geometry = geometry_of(first.picture, self.pixel_aspect, self.crop)
            self._opening = Opening(geometry, Clock(self.packets).stamped(first.stamp_row) or 0.0)
        return self._opening

    def first_picture(self) -> Decoded:
        decoder = self.walker.decoder(DecoderOptions())
        with closing(decoder.pictures(0, seek=False)) as pictures:
            if first := next(pictures, None):
                return first
        raise MediaError(f"No frame could be decoded. {decoder.final_damage or ''}".strip())

    def _frame_at(self, seconds: float) -> int:
        """The first frame at or after a time."""
        if seconds <= 0:
            return 0
        self.opening()
        frame = None
        while frame != (frame := int(np.searchsorted(self.seconds, round(seconds, 6)))):
            self.walker.settle(frame, inclusive=True)
        return frame


@dataclass(frozen=True)
class FileIndex:
    streams: list[StreamIndex]
    """Every video stream, in the container's order."""
    main: StreamIndex
    problems: list[str]
    """Sentences about video that cannot be examined. Any makes the file ``partial``."""

    @property
    def examined(self) -> list[StreamIndex]:
        """The streams to examine, the main one first."""
        others = [s for s in self.streams if s is not self.main and s.not_examined is None]
        return [self.main, *others]


def read_index(path: Path, tables: dict[int, PacketTable] | None = None) -> FileIndex:
    """Demux a file once, unless its streams' tables are given.

    Raises ``MediaError`` if it holds no video that can be examined.
    """
    with open_container(path) as container:
        streams = video_streams(container)
        tables = tables or _read_tables(container, streams, padded=ends_in_padding(path))
        every = [tracks.Track(s, tables[s.index].shown_count) for s in streams]
        videos = [track for track in every if not tracks.as_marked(track)]
        if not videos:
            held = "sound but no video" if container.streams.audio else "no video stream"
            raise MediaError(f"The file holds {held}.", Status.NO_VIDEO)
        crops, indices, problems, usable = crops_of(container), [], [], {}
        for track in every:
            number = track.stream.index
            reason = tracks.as_marked(track) or tracks.as_companion(track, videos)
            if not reason and (reason := tracks.obstacle(track)):
                problems.append(f"Video stream {number} was not examined. {reason}")
            crop = crops.get(number, Crop())
            indices.append(_describe(path, container, track.stream, tables[number], crop, reason))
            if not reason:
                usable[indices[-1]] = track.rank
        if container.format.name == "mpegts" and video_pids(path) - {s.id for s in streams}:
            problems.append(_LATE_STREAM)
        if not usable:
            raise _unusable(max(videos, key=lambda track: track.rank).stream)
    main = max(usable, key=usable.__getitem__)
    for stream in indices:
        if stream.not_examined == tracks.PREVIEW and not _start_alike(stream, main):
            stream.not_examined = None  # a small camera of its own
    return FileIndex(indices, main, problems)


def _start_alike(first: StreamIndex, second: StreamIndex) -> bool:
    try:
        pictures = [stream.first_picture().picture for stream in (first, second)]
    except MediaError:
        return False
    small = [
        p.to_ndarray(width=16, height=12, format="gray", interpolation="AREA") for p in pictures
    ]
    one, other = (levels - levels.mean() for levels in small)
    return bool(
        (one * other).sum() > _MIN_PREVIEW_CORRELATION * np.sqrt((one**2).sum() * (other**2).sum())
    )


def _read_tables(
    container: InputContainer, streams: list[VideoStream], *, padded: bool
) -> dict[int, PacketTable]:
    builders = {stream.index: TableBuilder(stream) for stream in streams}
    for packet, complained in demux(container, streams) if streams else ():
        if complained:
            for builder in builders.values():
                builder.complain()
        if packet is not None:
            builders[packet.stream_index].add(packet)
    return {index: builder.finish(padded=padded) for index, builder in builders.items()}


def _describe(
    path: Path,
    container: InputContainer,
    stream: VideoStream,
    table: PacketTable,
    crop: Crop,
    not_examined: str | None,
) -> StreamIndex:
    context, aspect = stream.codec_context, stream.sample_aspect_ratio
    width, height = crop.size_of(context.width, context.height) if context else (0, 0)
    return StreamIndex(
        path=path,
        index=stream.index,
        codec=codec_of(stream),
        width=width,
        height=height,
        not_examined=not_examined,
        packets=table,
        crop=crop,
        pixel_aspect=Fraction(aspect.numerator, aspect.denominator) if aspect else Fraction(1),
        expected_seconds=container.duration / av.time_base if container.duration else None,
        facts=facts_of(container, stream) if context else {},
    )


def _unusable(stream: VideoStream) -> MediaError:
    if stream.codec_context is None:
        return MediaError("FFmpeg has no decoder for this file's video codec.")
    check_size(stream.codec_context.width, stream.codec_context.height)
    return MediaError("No frame could be decoded.")
