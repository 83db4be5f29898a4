"""A process that does one task at a time, so that a crash or a stall costs only that task."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Protocol

from lbp_torch.archive.resources import default_workers, keep_freed_memory
from lbp_torch.core.errors import SettingsError

Progress = Callable[[float], None]
STALL_SECONDS = 300
_BEAT_SECONDS = 0.25
_START_SECONDS = 120
_PR_SET_PDEATHSIG = 1


class Task(Protocol):
    def __call__(self, seat: int, progress: Progress) -> Any:
        """Run in a worker. ``seat`` numbers the machine's workers; ``progress`` shows life."""


@dataclass(frozen=True)
class Failure:
    reason: str


class NoRoomError(Exception):
    """This worker is one too many for the machine; another must do the task."""


class Worker:
    """Starts its process when first needed, and again after a fault."""

    def __init__(self, seat: int, stall_seconds: float) -> None:
        self._seat, self._stall_seconds = seat, stall_seconds
        self._running: tuple[BaseProcess, Connection] | None = None
        self._closed, self._lock = False, threading.Lock()

    def wait_until_ready(self) -> None:
        """A local worker always is."""

    def run(self, task: Task, progress: Progress = lambda _: None) -> Any:
        """Return what the task returns, or a ``Failure``. A wrong setting is raised."""
        process, pipe = self._running or self._start()
        patience, quiet = self._stall_seconds, 0.0
        try:
            pipe.send(task)
            # Counted in short waits, so that a suspended machine does not look like a stall.
            while quiet < patience:
                if not pipe.poll(_BEAT_SECONDS):
                    quiet += _BEAT_SECONDS
                    continue
                kind, value = pipe.recv()
                if kind == "done":
                    return value
                if kind == "raised":
                    self._stop()  # an error may have left the GPU unusable
                    if isinstance(value, Failure):
                        return value
                    raise value
                # Loading PyTorch shows no progress, and can be slow on a busy server.
                quiet = -_START_SECONDS if value < 0 else 0.0
                progress(max(value, 0))
        except (EOFError, ConnectionError):
            process.join(5)
            self._stop()
            return Failure(_cause_of_death(process.exitcode))
        self._stop()
        return Failure(f"The analysis stalled: it made no progress for {patience:g} seconds.")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            running = self._running
        if running:
            running[0].kill()
            running[0].join(5)

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._seat), daemon=True)
        with self._lock, theirs:
            if self._closed:
                raise NoRoomError
            process.start()
            self._running = process, ours
        if ours.poll(_START_SECONDS):
            with suppress(EOFError):
                ours.recv()
                return process, ours
        self._stop()
        raise SettingsError(f"a worker could not start. {_cause_of_death(process.exitcode)}")

    def _stop(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            process.kill()
            process.join(5)
            pipe.close()


def local_workers(count: int | None, stall_seconds: float = STALL_SECONDS) -> list[Worker]:
    return [Worker(seat, stall_seconds) for seat in range(count or default_workers())]


def _cause_of_death(exit_code: int | None) -> str:
    if exit_code is None or exit_code >= 0:
        return f"The worker process ended unexpectedly, with exit code {exit_code}."
    name = signal.Signals(-exit_code).name
    if name == "SIGKILL":
        return "The worker process was killed (SIGKILL), as happens when memory runs out."
    return f"The worker process crashed ({name}), most likely in the decoder."


def _serve(pipe: Connection, seat: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process answers Ctrl-C
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = "1"
    if torch := sys.modules.get("torch"):  # the main module imported it, too early to see those
        torch.set_num_threads(1)
    keep_freed_memory()
    _die_with_parent()
    last_beat = 0.0

    def progress(share: float) -> None:
        nonlocal last_beat
        if share < 0 or time.monotonic() - last_beat >= _BEAT_SECONDS:
            last_beat = 0.0 if share < 0 else time.monotonic()
            pipe.send(("progress", share))

    with suppress(EOFError, ConnectionError):
        pipe.send("ready")
        while True:
            task = pipe.recv()
            try:
                reply = "done", task(seat, progress)
            except (SettingsError, NoRoomError) as error:
                reply = "raised", error
            except Exception as error:
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                if isinstance(error, MemoryError) or "allocate memory" in cause:
                    cause = f"too little memory ({cause})"
                reply = "raised", Failure(f"The analysis stopped with {cause}")
            pipe.send(reply)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        # The thread cannot run while a decoder hangs with the interpreter's lock; a signal can.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):  # when memory runs out, take a worker and spare the scan
            Path("/proc/self/oom_score_adj").write_text("500")
