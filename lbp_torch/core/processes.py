"""What every child process does first."""

import ctypes
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

_PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    parent = psutil.Process(os.getppid())

    def watch() -> None:
        parent.wait()
        os._exit(1)

    if sys.platform == "linux":
        # A thread cannot run while a decoder hangs with the interpreter's lock; a signal can.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):  # when memory runs out, take a worker and spare the scan
            Path("/proc/self/oom_score_adj").write_text("500")
    else:
        threading.Thread(target=watch, daemon=True).start()
