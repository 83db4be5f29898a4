"""The one way in which any command writes: nothing is replaced or deleted unless it is ours."""

import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lbp_torch.archive.outputs.manifest import HEADER, LOCK_NAME, MANIFEST_NAME, Entry, Manifest
from lbp_torch.core.errors import OutputError

Recogniser = Callable[[Path], Iterable[str]]
"""Names the files that look like ours, in a folder that has no manifest."""

_SCRATCH_PREFIX = ".lbp-torch-scratch-"
_NAMES_SHOWN = 3


class OutputFolder:
    """Making one changes nothing. Entering it creates the folder and holds it against others."""

    def __init__(
        self, path: Path, *, recognise: Recogniser | None = None, keep_in: Path | None = None
    ) -> None:
        """A file that was only recognised is copied to a folder in ``keep_in`` before it goes."""
        self.path, self._recognise = path, recognise
        self._kept = (keep_in or path) / time.strftime("replaced-%Y%m%d-%H%M%S")
        self._lock = FileLock(path.absolute() / LOCK_NAME, timeout=0.5)
        self._manifest = self._read()

    def __enter__(self) -> "OutputFolder":
        self.check([])
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise OutputError(
                f"{self.path} is in use by another lbp-torch command; wait, or choose another "
                "folder"
            ) from None
        try:
            if (listed := Manifest.read(self.path)) is None:
                adopted = [e for own in self._manifest.entries.values() for e in own]
                self._append(adopted, start=HEADER, mode="w")
            else:
                self._manifest = listed
            for name in list(self._manifest.entries):  # what a killed command left
                if name.startswith(_SCRATCH_PREFIX) and self._manifest.is_scratch(name):
                    shutil.rmtree(self.path / name, ignore_errors=True)
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # on a full disk the longer list is as good
            self._compact()
        self._lock.release()

    @property
    def names(self) -> list[str]:
        """All that was ever written here, and may still be."""
        return list(self._manifest.entries)

    def owns(self, name: str) -> bool:
        return self._manifest.entry_for(name) is not None

    def check(self, names: Iterable[str]) -> None:
        """Refuse, if writing these files would replace one that is not ours."""
        paths = {name: self.path / name for name in names}
        for folder in {self.path, *(p for path in paths.values() for p in path.parents)}:
            if os.path.lexists(folder) and not folder.is_dir():
                raise OutputError(f"{folder} is a file, where a folder is needed")
        theirs = [name for name, p in paths.items() if os.path.lexists(p) and not self.owns(name)]
        if theirs:
            shown = ", ".join(str(paths[name]) for name in theirs[:_NAMES_SHOWN])
            more = f" and {len(theirs) - _NAMES_SHOWN} more" * (len(theirs) > _NAMES_SHOWN)
            cause = "has no record of writing"
            if all(name in self._manifest.entries for name in theirs):
                cause = "wrote, but that something else has changed since"
            raise OutputError(
                f"will not replace what lbp-torch {cause}: {shown}{more}. Move that away, or "
                "choose another folder"
            )

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield an empty folder on the same disk, which is gone afterwards."""
        name = _SCRATCH_PREFIX + secrets.token_hex(6)
        self._append([Entry(name=name)])
        folder = self.path.absolute() / name
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def staging(self, *, footage: bool = False) -> Iterator[Path]:
        """Yield a folder to write in. Its files take their places only if the block ends well."""
        with self.scratch() as folder:
            yield folder
            self.publish(folder, footage=footage)

    def publish(self, staged: Path, *, footage: bool = False, last: str | None = None) -> None:
        """Move the files under a scratch folder to the same names here.

        A file called ``last`` goes after the others, so that it shows them to be whole.
        """
        files = {p.relative_to(staged).as_posix(): p for p in staged.rglob("*") if p.is_file()}
        self.check(files)
        entries = [Entry.of(path, name, footage=footage) for name, path in files.items()]
        self._keep_presumed({entry.name: entry.sha256 for entry in entries})
        self._append(entries)
        for name in sorted(files, key=lambda name: files[name].name == last):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(files[name], self.path / name)

    def remove(self, names: Iterable[str]) -> None:
        """Delete those of the files that are ours, and the folders that this empties."""
        ours = dict.fromkeys(filter(self.owns, names))
        self._keep_presumed(ours)
        for name in ours:
            (self.path / name).unlink()
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self.path / parent).rmdir()

    def _keep_presumed(self, coming: Mapping[str, str | None]) -> None:
        """``coming`` gives the hash that each file is about to have."""
        present = filter(None, map(self._manifest.entry_for, coming))
        names = [e.name for e in present if e.presumed and e.sha256 != coming[e.name]]
        if names:
            with OutputFolder(self._kept) as kept, kept.staging() as staged:
                for name in names:
                    (staged / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self.path / name, staged / name)

    def _read(self) -> Manifest:
        if (manifest := Manifest.read(self.path)) is not None:
            return manifest
        path, manifest = self.path / MANIFEST_NAME, Manifest(self.path)
        if path.is_symlink() or (path.exists() and path.stat().st_size):
            raise OutputError(f"{path} is not lbp-torch's own list of files; move it away")
        for name in self._recognise(self.path) if self._recognise and self.path.is_dir() else ():
            manifest.add(Entry.of(self.path / name, name, presumed=True))
        return manifest

    def _append(self, entries: list[Entry], *, start: str = "\n", mode: str = "a") -> None:
        """The leading line end closes a line that a kill may have torn."""
        with (self.path / MANIFEST_NAME).open(mode, encoding="ascii") as file:
            file.write(start + "".join(entry.line for entry in entries))
            file.flush()
            os.fsync(file.fileno())
        for entry in entries:
            self._manifest.add(entry)

    def _compact(self) -> None:
        """Keep a changed file's last entry, so that it can still be told from a stranger's."""
        entries = self._manifest.entries
        names = [name for name in entries if os.path.lexists(self.path / name)]
        if len(names) == sum(map(len, entries.values())):
            return
        kept = [self._manifest.entry_for(name) or entries[name][-1] for name in names]
        with self.scratch() as folder:
            (folder / MANIFEST_NAME).write_text(HEADER + "".join(e.line for e in kept), "ascii")
            (folder / MANIFEST_NAME).replace(self.path / MANIFEST_NAME)
