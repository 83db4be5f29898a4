"""Every path's history of hashes, and what each scan found changed."""

import os
import sqlite3
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lbp_torch.archive.locations import as_path, is_gone, near_location, real_location
from lbp_torch.archive.store.rows import Change, ChangeKind, Sighting

Scope = Callable[[Path], bool]
"""Whether a scan would have met a file at this location."""

_LOST = "change IS NOT NULL AND change IN ('changed', 'missing')"
_URGENCY = "change != 'changed', change != 'missing', change != 'moved'"


class Tracked(NamedTuple):
    """A path that has had a hash, and the last that it had."""

    id: int
    location: bytes
    real: bytes
    near: bytes
    """From the output folder, which moves with a case that is moved or copied whole."""
    path: bytes
    sha256: str
    size: int | None
    state: str
    """``present``, ``missing`` or ``moved``."""

    @property
    def is_gone(self) -> bool:
        return all(is_gone(as_path(place)) for place in {self.location, self.real})


class History:
    """It writes within the caller's transaction."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self._folder = database, os.path.realpath(folder)
        self._origins: dict[str | None, list[Tracked]] = {}
        """By hash, the files that have gone. An archive can hold thousands of identical ones."""

    def last_of(self, location: Path) -> Tracked | None:
        """Know a file by its location, by another way to its folder, or as its case has moved."""
        if last := next(self._tracked("location = ?", bytes(location)), None):
            return last
        real = real_location(location)
        return next(self._tracked("real = ?", bytes(real)), None) or next(
            self._tracked("near = ?", near_location(real, self._folder)), None
        )

    def note(self, file: Sighting, scan: int) -> None:
        last, real = self.last_of(file.location), real_location(file.location)
        values = (
            *(bytes(file.location), bytes(real), near_location(real, self._folder)),
            *(bytes(file.path), file.sha256, file.stamp and file.stamp.size, "present"),
        )
        query = "INSERT OR REPLACE INTO paths VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        number = self._database.execute(query, (last and last.id, *values)).lastrowid
        step: dict[str, Any] = {"path": bytes(file.path), "sha256": file.sha256}
        if last and last.sha256 != file.sha256:
            step |= {"change": ChangeKind.CHANGED, "previous_sha256": last.sha256}
            step["appended"] = file.prefix_sha256 == last.sha256
        elif last and last.state == "present":
            return
        elif origin := self._origin_of(file):
            self._leave(origin, "moved", scan)
            step |= {"change": ChangeKind.MOVED, "previous_sha256": origin.sha256}
            step["previous_path"] = origin.path
        elif last or scan > 1:
            step |= {"change": ChangeKind.NEW, "previous_sha256": last and last.sha256}
        self._add(file=number, scan=scan, **step)

    def vanished(self, seen: Container[bytes], scope: Scope, scan: int) -> list[Tracked]:
        """List the files that a whole scan should have met, and that are not there."""
        unseen = [old for old in self._tracked("state = ?", "present") if old.location not in seen]
        moves = self._folders_moved(scan) if unseen else {}

        def has_vanished(old: Tracked) -> bool:
            location = as_path(old.location)
            beside = Path(os.path.normpath(Path(self._folder, as_path(old.near))))
            if place := next(filter(scope, (location, as_path(old.real), beside)), None):
                return is_gone(place)
            return any(
                scope(moves[f] / location.relative_to(f)) for f in location.parents if f in moves
            )

        return list(filter(has_vanished, unseen))

    def note_missing(self, file: Tracked, scan: int) -> None:
        self._leave(file, "missing", scan)

    def changes(self, scan: int) -> Iterator[Change]:
        """Yield what one scan found, the gravest first."""
        return self._changes(f"change IS NOT NULL AND scan = ? ORDER BY {_URGENCY}, path, id", scan)

    def losses(self, scan: int) -> Iterator[Change]:
        """The same for the changed and missing files alone."""
        return self._changes(f"{_LOST} AND scan = ? ORDER BY {_URGENCY}, path, id", scan)

    def earlier_losses(self, scan: int) -> Iterator[Change]:
        """Yield the changed and missing files of the scans before one, the latest first."""
        return self._changes(f"{_LOST} AND scan < ? ORDER BY scan DESC, path", scan)

    def counts(self, scan: int) -> dict[ChangeKind, int]:
        query = "SELECT change, count(*) FROM history WHERE change IS NOT NULL AND scan = ?"
        found = dict(self._database.execute(f"{query} GROUP BY change", (scan,)))
        return {kind: found.get(kind, 0) for kind in ChangeKind}

    def of_file(self, location: Path) -> list[Change]:
        last = self.last_of(location)
        return list(self._changes("file = ? ORDER BY id", last.id)) if last else []

    def is_intact(self) -> bool:
        """Each path's last hash is kept twice, so damage to one cannot pass for a changed file."""
        return not self._database.execute(
            "SELECT 1 FROM paths WHERE sha256 IS NOT (SELECT coalesce(sha256, previous_sha256) "
            "FROM history WHERE file = paths.id ORDER BY id DESC LIMIT 1) LIMIT 1"
        ).fetchone()

    def _folders_moved(self, scan: int) -> dict[Path, Path]:
        """Where each folder that a scan's moves left empty went, as when a share is remounted."""
        moves = {}
        for row in self._database.execute(
            "SELECT old.location, new.location FROM history JOIN paths AS new ON new.id = file "
            "JOIN paths AS old ON old.path = previous_path WHERE change = 'moved' AND scan = ?",
            (scan,),
        ).fetchall():
            before, after = map(as_path, row)
            while before.name == after.name and before != after:
                moves[before.parent] = after.parent
                before, after = before.parent, after.parent
        return {before: after for before, after in moves.items() if not any(before.glob("*"))}

    def _origin_of(self, file: Sighting) -> Tracked | None:
        """Of identical files that have gone, one of the same name is the likeliest."""
        if file.sha256 not in self._origins:
            alike = self._tracked("sha256 = ? AND state != 'moved'", file.sha256)
            self._origins[file.sha256] = [old for old in alike if old.is_gone]
        gone, name = self._origins[file.sha256], b"/" + os.fsencode(file.path.name)
        while gone:
            gone.remove(old := next((o for o in gone if o.location.endswith(name)), gone[0]))
            if next(self._tracked("id = ?", old.id)) == old:  # not found again meanwhile
                return old
        return None

    def _leave(self, file: Tracked, state: str, scan: int) -> None:
        self._database.execute("UPDATE paths SET state = ? WHERE id = ?", (state, file.id))
        if file.state == "present":
            change = ChangeKind.MISSING if state == "missing" else None
            self._add(
                file=file.id, scan=scan, path=file.path, change=change, previous_sha256=file.sha256
            )

    def _add(self, **columns: Any) -> None:
        names, places = ", ".join(columns), ", ".join(f":{name}" for name in columns)
        self._database.execute(f"INSERT INTO history ({names}) VALUES ({places})", columns)

    def _tracked(self, condition: str, value: object) -> Iterator[Tracked]:
        rows = self._database.execute(f"SELECT * FROM paths WHERE {condition}", (value,))
        return map(Tracked._make, rows.fetchall())

    def _changes(self, condition: str, value: object) -> Iterator[Change]:
        for path, change, previous, sha256, previous_path, appended, seen in self._database.execute(
            "SELECT path, change, previous_sha256, sha256, previous_path, appended, seen "
            f"FROM history WHERE {condition}",
            (value,),
        ).fetchall():
            yield Change(
                path=os.fsdecode(path),
                change=change and ChangeKind(change),
                previous_sha256=previous,
                sha256=sha256,
                previous_path=previous_path and os.fsdecode(previous_path),
                appended=bool(appended),
                seen=seen,
            )
