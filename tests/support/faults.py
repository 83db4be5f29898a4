"""Tasks that go wrong in a worker. They live here so that a worker can import them quickly."""

import os
import signal
import time


def crash(seat, progress):
    os.kill(os.getpid(), signal.SIGSEGV)


def killed_for_memory(seat, progress):
    os.kill(os.getpid(), signal.SIGKILL)


def out_of_memory(seat, progress):
    raise MemoryError


def stall(seat, progress):
    time.sleep(60)


def long_but_alive(seat, progress):
    for step in range(20):
        time.sleep(0.1)
        progress(step / 20)
    return "done"


def own_pid(seat, progress):
    return os.getpid()
