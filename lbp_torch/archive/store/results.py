"""The results, and the list of the latest scan's files."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lbp_torch.archive.locations import Stamp, as_path
from lbp_torch.archive.store.history import History, Scope
from lbp_torch.archive.store.reviews import Reviews
from lbp_torch.archive.store.rows import (
    Analysis,
    Change,
    ChangeKind,
    Known,
    Listed,
    Sighting,
    SkipKind,
    Skipped,
)
from lbp_torch.core.errors import InputError
from lbp_torch.core.results import Provenance, Status, Verdict

STORE_NAME = "scan.sqlite"
_PAGE_ROWS = 500  # a reader lets go of the store between pages, so that a scan can go on
_FILE_VERDICTS = (Verdict.SUSPECT, Verdict.INCONCLUSIVE, Verdict.NO_EVIDENCE)
_LISTED = (
    "SELECT path, location, size, modified_ns, changed_ns, made, seconds_taken, record, scores, "
    "evidence, checksum FROM files LEFT JOIN analyses ON id = analysis "
    "WHERE listed AND analysis IS NOT NULL"
)
_BRIEFLY = "FROM files JOIN analyses INDEXED BY analyses_by_settings ON id = analysis WHERE listed"


@dataclass(frozen=True, kw_only=True)
class Totals:
    files: int
    ignored: int
    excluded: int
    skipped: int
    complete: bool
    hours_examined: float
    changes: dict[ChangeKind, int]
    status: dict[Status, int]
    verdict: dict[Verdict, int]


def damaged_store(folder: Path, fault: str) -> InputError:
    return InputError(
        f"{folder / STORE_NAME} {fault}. The other files in that folder are as they were. Put back "
        "a whole copy of it, or scan into a new folder with --out"
    )


class Store:
    """Each method that writes is one transaction."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self.folder, self.history = database, folder, History(database, folder)
        self.reviews = Reviews(database)
        # So that a damaged record fails its own checksum, not the query for every record.
        database.text_factory = lambda text: text.decode(errors="replace")

    def get(self, name: str, default: Any = None) -> Any:
        row = self._database.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
        try:
            return default if row is None else json.loads(row[0])
        except ValueError as error:
            raise damaged_store(self.folder, f"is damaged (its value {name!r})") from error

    def put(self, name: str, value: Any) -> None:
        with self._database:
            self._put(name, value)

    @property
    def revision(self) -> int:
        """Rises whenever what is listed changes."""
        return int(self.get("revision", 0))

    @property
    def scan_number(self) -> int:
        """A scan that was cut short shares its number with the one that resumes it."""
        return int(self.get("scan"))

    def known(self, location: Path) -> Known | None:
        row = self._database.execute(
            "SELECT path, listed, size, modified_ns, changed_ns, analysis, sha256, settings_hash, "
            "EXISTS (SELECT 1 FROM paths WHERE paths.location = files.location "
            "AND paths.sha256 = analyses.sha256 AND state = 'present') "
            "FROM files LEFT JOIN analyses ON id = analysis WHERE location = ?",
            (bytes(location),),
        ).fetchone()
        if row is None:
            return None
        return Known(row[0], bool(row[1]), None if row[2] is None else Stamp(*row[2:5]), *row[5:])

    def find(self, sha256: str, settings_hash: str) -> int | None:
        query = "SELECT id FROM analyses WHERE sha256 = ? AND settings_hash = ?"
        row = self._database.execute(query, (sha256, settings_hash)).fetchone()
        return None if row is None else int(row[0])

    def analysis(self, number: int) -> Analysis:
        query = "SELECT record, scores, evidence FROM analyses WHERE id = ?"
        record, scores, evidence = self._database.execute(query, (number,)).fetchone()
        return Analysis(record=record, scores=scores, evidence=evidence)

    def check(self, *, will_mend: bool = False) -> list[int]:
        """Raise if a listed result is damaged or lost. Returns the damaged ones, listed or not."""
        if None in (self.get("scan"), self.get("complete")) or not self.history.is_intact():
            raise damaged_store(self.folder, "is damaged (its history)")
        query = "SELECT id, record, scores, evidence, checksum FROM analyses"
        damaged = {row[0] for row in self._database.execute(query) if not _intact(*row[1:])}
        query = "SELECT id FROM files LEFT JOIN analyses ON id = analysis WHERE listed AND analysis"
        count = sum(row[0] is None or row[0] in damaged for row in self._database.execute(query))
        revision, written = self.get("written") or (None, 0)
        if revision == self.revision:
            count = count or written - self.totals().files
        if count > 0 and not will_mend:
            raise _damaged_records(self.folder, f"{count} of the results")
        return sorted(damaged)

    def retire(self, analyses: Iterable[int]) -> None:
        """Have these never reused. Each goes once its files have been analysed again."""
        with self._database:
            query = "UPDATE analyses SET sha256 = NULL WHERE id = ?"
            self._database.executemany(query, [(number,) for number in analyses])

    def add(self, file: Sighting, analysis: Analysis, settings_hash: str) -> int:
        """Store a new analysis and list a file under it. A failed one is never found again."""
        result = analysis.result
        reusable = result.sha256 if result.status != Status.FAILED else None
        with self._database:
            number = self._database.execute(
                "INSERT INTO analyses VALUES "
                "(NULL, ?, ?, ?, ?, ?, ?, ?, ?, CURRENT_TIMESTAMP, ?, ?, ?)",
                (
                    *(reusable, settings_hash, result.status, result.verdict, result.score),
                    *(analysis.record, analysis.scores, analysis.evidence),
                    *(result.examined_seconds, analysis.checksum, analysis.seconds_taken),
                ),
            ).lastrowid
            assert number is not None
            if analysis.packets:
                query = "INSERT INTO packets VALUES (?, ?)"
                self._database.execute(query, (number, analysis.packets))
            self._link(file, number)
            self._changed()
        return number

    def link(self, files: Iterable[tuple[Sighting, int | None]]) -> None:
        """List files under analyses that exist, or as not being media."""
        with self._database:
            for file, number in files:
                self._link(file, number)
            self._changed()

    def forget_other_files(self, code_sha256: str) -> None:
        """Other code may see media in a file that was passed over."""
        if self.get("code_sha256") != code_sha256:
            with self._database:
                self._database.execute("DELETE FROM files WHERE analysis IS NULL")
                self._put("code_sha256", code_sha256)

    def begin_scan(self, request: Any) -> bool:
        """Return whether the request is new. Then its list starts empty, but no result is lost."""
        is_new: bool = self.get("request") != request
        with self._database:
            self._next_scan()
            if is_new:
                self._database.execute("UPDATE files SET listed = 0")
                self._database.execute("DELETE FROM skipped")
                self._put("request", request)
                self._changed()
        return is_new

    def put_skipped(self, skipped: Collection[Skipped]) -> None:
        kinds = Counter(one.kind for one in skipped)
        counts = {"ignored": kinds[SkipKind.NOT_MEDIA], "excluded": kinds[SkipKind.EXCLUDED]}
        if self.get("counts") == counts and set(self.skipped()) == set(skipped):
            return
        with self._database:
            self._database.execute("DELETE FROM skipped")
            self._database.executemany(
                "INSERT OR REPLACE INTO skipped VALUES (?, ?, ?)",
                [(os.fsencode(path), kind, os.fsencode(reason)) for path, kind, reason in skipped],
            )
            self._put("counts", counts)
            self._changed()

    def end_scan(self, met: Container[bytes], present: Container[bytes], scope: Scope) -> None:
        """``met`` has the location of each file that a whole scan met; ``present``, if regular."""
        rows = self._database.execute("SELECT location FROM files WHERE listed").fetchall()
        unmet = [row for row in rows if row[0] not in met]
        vanished = self.history.vanished(present, scope, self.scan_number)
        with self._database:
            self._database.executemany("UPDATE files SET listed = 0 WHERE location = ?", unmet)
            for file in vanished:
                self.history.note_missing(file, self.scan_number)
            if unmet or vanished:
                self._changed()
            self._put("complete", True)

    def end_empty_scan(self, scope: Scope) -> int:
        """Note the files that have gone, and return how many. The earlier list stays."""
        if vanished := self.history.vanished((), scope, self.scan_number):
            with self._database:
                self._next_scan()
                for file in vanished:
                    self.history.note_missing(file, self.scan_number)
                self._changed()
        return len(vanished)

    def listed(self) -> Iterator[Listed]:
        """Yield the latest scan's files in path order."""
        query = f"{_LISTED} AND (path, location) > (?, ?) ORDER BY path, location LIMIT ?"
        last = (b"", b"")
        while rows := self._database.execute(query, (*last, _PAGE_ROWS)).fetchall():
            yield from map(self._listed, rows)
            last = rows[-1][:2]

    def file_at(self, location: Path) -> Listed | None:
        row = self._database.execute(f"{_LISTED} AND location = ?", (bytes(location),)).fetchone()
        return row and self._listed(row)

    def packets_of(self, location: Path) -> bytes:
        query = "SELECT tables FROM packets JOIN files USING (analysis) WHERE location = ?"
        row = self._database.execute(query, (bytes(location),)).fetchone()
        return bytes(row[0]) if row else b""

    def location_of(self, path: str) -> bytes | None:
        query = "SELECT location FROM files WHERE path = ? AND listed"
        row = self._database.execute(query, (os.fsencode(path),)).fetchone()
        return row and bytes(row[0])

    def entries(self) -> list[tuple[bytes, bytes, int]]:
        """Return each listed file's path, location and analysis, in path order."""
        query = "SELECT path, location, analysis FROM files WHERE listed AND analysis"
        return sorted(self._database.execute(query).fetchall())

    def analyses(self, numbers: Collection[int]) -> Iterator[tuple[int, Analysis]]:
        """Yield their records only."""
        ordered = sorted(numbers)
        query = "SELECT id, record FROM analyses WHERE id IN (SELECT value FROM json_each(?))"
        for start in range(0, len(ordered), _PAGE_ROWS):
            page = json.dumps(ordered[start : start + _PAGE_ROWS])
            for number, record in self._database.execute(query, (page,)).fetchall():
                yield number, Analysis(record=record)

    def made(self) -> tuple[str | None, str | None]:
        """When the first and the last of the listed results were made, in UTC."""
        first, last = self._database.execute(f"SELECT min(made), max(made) {_BRIEFLY}").fetchone()
        return first, last

    def setups(self) -> list[tuple[int, Provenance]]:
        """Each way in which listed results were made, with their count. Face boxes do not count."""
        query = f"SELECT count(*), min(id) {_BRIEFLY} GROUP BY substr(settings_hash, 1, 20)"
        rows = sorted(self._database.execute(query).fetchall(), reverse=True)
        return [(count, self.analysis(number).result.provenance) for count, number in rows]

    def urgent(self, count: int, *, or_any: bool = False) -> list[Listed]:
        """Return so many of the files that most need a look; ``or_any`` fills up with the rest."""
        needy = "(verdict != 'no_evidence' OR status = 'partial')"
        query = (
            f"SELECT location FROM files JOIN analyses ON id = analysis WHERE listed AND "
            f"({needy} OR ?) ORDER BY verdict != 'suspect', NOT {needy}, "
            "status IN ('ok', 'too_short', 'no_video'), score DESC, path LIMIT ?"
        )
        chosen = self._database.execute(query, (or_any, count)).fetchall()
        return [file for (location,) in chosen if (file := self.file_at(as_path(location)))]

    def skipped(self) -> Iterator[Skipped]:
        rows = self._database.execute("SELECT * FROM skipped ORDER BY path").fetchall()
        return (Skipped(os.fsdecode(p), SkipKind(kind), os.fsdecode(why)) for p, kind, why in rows)

    def changes(self) -> Iterator[Change]:
        return self.history.changes(self.scan_number)

    def totals(self) -> Totals:
        status, verdict, hours = dict.fromkeys(Status, 0), dict.fromkeys(_FILE_VERDICTS, 0), 0.0
        for one_status, one_verdict, count, seconds in self._database.execute(
            "SELECT status, verdict, count(*), sum(seconds) FROM files JOIN analyses "
            "INDEXED BY analyses_in_brief ON id = analysis WHERE listed GROUP BY status, verdict"
        ).fetchall():
            if one_status not in status or one_verdict not in verdict:
                raise damaged_store(self.folder, "is damaged (a result's status)")
            status[one_status] += count
            verdict[one_verdict] += count
            hours += seconds / 3600
        counts = self.get("counts", {})
        return Totals(
            files=sum(status.values()),
            ignored=counts.get("ignored", 0),
            excluded=counts.get("excluded", 0),
            skipped=self._database.execute("SELECT count(*) FROM skipped").fetchone()[0],
            complete=self.get("complete"),
            hours_examined=round(hours, 6),
            changes=self.history.counts(self.scan_number),
            status=status,
            verdict=verdict,
        )

    def _listed(self, row: tuple[Any, ...]) -> Listed:
        path, location, size, modified_ns, changed_ns, made, seconds_taken, *stored = row
        if (analysis := _intact(*stored)) is None:
            raise _damaged_records(self.folder, f"the result for {os.fsdecode(path)}")
        return Listed(
            path=os.fsdecode(path),
            location=as_path(location),
            stamp=None if size is None else Stamp(size, modified_ns, changed_ns),
            analysis=replace(analysis, seconds_taken=seconds_taken),
            made=made,
        )

    def _link(self, file: Sighting, number: int | None) -> None:
        before = self.known(file.location)
        self._database.execute(
            "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, 1)",
            (bytes(file.location), bytes(file.path), *(file.stamp or (None,) * 3), number),
        )
        if file.sha256 is not None:
            self.history.note(file, self.scan_number)
        if before and before.sha256 is None:  # a failure that has been tried again
            self._database.execute(
                "DELETE FROM analyses WHERE id = ? AND NOT EXISTS "
                "(SELECT 1 FROM files WHERE analysis = analyses.id)",
                (before.analysis,),
            )

    def _next_scan(self) -> None:
        if self.get("delivered") == self.scan_number:
            if any(self.history.counts(self.scan_number).values()):
                self._changed()
            self._put("scan", self.scan_number + 1)

    def _changed(self) -> None:
        self._put("revision", self.revision + 1)

    def _put(self, name: str, value: Any) -> None:
        self._database.execute(
            "INSERT OR REPLACE INTO state VALUES (?, ?)", (name, json.dumps(value))
        )


def _intact(record: Any, scores: Any, evidence: Any, checksum: Any) -> Analysis | None:
    analysis = Analysis(record=record, scores=scores, evidence=evidence)
    return analysis if isinstance(evidence, bytes) and analysis.checksum == checksum else None


def _damaged_records(folder: Path, which: str) -> InputError:
    return InputError(
        f"{folder / STORE_NAME} has lost or damaged {which}. The other files in that folder are "
        "as they were. Run the scan again with --verify to make what is lost again, or put back a "
        "whole copy of the store"
    )
