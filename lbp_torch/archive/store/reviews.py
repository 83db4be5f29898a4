"""What examiners have decided, and what they had examined again. Rows are only ever added."""

import json
import os
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from lbp_torch.archive.locations import as_path
from lbp_torch.archive.store.rows import Analysis, Listed
from lbp_torch.core.boxes import iou
from lbp_torch.core.codec import from_json, to_json
from lbp_torch.core.results import Box, Finding, Result

_SAME_FINDING = 0.5  # the overlap, in time and in the picture
# A row stays with its path, even if the whole case moves. Once that path has lost the content, the
# row also goes to any path at which the content has turned up since.
_WITH_OWNERS = """
    SELECT coalesce(paths.location, own.location), own.id, {columns} FROM {table} AS own
    LEFT JOIN paths ON paths.id = own.file
    UNION
    SELECT new.location, own.id, {columns} FROM {table} AS own
    JOIN paths AS old ON old.id = own.file AND (old.state != 'present' OR old.sha256 != own.sha256)
    JOIN history ON history.sha256 = own.sha256 AND history.id > own.step
    JOIN paths AS new ON new.id = history.file
    ORDER BY 2
"""
_PLACE = "?1, (SELECT id FROM paths WHERE location = ?1), (SELECT max(id) FROM history)"


class Decision(StrEnum):
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    UNSURE = "unsure"


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A finding as it was when it was marked. A later scan may draw it a little differently."""

    kind: str
    stream: int | None = None
    start_frame: int
    end_frame: int
    box: Box

    @classmethod
    def of(cls, finding: Finding) -> "Subject":
        return from_json(cls, to_json(finding))

    def likeness(self, finding: Finding) -> float:
        if (self.kind, self.stream or 0) != (finding.kind, finding.stream or 0):
            return 0.0
        frames = ((o.start_frame, 0, o.end_frame + 1 - o.start_frame, 1) for o in (self, finding))
        return min(iou(*frames), iou(self.box, finding.box))


@dataclass(frozen=True, kw_only=True)
class Mark:
    subject: Subject | None
    """None for the file as a whole."""
    decision: Decision
    comment: str
    examiner: str
    sha256: str | None
    made: str = ""
    """In UTC."""


class Step(NamedTuple):
    mark: Mark
    finding: int | None
    """Its place in the present result, if it is still reported."""
    has_lapsed: bool
    """It is about content that the file no longer has."""


@dataclass(frozen=True)
class Review:
    """A file's marks, the oldest first, set against its present result."""

    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, marks: list[Mark], result: Result, *, has_changed: bool = False) -> "Review":
        steps = []
        for mark in marks:
            has_lapsed, subject = has_changed or mark.sha256 != result.sha256, mark.subject
            alike = [*map(subject.likeness, result.findings)] if subject and not has_lapsed else []
            place = alike.index(max(alike)) if max(alike, default=0) >= _SAME_FINDING else None
            steps.append(Step(mark, place, has_lapsed))
        return cls(tuple(steps))

    def mark_of(self, finding: int | None = None) -> Mark | None:
        """The mark that stands on a finding, or on the file."""
        for mark, place, has_lapsed in reversed(self.steps):
            if not has_lapsed and place == finding and (mark.subject is None) == (finding is None):
                return mark
        return None

    @property
    def has_lapsed(self) -> bool:
        return bool(self.steps) and all(step.has_lapsed for step in self.steps)

    @property
    def state(self) -> str:
        """The file's decision; or ``begun``, ``lapsed``, or nothing if it was never marked."""
        if mark := self.mark_of():
            return str(mark.decision)
        return "lapsed" if self.has_lapsed else "begun" if self.steps else ""


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str = ""
    examiner: str = ""


class Examination(NamedTuple):
    """A part of a file that was examined again, as its record's settings say."""

    result: Result
    made: str


class Reviews:
    """Each method that writes is one short transaction, so a scan may be running."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @property
    def revision(self) -> int:
        """Rises with every change."""
        counts = " + ".join(
            f"(SELECT count(*) FROM {t})" for t in ("marks", "examinations", "cases")
        )
        return int(self._database.execute(f"SELECT {counts}").fetchone()[0])

    @property
    def case(self) -> Case:
        query = "SELECT name, examiner FROM cases ORDER BY id DESC LIMIT 1"
        row = self._database.execute(query).fetchone()
        return Case(name=os.fsdecode(row[0]), examiner=os.fsdecode(row[1])) if row else Case()

    def name_case(self, case: Case) -> None:
        if case != self.case:
            with self._database:
                values = os.fsencode(case.name), os.fsencode(case.examiner)
                self._database.execute("INSERT INTO cases (name, examiner) VALUES (?, ?)", values)

    def add_mark(self, file: Listed, mark: Mark) -> None:
        subject = mark.subject and json.dumps(to_json(mark.subject))
        with self._database:
            self._database.execute(
                "INSERT INTO marks (location, file, step, sha256, subject, decision, comment, "
                f"examiner) VALUES ({_PLACE}, ?2, ?3, ?4, ?5, ?6)",
                (
                    bytes(file.location),
                    mark.sha256,
                    subject,
                    mark.decision,
                    mark.comment,
                    mark.examiner,
                ),
            )

    def marks(self) -> dict[Path, list[Mark]]:
        """By each file's location, the oldest first."""
        columns, marks = "own.sha256, subject, decision, comment, examiner, made", defaultdict(list)
        rows = self._database.execute(_WITH_OWNERS.format(table="marks", columns=columns))
        for location, _, sha256, subject, decision, comment, examiner, made in rows.fetchall():
            marks[as_path(location)].append(
                Mark(
                    subject=subject and from_json(Subject, json.loads(subject)),
                    decision=Decision(decision),
                    comment=comment,
                    examiner=examiner,
                    sha256=sha256,
                    made=made,
                )
            )
        return dict(marks)

    def add_examination(self, file: Listed, analysis: Analysis) -> None:
        with self._database:
            self._database.execute(
                "INSERT INTO examinations (location, file, step, sha256, record) "
                f"VALUES ({_PLACE}, ?2, ?3)",
                (bytes(file.location), analysis.result.sha256, analysis.record),
            )

    def examinations(self) -> dict[Path, list[Examination]]:
        found, query = (
            defaultdict(list),
            _WITH_OWNERS.format(table="examinations", columns="record, made"),
        )
        for location, _, record, made in self._database.execute(query).fetchall():
            found[as_path(location)].append(Examination(Analysis(record=record).result, made))
        return dict(found)
