"""How many workers there is room for, within affinity and control groups, and their memory."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

WORKER_BYTES = 2 * 2**30
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_CGROUPS = Path("/sys/fs/cgroup")


def default_workers(cgroups: Path = _CGROUPS, membership: Path = Path("/proc/self/cgroup")) -> int:
    usable = (
        os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    )
    limits = [len(usable), psutil.virtual_memory().available // WORKER_BYTES]
    for group in _groups(cgroups, membership):
        # Version 2's files, then version 1's. "max" or -1 means no limit.
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
                limits += [math.ceil(quota / period)] * (quota > 0)
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((group / name).read_text()) // WORKER_BYTES)
    return max(1, min(limits))


def keep_freed_memory() -> None:
    """Have glibc reuse the buffers of each batch, not hand them back and fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


def release_freed_memory() -> None:
    """Hand back the holes too, which over a long file grow to hundreds of megabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _groups(cgroups: Path, membership: Path) -> Iterator[Path]:
    """Yield the process's groups and all above them, any of which may set a limit."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        own = Path(name.lstrip("/"))
        yield from (cgroups / controllers / group for group in (own, *own.parents))
