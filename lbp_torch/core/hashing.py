"""A file's SHA-256."""

import hashlib
from pathlib import Path


def file_sha256(path: Path) -> str | None:
    """Return None for anything that is not a regular file which can be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
