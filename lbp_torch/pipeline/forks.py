"""Run jobs in forked copies of this process, which need nothing loaded or sent to them."""

import multiprocessing
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import takewhile
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from lbp_torch.core.processes import die_with_parent
from lbp_torch.detectors.protocol import Outcome, Part
from lbp_torch.pipeline.messages import pickled


class ForkError(Exception):
    """A job raised, or its process died."""


class Forks(AbstractContextManager["Forks"]):
    """Leaving it kills those that still run."""

    def __init__(self) -> None:
        self.running: dict[Connection, tuple[Any, BaseProcess]] = {}

    def __exit__(self, *_: object) -> None:
        for pipe in list(self.running):
            self._end(pipe)

    def start(self, name: Any, job: Callable[[], object]) -> None:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe(duplex=False)
        with theirs:
            (process := context.Process(target=_answer, args=(job, theirs))).start()
        self.running[ours] = name, process

    def ended(self, timeout_seconds: float | None = None) -> dict[Any, Any]:
        """Wait for any to end, and return their outcomes by name."""
        outcomes, ready = {}, wait(self.running, timeout_seconds)
        for pipe in [pipe for pipe in self.running if pipe in ready]:
            try:
                outcome = pickle.loads(pipe.recv_bytes())
            except (EOFError, OSError):
                outcome = ForkError("it died")
            outcomes[self._end(pipe)] = outcome
            if isinstance(outcome, ForkError):
                raise outcome
        return outcomes

    def _end(self, pipe: Connection) -> Any:
        name, process = self.running.pop(pipe)
        process.kill()
        process.join()
        process.close()
        pipe.close()
        return name


def forked_map(
    count: int, work: Callable[[Part], Outcome], parts: Sequence[Part], /
) -> Iterator[Outcome]:
    """Like the built-in one. Each of ``count`` forks takes the next part when it is free."""
    if len(parts) < 2:
        return map(work, parts)
    taken, outcomes = multiprocessing.get_context("fork").Value("q", 0), dict[int, Outcome]()

    def take() -> int:
        with taken.get_lock():
            taken.value += 1
            return int(taken.value) - 1

    def share() -> dict[int, Outcome]:
        return {n: work(parts[n]) for n in takewhile(lambda n: n < len(parts), iter(take, None))}

    with Forks() as forks:
        for number in range(min(count, len(parts))):
            forks.start(number, share)
        while forks.running:
            for own in forks.ended().values():
                outcomes |= own
    return (outcomes[number] for number in range(len(parts)))


def _answer(job: Callable[[], object], pipe: Connection) -> None:
    die_with_parent()
    try:
        answer = pickled(job())
    except Exception as error:
        answer = pickled(ForkError(f"{type(error).__name__}: {error}"))
    pipe.send_bytes(answer)
