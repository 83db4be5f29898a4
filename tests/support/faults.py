"""Tasks that go wrong in a worker. They live here so that a worker can import them quickly."""

import logging
import os
import signal
import time


def crash(slot, progress):
    os.kill(os.getpid(), signal.SIGSEGV)


def killed_for_memory(slot, progress):
    os.kill(os.getpid(), signal.SIGKILL)


def out_of_memory(slot, progress):
    raise MemoryError


def stall(slot, progress):
    time.sleep(60)


def long_but_alive(slot, progress):
    for step in range(20):
        time.sleep(0.1)
        progress(step / 20)
    return "done"


def own_pid(slot, progress):
    return os.getpid()


def bug(slot, progress):
    print("A library's chatter.", flush=True)
    logging.getLogger("lbp_torch.runtime").warning("The GPU stopped.")
    return [][0]
