"""Every result of an output folder, in SQLite. ``docs/store.md`` describes the format."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lbp_torch.archive.discovery import Stamp
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Status, Verdict

FORMAT = 1
STORE_NAME = "scan.sqlite"
_SCHEMA = f"""
BEGIN;
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE analyses (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sha256 TEXT, recipe TEXT NOT NULL, status TEXT NOT NULL,
    verdict TEXT NOT NULL, score REAL NOT NULL, record TEXT NOT NULL, scores TEXT NOT NULL,
    evidence BLOB NOT NULL, made TEXT NOT NULL, UNIQUE (sha256, recipe)
);
CREATE TABLE files (
    location BLOB PRIMARY KEY, path BLOB NOT NULL, size INTEGER, modified_ns INTEGER,
    changed_ns INTEGER, analysis INTEGER REFERENCES analyses, listed INTEGER NOT NULL
);
CREATE INDEX files_by_analysis ON files (analysis);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """A result as it travels from a worker to the store."""

    record: dict[str, Any]
    scores: dict[str, Any]
    evidence: bytes = b""


class Known(NamedTuple):
    """What the store last knew of a file."""

    path: bytes
    listed: bool
    stamp: Stamp | None
    analysis: int | None
    """None for a file that is not media."""
    sha256: str | None
    recipe: str | None


class Listed(NamedTuple):
    path: str
    location: Path
    stamp: Stamp | None
    analysis: int
    record: dict[str, Any]


@contextmanager
def open_store(folder: Path, *, create: bool = False) -> Iterator["Store"]:
    """Hold the folder's store, and with it the folder, against every other command."""
    path = folder / STORE_NAME
    if create:
        folder.mkdir(parents=True, exist_ok=True)
    elif not path.is_file():
        raise SettingsError(f"{folder} holds no scan: it has no {STORE_NAME}")
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=0.5)) as database:
            # The system drops this lock when a process dies, so it can never go stale.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            database.executescript("BEGIN EXCLUSIVE; COMMIT")
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found == 0 and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.executescript(_SCHEMA)
            elif found != FORMAT:
                raise SettingsError(f"{path} has format {found}; this version reads {FORMAT}")
            yield Store(database, folder)
    except sqlite3.DatabaseError as error:
        raise SettingsError(_explain(error, path)) from error


def _explain(error: sqlite3.DatabaseError, path: Path) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return (
            f"{path.parent} is in use by another lbp-torch command; wait, or choose another folder"
        )
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return (
            f"cannot write {path}: the disk is full or failing ({error}). What was done is kept: "
            "make room, and run the same command again"
        )
    return f"cannot use {path}: {error}"


class Store:
    """Each method that writes is one transaction."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self.folder = database, folder

    def get(self, name: str, default: Any = None) -> Any:
        row = self._database.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
        return default if row is None else json.loads(row[0])

    def put(self, name: str, value: Any) -> None:
        with self._database:
            self._put(name, value)

    @property
    def revision(self) -> int:
        """Rises whenever what is listed changes."""
        return int(self.get("revision", 0))

    def known(self, location: bytes) -> Known | None:
        row = self._database.execute(
            "SELECT path, listed, size, modified_ns, changed_ns, analysis, sha256, recipe "
            "FROM files LEFT JOIN analyses ON id = analysis WHERE location = ?",
            (location,),
        ).fetchone()
        if row is None:
            return None
        return Known(row[0], bool(row[1]), None if row[2] is None else Stamp(*row[2:5]), *row[5:])

    def find(self, sha256: str, recipe: str) -> int | None:
        query = "SELECT id FROM analyses WHERE sha256 = ? AND recipe = ?"
        row = self._database.execute(query, (sha256, recipe)).fetchone()
        return None if row is None else int(row[0])

    def record(self, analysis: int) -> dict[str, Any]:
        return dict(json.loads(self._column("record", analysis)))

    def scores(self, analysis: int) -> dict[str, Any]:
        return dict(json.loads(self._column("scores", analysis)))

    def made(self, analysis: int) -> str:
        """When the analysis was stored, in UTC."""
        return str(self._column("made", analysis))

    def evidence(self, analysis: int) -> bytes:
        return bytes(self._column("evidence", analysis))

    def add(self, path: Path, stamp: Stamp | None, analysis: Analysis, recipe: str) -> int:
        """Store a new analysis and list a file under it. A failed one is never found again."""
        record = analysis.record
        reusable = record["sha256"] if record["status"] != Status.FAILED else None
        with self._database:
            cursor = self._database.execute(
                "INSERT INTO analyses VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, CURRENT_TIMESTAMP)",
                (
                    *(
                        reusable,
                        recipe,
                        str(record["status"]),
                        str(record["verdict"]),
                        record["score"],
                    ),
                    *(json.dumps(record), json.dumps(analysis.scores), analysis.evidence),
                ),
            )
            assert cursor.lastrowid is not None
            self._link(path, stamp, cursor.lastrowid)
            self._changed()
        return cursor.lastrowid

    def link(self, files: Iterable[tuple[Path, Stamp | None, int | None]]) -> None:
        """List files under analyses that exist, or as not being media."""
        with self._database:
            for file in files:
                self._link(*file)
            self._changed()

    def begin_scan(self, request: Any) -> bool:
        """Return whether the request is new. Then its list starts empty, but no result is lost."""
        if self.get("request") == request:
            return False
        with self._database:
            self._database.execute("UPDATE files SET listed = 0")
            self._put("request", request)
            self._changed()
        return True

    def end_scan(self, seen: set[bytes] | None, counts: dict[str, Any]) -> None:
        """``seen`` holds every file that the scan met, or is None if it was cut short."""
        rows = self._database.execute("SELECT location FROM files WHERE listed").fetchall()
        gone = [row for row in rows if seen is not None and row[0] not in seen]
        with self._database:
            self._database.executemany("UPDATE files SET listed = 0 WHERE location = ?", gone)
            if gone or self.get("counts") != counts:
                self._changed()
                self._put("counts", counts)

    def listed(self, *, urgent: int | None = None) -> Iterator[Listed]:
        """Yield the latest scan's files in path order, or so many that most need a look."""
        order = "ORDER BY path, location"
        if urgent is not None:
            order = (
                "AND (verdict != 'no_evidence' OR status = 'partial') "
                "ORDER BY verdict != 'suspect', "
                f"status IN ('ok', 'too_short', 'no_video'), score DESC, path LIMIT {urgent:d}"
            )
        for path, location, *stamp, analysis, record in self._database.execute(
            "SELECT path, location, size, modified_ns, changed_ns, analysis, record "
            f"FROM files JOIN analyses ON id = analysis WHERE listed {order}"
        ):
            shown = os.fsdecode(path)
            yield Listed(
                shown,
                Path(os.fsdecode(location)),
                None if stamp[0] is None else Stamp(*stamp),
                analysis,
                json.loads(record) | {"path": shown},
            )

    def tally(self) -> list[tuple[Status, Verdict, int]]:
        rows = self._database.execute(
            "SELECT status, verdict, count(*) FROM files JOIN analyses ON id = analysis "
            "WHERE listed GROUP BY status, verdict"
        )
        return [(Status(status), Verdict(verdict), count) for status, verdict, count in rows]

    def _link(self, path: Path, stamp: Stamp | None, analysis: int | None) -> None:
        before = self.known(location_of(path))
        self._database.execute(
            "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, 1)",
            (location_of(path), os.fsencode(path), *(stamp or (None,) * 3), analysis),
        )
        if before and before.sha256 is None:  # a failure that has been tried again
            self._database.execute(
                "DELETE FROM analyses WHERE id = ? AND NOT EXISTS "
                "(SELECT 1 FROM files WHERE analysis = analyses.id)",
                (before.analysis,),
            )

    def _changed(self) -> None:
        self._put("revision", self.revision + 1)
        # Until the scan ends; so that one that is killed cannot pass for finished.
        self._put("counts", self.get("counts", {}) | {"complete": False})

    def _put(self, name: str, value: Any) -> None:
        self._database.execute(
            "INSERT OR REPLACE INTO state VALUES (?, ?)", (name, json.dumps(value))
        )

    def _column(self, name: str, analysis: int) -> Any:
        query = f"SELECT {name} FROM analyses WHERE id = ?"
        return self._database.execute(query, (analysis,)).fetchone()[0]


def location_of(path: Path) -> bytes:
    return os.fsencode(path.absolute())
