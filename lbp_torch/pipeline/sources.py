"""Step 1, the index: what a file holds, and how to read any span of each of its streams."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from torch import Tensor

from lbp_torch.core.settings import Settings
from lbp_torch.core.spans import Span
from lbp_torch.detectors.protocol import Mapper
from lbp_torch.detectors.registry import chosen
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.decord_reader import DecordReader
from lbp_torch.media.frames import Frame, Reader
from lbp_torch.media.index import StreamIndex, read_index
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.media.sound import read_sound
from lbp_torch.media.still import StillReader, is_still


@dataclass(frozen=True, kw_only=True)
class Source:
    """One stream to examine. It is also the detectors' ``SecondLook``."""

    media: str
    span: Span
    """What was asked for."""
    frame_count: int
    """Of the whole stream, as far as is known before decoding it."""
    read: Callable[[Span], Reader]
    """For the survey."""
    stream: StreamIndex | None = None
    """None for a photo, and for frames in memory."""
    alive: Callable[[], None] = lambda: None
    map: Mapper = map

    def frames(self, span: Span) -> Iterator[Frame]:
        if self.stream is None:
            return self.read(span).frames()
        return self._showing_life(
            PyAVReader(self.stream.path, self.stream, span, side_data=True).frames()
        )

    def chosen_frames(self, numbers: Sequence[int]) -> Iterator[Frame]:
        if self.stream:
            return self._showing_life(frames_at(self.stream, numbers))
        frames = (own for number in numbers for own in self.read(Span(number, number + 1)).frames())
        return (replace(frame, luma=frame.luma.cpu()) for frame in frames)

    def sound(self, stretches: Sequence[tuple[float, float]]) -> list[Tensor] | None:
        if self.stream is None or "sound" not in self.stream.facts:
            return None
        return read_sound(self.stream.path, self.stream.opening().origin_seconds, stretches)

    def _showing_life(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self.alive()
            yield frame


def frames_at(stream: StreamIndex, numbers: Sequence[int]) -> Iterator[Frame]:
    """Yield the frames with these rising numbers, and decode none twice."""
    runs: list[list[int]] = []
    for number in numbers:
        if not runs or stream.key_frame_before(number) > runs[-1][-1] + 1:
            runs.append([])
        runs[-1].append(number)
    for run in runs:
        reader, wanted = PyAVReader(stream.path, stream, Span(run[0], run[-1] + 1)), set(run)
        yield from (frame for frame in reader.frames() if frame.number in wanted)


@dataclass(frozen=True)
class Material:
    sources: list[Source]
    """The main stream comes first."""
    streams: list[StreamIndex] = field(default_factory=list)
    """Every video stream, whether or not it is to be examined."""
    problems: list[str] = field(default_factory=list)


def index_file(path: Path, settings: Settings) -> Material:
    """Raises ``MediaError`` if there is nothing to examine."""
    if is_still(path):
        photo = Source(media="image", span=Span(), frame_count=1, read=lambda _: StillReader(path))
        return Material([photo])
    index, side_data = read_index(path), any(spec.side_data for spec in chosen(settings))
    reader = DecordReader if settings.decoder == "decord" else PyAVReader
    sources = [
        Source(
            media="video",
            span=stream.span_between(settings.start_seconds, settings.end_seconds),
            frame_count=stream.frame_count,
            read=partial(reader, path, stream, side_data=side_data),
            stream=stream,
        )
        for stream in index.examined
    ]
    losses = [problem for source in sources for problem in _loss_at_start(source)]
    return Material(sources, index.streams, list(dict.fromkeys(index.problems + losses)))


def _loss_at_start(source: Source) -> list[str]:
    """A loss is logged on the frame before it, which a stretch that starts within it lacks."""
    if source.stream is None or not (start := source.span.start):
        return []
    reader = PyAVReader(source.stream.path, source.stream, Span(start - 1, start))
    before = list(reader.frames())
    return reader.log.problems if before and before[0].precedes_loss else []


def index_frames(reader: ArrayReader, settings: Settings) -> Material:
    media, span = reader.log.media, Span()
    if media == "video":
        span = reader.span_between(settings.start_seconds, settings.end_seconds)
    return Material(
        [Source(media=media, span=span, frame_count=reader.frame_count, read=reader.part)]
    )
