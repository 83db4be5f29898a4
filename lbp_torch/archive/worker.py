"""A process that does one task at a time, so that a crash or a stall costs only that task.

It is no ``multiprocessing`` child, which would run the caller's script a second time.
"""

import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, Protocol

from lbp_torch.archive.resources import default_workers
from lbp_torch.core.errors import WorkerError

Progress = Callable[[float], None]
LOADING = -1.0
"""As progress: a long silence may follow."""
STALL_SECONDS = 300
BEAT_SECONDS = 0.25
_START_SECONDS = 120
_log = logging.getLogger(__name__)
# The caller's own search path, so that both import the same code.
_PROGRAM = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from lbp_torch.archive.serve import serve; serve(int(sys.argv[1]))"
)


class Task(Protocol):
    def __call__(self, slot: int, progress: Progress) -> Any:
        """Run in a worker. ``slot`` numbers the machine's workers; ``progress`` shows life."""


@dataclass(frozen=True)
class Failure:
    reason: str
    traceback: str = ""


class NoRoomError(Exception):
    """This worker is one too many for the machine; another must do the task."""


def send(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()


class _Process:
    def __init__(self, slot: int) -> None:
        command = [sys.executable, "-P", "-c", _PROGRAM, str(slot)]
        # Huge pages spare a worker most of its page faults. glibc takes this only as it starts.
        environment = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", **os.environ}
        self.child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        self.messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.send(sys.path)

    def send(self, message: object) -> None:
        assert self.child.stdin is not None
        with suppress(OSError, ValueError):  # it has died, as the next message will say
            send(self.child.stdin, message)

    def stop(self) -> None:
        assert self.child.stdin is not None
        self.child.kill()
        with suppress(OSError):
            self.child.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # it may be stuck on a dead share
            self.child.wait(5)

    def _listen(self) -> None:
        assert self.child.stdout is not None
        with self.child.stdout as stream, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.messages.put(pickle.load(stream))
        self.messages.put(("died", self.child.wait()))


class Worker:
    """Starts its process when first needed, and again after a fault."""

    def __init__(self, slot: int, stall_seconds: float) -> None:
        self._slot, self._stall_seconds = slot, stall_seconds
        self._process: _Process | None = None
        self._closed, self._lock = False, threading.Lock()

    def wait_until_ready(self) -> None:
        """A local worker always is."""

    def run(self, task: Task, progress: Progress = lambda _: None) -> Any:
        """Return what the task returns, or a ``Failure``. What would stop every task is raised."""
        process, quiet = self._process or self._start(), 0.0
        process.send(task)
        # Counted in short waits, so that a suspended machine does not look like a stall.
        while quiet < self._stall_seconds:
            try:
                kind, value = process.messages.get(timeout=BEAT_SECONDS)
            except queue.Empty:
                quiet += BEAT_SECONDS
                continue
            if kind == "done":
                return value
            if kind == "log":
                _log.warning("Worker %d: %s", self._slot, value)
                continue
            if kind != "progress":
                self._stop()  # an error may have left the GPU unusable
                if isinstance(value, Exception):
                    raise value
                return Failure(_cause_of_death(value)) if kind == "died" else value
            # Loading PyTorch shows no progress, and can be slow on a busy server.
            quiet = -_START_SECONDS if value == LOADING else 0.0
            if value != LOADING:
                progress(value)
        self._stop()
        return Failure(
            f"The analysis stalled: it made no progress for {self._stall_seconds:g} seconds."
        )

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._stop()

    def _start(self) -> _Process:
        with self._lock:
            if self._closed:
                raise NoRoomError
            process = self._process = _Process(self._slot)
        try:
            kind, exit_code = process.messages.get(timeout=_START_SECONDS)
        except queue.Empty:
            kind, exit_code = "silent", None
        if kind == "ready":
            return process
        self._stop()
        raise WorkerError(f"a worker could not start. {_cause_of_death(exit_code)}")

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.stop()


def local_workers(count: int | None, stall_seconds: float = STALL_SECONDS) -> list[Worker]:
    return [Worker(slot, stall_seconds) for slot in range(count or default_workers())]


def _cause_of_death(exit_code: int | None) -> str:
    if exit_code is None or exit_code >= 0:
        return f"The worker process ended unexpectedly, with exit code {exit_code}."
    name = signal.Signals(-exit_code).name
    if name == "SIGKILL":
        return "The worker process was killed (SIGKILL), as happens when memory runs out."
    return f"The worker process crashed ({name}), most likely in the decoder."
