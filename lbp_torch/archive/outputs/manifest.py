"""The list, in each output folder, of the files that lbp-torch wrote there.

A file is ours only while its content is what we wrote. So a table that someone has added to is
theirs, and a video put in an overlay's place is evidence.
"""

import json
import stat
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from lbp_torch.archive.locations import Stamp
from lbp_torch.core.hashing import file_sha256

MANIFEST_NAME, LOCK_NAME = ".lbp-torch.jsonl", ".lbp-torch.lock"
HEADER = '{"written_by": "lbp-torch", "format": 1}\n'


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    """Relative to the folder, with forward slashes."""
    sha256: str | None = None
    """None for a scratch folder."""
    size: int = 0
    footage: bool = False
    """Made to be scanned, as a forgery is."""
    presumed: bool = False
    """It looks like ours, but came without a manifest, so someone may have changed it."""

    @classmethod
    def of(cls, path: Path, name: str, **marks: bool) -> "Entry":
        return cls(name=name, sha256=file_sha256(path), size=path.stat().st_size, **marks)

    @property
    def line(self) -> str:
        return json.dumps(asdict(self)) + "\n"


class Manifest:
    """A name can have several entries, since each is listed before its file takes its place."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self._hashes: dict[tuple[str, int, Stamp], str | None] = {}

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        path, manifest = folder / MANIFEST_NAME, cls(folder)
        if not path.is_file():
            return None
        with path.open(encoding="ascii", errors="replace") as lines:
            if lines.readline(len(HEADER)) != HEADER:
                return None
            for line in lines:
                with suppress(ValueError, TypeError):  # a line torn by a kill vouches for nothing
                    manifest.add(Entry(**json.loads(line)))
        return manifest

    def add(self, entry: Entry) -> None:
        name = Path(entry.name)
        if name.parts and not name.anchor and ".." not in name.parts:
            self.entries[entry.name].append(entry)

    def entry_for(self, name: str) -> Entry | None:
        """Return the entry that describes the file as it is now, if there is one."""
        if name not in self.entries:
            return None
        try:
            facts = (self.folder / name).lstat()
        except (OSError, ValueError):
            return None
        alike = [e for e in self.entries[name] if e.sha256 and e.size == facts.st_size]
        if not (alike and stat.S_ISREG(facts.st_mode)):
            return None
        # No date vouches for a file, since dates can be set.
        if (key := (name, facts.st_ino, Stamp.of(facts))) not in self._hashes:
            self._hashes[key] = file_sha256(self.folder / name)
        return next((entry for entry in reversed(alike) if entry.sha256 == self._hashes[key]), None)

    def is_scratch(self, name: str) -> bool:
        return any(entry.sha256 is None for entry in self.entries.get(name, ()))
