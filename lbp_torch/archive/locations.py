"""Where a file is, and whether it is still what it was."""

import os
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    """What changes when a file does. Unlike the time of modification, ctime cannot be set back."""

    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, facts: os.stat_result) -> "Stamp":
        return cls(facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)


def location_of(path: Path) -> Path:
    """The absolute path, with no ``..`` in it. Links after the last ``..`` stay as they are."""
    absolute = path.absolute()
    parts = absolute.parts
    if ".." not in parts:
        return absolute
    after = len(parts) - parts[::-1].index("..")
    return Path(os.path.realpath(Path(*parts[:after])), *parts[after:])


def real_location(location: Path) -> Path:
    """The same for every path to the file's folder. A link to a file remains a file of its own."""
    return Path(os.path.realpath(location.parent), location.name)


def near_location(real: Path, folder: str) -> bytes:
    """The way to a file from a folder, where there is one."""
    on_one_drive = real.anchor == Path(folder).anchor
    return os.fsencode(os.path.relpath(real, folder) if on_one_drive else real)


def as_path(stored: bytes) -> Path:
    return Path(os.fsdecode(stored))


def is_gone(location: Path) -> bool:
    """Whether there is surely no file there. One that may not be looked at can still exist."""
    try:
        location.stat()
    except PermissionError:
        return False
    except (OSError, ValueError):
        return True
    return not location.is_file()
