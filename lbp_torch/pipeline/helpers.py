"""Threads that share one file's work, when a scan has cores to spare.

Decoding, PyTorch and the kernels all let go of the interpreter's lock.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from lbp_torch.detectors.protocol import Outcome, Part
from lbp_torch.pipeline.survey import Sink

_MAX_WAITING = 32  # pieces of evidence
_THREADS = 2  # more would mostly wait for the interpreter's lock


@dataclass(frozen=True)
class Helpers:
    setting: Callable[[], AbstractContextManager[object]]
    """PyTorch's modes hold for one thread only, so each helper enters them again."""

    @contextmanager
    def relayed(self, sink: Sink) -> Iterator[Sink]:
        """Yield a sink that passes everything on in order, from another thread."""
        thread, waiting = ThreadPoolExecutor(1, "merger"), deque[Future[None]]()

        def relay(name: str, evidence: Any) -> None:
            waiting.append(thread.submit(self._run, lambda: sink(name, evidence)))
            while waiting and (waiting[0].done() or len(waiting) > _MAX_WAITING):
                waiting.popleft().result()

        try:
            yield relay
            for one in waiting:
                one.result()
        finally:
            thread.shutdown(cancel_futures=True)

    def each(self, jobs: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        with ThreadPoolExecutor(max(len(jobs), 1), "second look") as threads:
            return list(threads.map(self._run, jobs))

    def map(self, work: Callable[[Part], Outcome], parts: Iterable[Part]) -> Iterator[Outcome]:
        """Like the built-in one, but a few parts ahead."""
        with ThreadPoolExecutor(_THREADS, "part") as threads:
            waiting = deque[Future[Outcome]]()
            for part in parts:
                waiting.append(threads.submit(self._run, partial(work, part)))
                if len(waiting) > _THREADS:
                    yield waiting.popleft().result()
            yield from (one.result() for one in waiting)

    def _run(self, job: Callable[[], Outcome]) -> Outcome:
        with self.setting():
            return job()
