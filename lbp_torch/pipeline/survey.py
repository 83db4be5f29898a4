"""Step 2, the survey: decode a span once, and turn its frames into evidence.

A scan is divided into segments of a fixed length. Each gets fresh surveys, which see the frames
just before it as context and nothing earlier. A span is any number of whole segments, so how a
scan is cut into spans cannot change its evidence.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch

from lbp_torch.core.results import Note
from lbp_torch.core.spans import Span
from lbp_torch.detectors.protocol import Feature, Scope
from lbp_torch.media.feed import feed
from lbp_torch.media.frames import Frame, FrameBatch
from lbp_torch.pipeline.frame_log import FrameLog
from lbp_torch.pipeline.shots import ShotSplitter
from lbp_torch.pipeline.sources import Source

# A multiple of the lengths that the detectors work in, so that a boundary seldom shortens one.
SEGMENT_FRAMES = 4800
LEAD_IN_FRAMES = 48

Sink = Callable[[str, Any], None]
"""Takes a feature's name and its next piece of evidence."""


def split(source: Source) -> list[Span]:
    """Into segments. The last runs to the end, however many frames the stream turns out to have."""
    start, stop = source.span.start, source.span.stop
    end = source.frame_count if stop is None else min(stop, source.frame_count)
    starts = range(start, max(end, start + 1), SEGMENT_FRAMES)
    return [*(Span(*ends) for ends in pairwise(starts)), Span(starts[-1], stop)]


@dataclass(frozen=True, kw_only=True)
class Surveyor:
    features: Mapping[str, Feature[Any, Any]]
    scope: Scope
    device: torch.device
    batch_size: int | None = None
    watch: Callable[[Frame], None] = lambda _: None
    """Sees every frame first, and may raise."""
    reads_ahead: bool = False

    def survey(self, source: Source, span: Span, sink: Sink) -> FrameLog:
        """The reader starts at the key frame before the span's lead-in."""
        first = max(self.scope.start_frame, span.start - LEAD_IN_FRAMES)
        reader = source.read(Span(first, span.stop))
        log, segments = FrameLog(reader.log), dict[int, _Segment]()

        def close(up_to: float) -> None:
            for start in [start for start in segments if start + SEGMENT_FRAMES <= up_to]:
                log.cuts += segments.pop(start).finish()

        frames = self._watched(log.observe(reader, span))
        batches = feed(
            frames,
            device=self.device,
            batch_size=self.batch_size,
            start=first,
            ahead=self.reads_ahead,
        )
        with closing(batches):
            for batch in batches:
                close(batch.start_frame)
                for start in _segments_reached(batch, span):
                    if start not in segments:
                        segments[start] = _Segment(start, self.features, self.scope, sink)
                    segments[start].take(batch)
                    close(min(batch.start_frame + len(batch), start + SEGMENT_FRAMES))
        close(float("inf"))
        return log

    def _watched(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self.watch(frame)
            yield frame


def _segments_reached(batch: FrameBatch, span: Span) -> Iterator[int]:
    """Yield the starts of the span's segments that a batch is in, or leads into."""
    passed = max(0, batch.start_frame - span.start) // SEGMENT_FRAMES * SEGMENT_FRAMES
    starts = range(
        span.start + passed, batch.start_frame + len(batch) + LEAD_IN_FRAMES, SEGMENT_FRAMES
    )
    return (start for start in starts if start in span)


class _Segment:
    def __init__(
        self, start: int, features: Mapping[str, Feature[Any, Any]], scope: Scope, sink: Sink
    ) -> None:
        self._start, self._sink, self._shots, self._is_fresh = start, sink, ShotSplitter(), True
        self._surveys = {name: feature.survey(scope) for name, feature in features.items()}

    def take(self, batch: FrameBatch) -> None:
        first, own, stop = (
            min(max(self._start + offset - batch.start_frame, 0), len(batch))
            for offset in (-LEAD_IN_FRAMES, 0, SEGMENT_FRAMES)
        )
        for begin, end, is_own in ((first, own, False), (own, stop, True)):
            if begin == end:
                continue
            continues = not self._is_fresh and (batch.continues or begin > 0)
            self._is_fresh = False
            for shot in self._shots.split(batch.part(begin, end, continues=continues)):
                for name, survey in self._surveys.items():
                    if is_own:
                        self._emit(name, survey.update(shot))
                    else:
                        survey.prime(shot)

    def finish(self) -> list[Note]:
        """Return the segment's shot cuts."""
        for name, survey in self._surveys.items():
            self._emit(name, survey.finish())
        return [cut for cut in self._shots.cuts if cut.start_frame >= self._start]

    def _emit(self, name: str, evidence: Iterable[Any]) -> None:
        for piece in evidence:
            self._sink(name, piece)
