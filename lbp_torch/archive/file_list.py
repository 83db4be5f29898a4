"""Paths on standard input."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from lbp_torch.core.errors import InputError


def read_file_list(stream: BinaryIO, *, null: bool) -> Iterator[Path]:
    """Yield a path per line, or per NUL-ended name."""
    ends, rest = re.compile(b"\0" if null else b"[\r\n]"), b""
    while True:
        chunk = os.read(stream.fileno(), 65536)
        if not null and b"\0" in chunk:
            raise InputError(
                "the file list holds NUL bytes: give --null if they separate the names, or save "
                "it as UTF-8 if it is UTF-16"
            )
        *names, rest = ends.split(rest + chunk) if chunk else (rest, b"")
        for name in map(os.fsdecode, names):
            if not null and not os.path.lexists(name):
                name = name.strip("\ufeff").strip().removeprefix('"').removesuffix('"')
            if name:
                yield Path(name)
        if not chunk:
            return
