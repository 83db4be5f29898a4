"""Share one stream among forked processes, when a scan has cores to spare.

*Surveyors* take a span each. Their evidence goes, in the frames' order, to one *concluder* for each
group of detectors, which merges it and takes the second look.
"""

import multiprocessing
import pickle
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lbp_torch.core.spans import Span
from lbp_torch.detectors.protocol import Report
from lbp_torch.media.frames import Frame
from lbp_torch.pipeline import survey
from lbp_torch.pipeline.forks import ForkError, Forks, forked_map
from lbp_torch.pipeline.frame_log import FrameLog, joined
from lbp_torch.pipeline.messages import pickled
from lbp_torch.pipeline.sources import Source
from lbp_torch.pipeline.survey import Sink, Surveyor

MAX_HELPERS = 8  # more would wait for the search for copies, which takes the frames in order
MIN_FRAMES = 150  # fewer are done before the forks have paid for themselves
_POLL_SECONDS = 0.2
_SETTLED_AT_ONCE = 100  # frames

Concluded = tuple[FrameLog, dict[str, Report]]
Concluder = Callable[[Callable[[Sink], FrameLog], Source], Concluded]
"""Takes what will pour a whole survey into its sink, and the second look."""


def can_share(source: Source, frame_count: int) -> bool:
    """Every span is decoded from the key frame before it, so those must not be rare."""
    if source.stream is None or frame_count < MIN_FRAMES:
        return False
    gaps = np.diff(source.stream.key_frames, append=source.frame_count)
    return bool(gaps.max() <= survey.SEGMENT_FRAMES)


class Helpers:
    def __init__(
        self,
        count: int,
        source: Source,
        surveyor: Surveyor,
        concluders: Mapping[tuple[str, ...], Concluder],
        progress: Callable[[int], None],
    ) -> None:
        """``concluders`` are by the features that they need.

        ``progress`` hears how many frames are done, whenever any helper shows life.
        """
        assert source.stream is not None
        source.stream.opening()
        # Damaged stretches must be counted before the frames after them can be numbered.
        stop = min(source.span.stop or source.frame_count, source.frame_count)
        for frame in range(0, stop + _SETTLED_AT_ONCE, _SETTLED_AT_ONCE):
            source.stream.walker.settle(frame, inclusive=True)
            progress(0)
        self._progress = progress
        self._source, self._timeline = source, source.stream.walker.timeline
        self._surveyor, self._concluders = surveyor, concluders
        self._count, self._spans = min(count, MAX_HELPERS), survey.split(source)
        context = multiprocessing.get_context("fork")
        # A queue holds its evidence in the surveyor, until the concluder has come to that span.
        self._queues = [
            {group: context.Queue() for group in concluders} for _ in self._spans[: self._count]
        ]
        self._frames = context.RawArray("q", len(self._spans))
        self._beats = context.RawValue("q")

    def run(self) -> Concluded:
        """Raises ``ForkError``, after which only one process can tell what the stream holds."""
        concluded, heard = dict[tuple[str, ...], Concluded](), 0
        with Forks() as forks:
            for number in range(len(self._queues)):
                forks.start(number, partial(self._survey, number))
            for group in self._concluders:
                forks.start(group, partial(self._conclude, group))
            while forks.running:
                for name, outcome in forks.ended(_POLL_SECONDS).items():
                    if name in self._concluders:
                        concluded[name] = outcome
                    elif (following := name + self._count) < len(self._spans):
                        forks.start(following, partial(self._survey, following))
                if heard != (heard := self._beats.value):
                    self._progress(sum(self._frames))
        logs, reports = zip(*concluded.values(), strict=True)
        return logs[0], {name: report for own in reports for name, report in own.items()}

    def _survey(self, number: int) -> None:
        span, queues = self._spans[number], self._queues[number % self._count]
        corrections = self._timeline.corrections

        def send(name: str, evidence: Any) -> None:
            message = pickled((name, evidence))  # a queue would put tensors in /dev/shm
            for group, queue in queues.items():
                if name in group:
                    queue.put(message)

        surveyor = replace(
            self._surveyor,
            watch=partial(self._watch, number, span),
            reads_ahead=self._surveyor.reads_ahead or len(self._spans) < self._count,
        )
        log = surveyor.survey(self._source, span, send)
        if self._timeline.corrections != corrections:
            raise ForkError("the packets foretold other frames, so later spans are misnumbered")
        for queue in queues.values():
            queue.put(pickled(log))
            queue.close()
        for queue in queues.values():
            queue.join_thread()

    def _conclude(self, group: tuple[str, ...]) -> Concluded:
        def receive(sink: Sink) -> FrameLog:
            return joined([self._receive(n, group, sink) for n in range(len(self._spans))])

        look = replace(self._source, alive=self._beat, map=partial(forked_map, self._count))
        return self._concluders[group](receive, look)

    def _receive(self, number: int, group: tuple[str, ...], sink: Sink) -> FrameLog:
        queue = self._queues[number % self._count][group]
        while not isinstance(message := pickle.loads(queue.get()), FrameLog):
            sink(*message)
            self._beat()
        return message

    def _watch(self, number: int, span: Span, frame: Frame) -> None:
        self._surveyor.watch(frame)
        self._frames[number] += frame.number in span
        self._beat()

    def _beat(self) -> None:
        self._beats.value += 1  # it need only change, so a lost count is harmless
