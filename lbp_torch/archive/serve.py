"""A worker process's side: take tasks from standard input until it closes."""

import gc
import itertools
import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from lbp_torch.archive.resources import keep_freed_memory, release_freed_memory
from lbp_torch.archive.worker import BEAT_SECONDS, LOADING, Failure, NoRoomError, send
from lbp_torch.core.errors import LbpTorchError
from lbp_torch.core.processes import die_with_parent

STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
_ALLOCATIONS_PER_COLLECTION, _BEATS_PER_RELEASE = 20_000, 40


def serve(slot: int) -> None:
    for number in STOP_SIGNALS:  # these reach the whole group, and the main process answers them
        signal.signal(number, signal.SIG_IGN)
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = "1"
    keep_freed_memory()
    # Importing PyTorch makes a million objects, which each full collection would visit again.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    die_with_parent()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the replies
    last_beat, lock, beats = 0.0, threading.Lock(), itertools.count(1)

    def tell(kind: str, value: object) -> None:
        with lock:  # a GPU's frames are read in a second thread
            send(replies, (kind, value))

    logging.getLogger("lbp_torch").addHandler(_Forward(tell))

    def progress(share: float) -> None:
        nonlocal last_beat
        if share == LOADING or time.monotonic() - last_beat >= BEAT_SECONDS:
            last_beat = 0.0 if share == LOADING else time.monotonic()
            tell("progress", share)
            if not next(beats) % _BEATS_PER_RELEASE:
                release_freed_memory()

    with suppress(EOFError, BrokenPipeError):
        tell("ready", None)
        while True:
            task = pickle.load(sys.stdin.buffer)
            try:
                reply = "done", task(slot, progress)
            except (LbpTorchError, NoRoomError) as error:
                reply = "raised", error
            except Exception as error:
                reply = "raised", Failure(_reason_for(error), traceback.format_exc())
            tell(*reply)
            del task, reply  # either may hold an hour's masks


class _Forward(logging.Handler):
    def __init__(self, tell: Callable[[str, object], None]) -> None:
        super().__init__()
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        self._tell("log", self.format(record))


def _reason_for(error: Exception) -> str:
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    if isinstance(error, MemoryError) or "allocate memory" in cause:
        return f"The analysis stopped with too little memory ({cause})."
    return (
        f"The analysis stopped with {cause}. That is a fault in lbp-torch or a library, and says "
        "nothing about the file; --log keeps the traceback."
    )
