"""The store's tables, and the way from each released format to the present one."""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lbp_torch.archive.locations import as_path, is_gone, location_of, near_location, real_location
from lbp_torch.archive.store.rows import Analysis

FORMAT = 3
DAMAGED = -1
"""As a checksum: no record has it."""


def upgrade(database: sqlite3.Connection, found: int, folder: Path) -> None:
    """All or nothing. A new store takes every step too, so that each table is written once."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        for step in _STEPS[found:]:
            step(database, folder)
        database.execute(f"PRAGMA user_version = {FORMAT}")


def _to_format_1(database: sqlite3.Connection, folder: Path) -> None:
    _run(
        database,
        """
        CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
        CREATE TABLE analyses (
            id INTEGER PRIMARY KEY AUTOINCREMENT, sha256 TEXT, recipe TEXT NOT NULL,
            status TEXT NOT NULL, verdict TEXT NOT NULL, score REAL NOT NULL, record TEXT NOT NULL,
            scores TEXT NOT NULL, evidence BLOB NOT NULL, made TEXT NOT NULL,
            UNIQUE (sha256, recipe));
        CREATE TABLE files (
            location BLOB PRIMARY KEY, path BLOB NOT NULL, size INTEGER, modified_ns INTEGER,
            changed_ns INTEGER, analysis INTEGER REFERENCES analyses, listed INTEGER NOT NULL);
        CREATE INDEX files_by_analysis ON files (analysis)
        """,
    )


def _to_format_2(database: sqlite3.Connection, folder: Path) -> None:
    _run(
        database,
        f"""
        ALTER TABLE analyses RENAME COLUMN recipe TO settings_hash;
        ALTER TABLE analyses ADD COLUMN seconds REAL NOT NULL DEFAULT 0;
        ALTER TABLE analyses ADD COLUMN checksum INTEGER NOT NULL DEFAULT {DAMAGED};
        CREATE INDEX analyses_in_brief ON analyses (id, status, verdict, seconds);
        CREATE INDEX files_by_path ON files (path, location);
        CREATE TABLE skipped (path BLOB PRIMARY KEY, kind TEXT NOT NULL, reason BLOB NOT NULL);
        CREATE TABLE paths (
            id INTEGER PRIMARY KEY, location BLOB NOT NULL UNIQUE, real BLOB NOT NULL,
            near BLOB NOT NULL, path BLOB NOT NULL, sha256 TEXT NOT NULL, size INTEGER,
            state TEXT NOT NULL);
        CREATE INDEX paths_by_near ON paths (near);
        CREATE INDEX paths_by_real ON paths (real);
        CREATE INDEX paths_by_path ON paths (path);
        CREATE INDEX paths_by_sha256 ON paths (sha256);
        CREATE TABLE history (
            id INTEGER PRIMARY KEY, file INTEGER NOT NULL REFERENCES paths, scan INTEGER NOT NULL,
            path BLOB NOT NULL, change TEXT, previous_sha256 TEXT, sha256 TEXT, previous_path BLOB,
            appended INTEGER NOT NULL DEFAULT 0, seen TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
        CREATE INDEX history_by_file ON history (file);
        CREATE INDEX history_of_changes ON history (scan) WHERE change IS NOT NULL;
        INSERT OR IGNORE INTO skipped SELECT path, 'not_media', 'No pictures were found in it.'
            FROM files WHERE listed AND analysis IS NULL
        """,
    )
    _start_histories(database, _add_checksums(database), os.path.realpath(folder))
    old = {}
    with suppress(ValueError):
        old = {name: json.loads(value) for name, value in database.execute("SELECT * FROM state")}
    complete = bool(old.get("counts", {}).get("complete"))
    state: dict[str, object] = {
        "complete": complete,
        "scan": 1,
        "delivered": int(complete),
        "written": None,
    }
    with suppress(OSError, ValueError, KeyError):  # so that files lost before now are noticed
        if old["written"] == old["revision"]:
            count = json.loads((folder / "totals.json").read_bytes())["files"]
            state["written"] = [old["revision"], count]
    database.executemany(
        "INSERT OR REPLACE INTO state VALUES (?, ?)", [(n, json.dumps(v)) for n, v in state.items()]
    )


def _to_format_3(database: sqlite3.Connection, folder: Path) -> None:
    place = "location BLOB NOT NULL, file INTEGER REFERENCES paths, step INTEGER REFERENCES history"
    made = "made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP"
    _run(
        database,
        f"""
        ALTER TABLE analyses ADD COLUMN seconds_taken REAL;
        CREATE INDEX analyses_by_settings ON analyses (id, settings_hash, made);
        CREATE INDEX history_by_sha256 ON history (sha256);
        CREATE TABLE packets (analysis INTEGER PRIMARY KEY, tables BLOB NOT NULL);
        CREATE TABLE marks (
            id INTEGER PRIMARY KEY, {place}, sha256 TEXT, subject TEXT,
            decision TEXT NOT NULL, comment TEXT NOT NULL, examiner TEXT NOT NULL, {made});
        CREATE TABLE examinations (
            id INTEGER PRIMARY KEY, {place}, sha256 TEXT NOT NULL,
            record TEXT NOT NULL, {made});
        CREATE TABLE cases (
            id INTEGER PRIMARY KEY, name BLOB NOT NULL, examiner BLOB NOT NULL, {made})
        """,
    )


def _add_checksums(database: sqlite3.Connection) -> dict[int, str | None]:
    """Return each analysis's SHA-256, which a failed one has in its record only."""
    hashes, updates = {}, []
    for number, record, scores, evidence in database.execute(
        "SELECT id, record, scores, evidence FROM analyses"
    ):
        try:
            analysis = Analysis(record=record, scores=scores, evidence=evidence)
            result, _ = analysis.result, analysis.score_tracks
            if result.findings:
                zlib.decompress(evidence)
        except (ValueError, TypeError, AttributeError, zlib.error):
            continue  # it stays marked as damaged
        updates.append((result.examined_seconds, analysis.checksum, number))
        hashes[number] = result.sha256
    database.executemany("UPDATE analyses SET seconds = ?, checksum = ? WHERE id = ?", updates)
    return hashes


def _start_histories(
    database: sqlite3.Connection, hashes: dict[int, str | None], folder: str
) -> None:
    """Format 1 kept a path's last hash only, and kept the ``..`` in its location."""
    rows = database.execute(
        "SELECT location, path, size, analysis, listed, sha256, made "
        "FROM files LEFT JOIN analyses ON id = analysis ORDER BY listed, analysis"
    ).fetchall()
    # It did not keep its own place. If its paths lead to files from here, the case is here now.
    is_here = any(not is_gone(as_path(path)) for _, path, *_ in rows)
    for given, path, size, analysis, listed, column, made in rows:
        location = location_of(as_path(given))
        if bytes(location) != given:
            query = "UPDATE OR REPLACE files SET location = ? WHERE location = ?"
            database.execute(query, (bytes(location), given))
        if (sha256 := column or hashes.get(analysis)) is None:
            continue
        state = "present" if listed or not is_gone(location) else "missing"
        real = real_location(location)
        now = real_location(location_of(as_path(path))) if is_here else real
        database.execute(
            "INSERT OR REPLACE INTO paths VALUES "
            "((SELECT id FROM paths WHERE location = ?1), ?1, ?2, ?3, ?4, ?5, ?6, ?7)",
            (bytes(location), bytes(real), near_location(now, folder), path, sha256, size, state),
        )
        database.execute(
            "INSERT INTO history (file, scan, path, sha256, seen) "
            "SELECT id, 1, path, sha256, ? FROM paths WHERE location = ?",
            (made, bytes(location)),
        )


def _run(database: sqlite3.Connection, script: str) -> None:
    for statement in script.split(";"):  # executescript would commit
        database.execute(statement)


_STEPS: list[Callable[[sqlite3.Connection, Path], None]] = [
    _to_format_1,
    _to_format_2,
    _to_format_3,
]
