"""Hand tasks to workers, here or on other machines, with a thread to mind each."""

import logging
import queue
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from lbp_torch.archive.serve import STOP_SIGNALS
from lbp_torch.archive.worker import Failure, NoRoomError, Progress, Task

_MAX_ATTEMPTS = 3
_log = logging.getLogger(__name__)


class LostError(Exception):
    """The worker's machine went away, which is seldom the task's fault."""


class Slot(Protocol):
    def wait_until_ready(self) -> None: ...

    def run(self, task: Task, progress: Progress) -> Any: ...

    def close(self) -> None: ...


class Done(NamedTuple):
    task: Any
    outcome: Any


class Pool:
    """Puts a ``Done`` per task into ``events``; or an exception, if the work cannot go on."""

    def __init__(self, make_slots: Callable[[], Sequence[Slot]]) -> None:
        self.events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.progress: dict[int, tuple[Task, float]] = {}
        """The running tasks, and how far each has come."""
        self._make_slots = make_slots
        self._slots: Sequence[Slot] = ()
        self._tasks: list[tuple[Task, int]] = []
        self._idle: set[int] = set()
        self._changed, self._closed = threading.Condition(), False

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for slot in self._slots:
            slot.close()

    @property
    def size(self) -> int:
        """The number of workers. Nothing is started until this or ``submit`` is first used."""
        if not self._slots:
            self._slots = self._make_slots()
            for number in range(len(self._slots)):
                threading.Thread(target=self._mind, args=(number,), daemon=True).start()
        return len(self._slots)

    def submit(self, task: Task, *, first: bool = False, attempt: int = 1) -> None:
        assert self.size
        with self._changed:
            self._tasks.insert(0 if first else len(self._tasks), (task, attempt))
            self._changed.notify_all()

    def each(self, tasks: Iterable[Task]) -> Iterator[Done]:
        """Yield the tasks as they end, taking only as many at a time as there are workers."""
        remaining, running = iter(tasks), 0
        while True:
            while (not running or running < self.size) and (task := next(remaining, None)):
                self.submit(task)
                running += 1
            if not running:
                return
            event = self.events.get()
            if isinstance(event, Exception):
                raise event
            running -= 1
            yield event

    def _mind(self, number: int) -> None:
        if hasattr(signal, "pthread_sigmask"):  # workers inherit this, and start undisturbed
            signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        slot = self._slots[number]
        try:
            while True:
                slot.wait_until_ready()
                if (taken := self._take(number)) is None or not self._run(number, *taken):
                    return
        except Exception as error:
            self.events.put(error)

    def _take(self, number: int) -> tuple[Task, int] | None:
        with self._changed:
            self._idle.add(number)
            # The lowest idle slot goes first, so that a few files start only a few processes.
            self._changed.wait_for(
                lambda: self._closed or (self._tasks and number == min(self._idle))
            )
            self._idle.remove(number)
            self._changed.notify_all()
            return None if self._closed else self._tasks.pop(0)

    def _run(self, number: int, task: Task, attempt: int) -> bool:
        """Return whether the slot can take more."""

        def progress(share: float) -> None:
            self.progress[number] = task, share

        try:
            outcome = self._slots[number].run(task, progress)
            if isinstance(outcome, Failure) and not self._closed:
                where = getattr(task, "location", task)
                _log.error("%a: %s\n%s", str(where), outcome.reason, outcome.traceback)
            self.events.put(Done(task, outcome))
        except NoRoomError:
            self.submit(task, first=True, attempt=attempt)
            return False
        except LostError as error:
            if attempt < _MAX_ATTEMPTS:
                self.submit(task, first=True, attempt=attempt + 1)
            else:
                reason = f"Its worker was lost {attempt} times. The last time: {error}"
                self.events.put(Done(task, Failure(reason)))
        finally:
            self.progress.pop(number, None)
        return True
