"""Tell a search which files are lbp-torch's own output, wherever they lie or were copied to."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lbp_torch.archive.outputs.manifest import LOCK_NAME, MANIFEST_NAME, Entry, Manifest
from lbp_torch.archive.outputs.released import released_export, released_report


class Written(NamedTuple):
    sha256: str | None


class OwnFiles:
    def __init__(self) -> None:
        self._above: dict[Path, list[tuple[Manifest, str]]] = {}

    def written(self, path: Path) -> Written | None:
        """Forgeries do not count: they are made to be scanned."""
        for manifest, prefix in self._manifests(path.parent):
            name = prefix + path.name
            if name in (MANIFEST_NAME, LOCK_NAME) or manifest.is_scratch(name.partition("/")[0]):
                return Written(None)
            if (entry := manifest.entry_for(name)) and not entry.footage:
                return Written(entry.sha256)
        return None

    def _manifests(self, folder: Path) -> list[tuple[Manifest, str]]:
        """Return those in and above a folder, each with the folder's name within it."""
        if folder not in self._above:
            real = Path(os.path.realpath(folder))
            outer = self._manifests(real.parent) if real.parent != real else []
            self._above[folder] = [
                (manifest, f"{prefix}{real.name}/") for manifest, prefix in outer
            ]
            with suppress(OSError):
                if manifest := Manifest.read(real) or _released(real):
                    self._above[folder].append((manifest, ""))
        return self._above[folder]


def _released(folder: Path) -> Manifest | None:
    manifest = Manifest(folder)
    for name in (*released_report(folder), *released_export(folder)):
        manifest.add(Entry.of(folder / name, name))
    return manifest if manifest.entries else None
