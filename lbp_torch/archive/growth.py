"""Tell whether a recorder or a copy is still writing a file."""

import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import psutil

from lbp_torch.archive.locations import Stamp

# A recorder writes in bursts, so a file that was quiet while it was read may not be whole.
QUIET_SECONDS = 3.0
_RECENT_SECONDS = 600


def has_settled(location: Path, stamp: Stamp) -> bool:
    """Whether the file is still as stamped, once it has had time to change. It may wait."""
    age = time.time() - stamp.modified_ns / 1e9
    if 0 <= age < QUIET_SECONDS:
        time.sleep(QUIET_SECONDS - age)
    try:
        return Stamp.of(location.stat()) == stamp
    except OSError:
        return False


def is_being_written(location: Path, stamp: Stamp) -> bool:
    """Whether a program that we can see has a recent file open for writing."""
    recent = abs(time.time() - stamp.modified_ns / 1e9) < _RECENT_SECONDS
    if not (recent and str(location.resolve()) in _open_for_writing(int(time.monotonic()))):
        return False
    _open_for_writing.cache_clear()  # it may have been closed since
    return str(location.resolve()) in _open_for_writing(int(time.monotonic()))


@lru_cache(1)
def _open_for_writing(second: int) -> set[str]:
    """Looked up once a second at most, since it asks every process. Only Linux gives modes."""
    paths: set[str] = set()
    for process in psutil.process_iter() if psutil.LINUX else ():
        with suppress(psutil.Error, OSError):
            paths.update(file.path for file in process.open_files() if file.mode != "r")
    return paths
