"""Write a scan's tables and totals from its store."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.archive.store.results import Store, Totals
from lbp_torch.archive.store.reviews import Decision, Review
from lbp_torch.archive.store.rows import Listed
from lbp_torch.core.codec import to_json
from lbp_torch.core.results import SCHEMA, Result
from lbp_torch.detectors.registry import SPECS

TABLE_NAMES = ("results.jsonl", "summary.csv", "skipped.csv", "changes.csv")
TOTALS_NAME = "totals.json"
SUMMARY_COLUMNS = (
    *("path", "status", "verdict", "score", "frames", "width", "height", "findings"),
    *("kind", "start_seconds", "end_seconds", "box", "reasons", "sha256"),
)
FURTHER_COLUMNS = (
    "duration_seconds",
    *(f"{name}_{column}" for name in SPECS for column in ("verdict", "coverage")),
    *("notes", "seconds_taken", "review", "reviewed_by", "reviewed", "review_comment"),
    *(f"findings_{decision}" for decision in Decision),
)
SKIPPED_COLUMNS = ("path", "reason")
CHANGE_COLUMNS = ("path", "change", "previous_sha256", "sha256", "previous_path")


def write_tables(store: Store, out: OutputFolder) -> None:
    """Leaves the tables alone if they are there and the store has not changed since."""
    totals = store.totals()
    current = [store.revision, totals.files]
    reviewed = store.reviews.revision
    is_current = [store.get("written"), store.get("reviews_written")] == [current, reviewed]
    if not (is_current and all(map(out.owns, TABLE_NAMES))):
        marks = store.reviews.marks()
        with out.staging() as folder:
            with (
                _text(folder / "results.jsonl") as lines,
                _sheet(folder / "summary.csv", SUMMARY_COLUMNS + FURTHER_COLUMNS) as add_row,
            ):
                for file in store.listed():
                    # As stored, so that an earlier release's record stays exactly what it was.
                    lines.write(json.dumps(json.loads(file.analysis.record) | {"path": file.path}))
                    lines.write("\n")
                    review = Review.of(marks.get(file.location, []), file.result)
                    add_row(summary_row(file.result) + _further(file, review))
            with _sheet(folder / "skipped.csv", SKIPPED_COLUMNS) as add_row:
                for skipped in store.skipped():
                    add_row(_as_text([skipped.path, skipped.reason]))
            with _sheet(folder / "changes.csv", CHANGE_COLUMNS) as add_row:
                for change in store.changes():
                    add_row(_as_text(getattr(change, column) for column in CHANGE_COLUMNS))
        store.put("written", current)
        store.put("reviews_written", reviewed)
    write_totals(totals, out)


def write_totals(totals: Totals, out: OutputFolder) -> None:
    counts = {"schema": SCHEMA, **to_json(totals)}
    counts |= counts.pop("changes")
    with out.staging() as folder, _text(folder / TOTALS_NAME) as text:
        text.write(json.dumps(counts, indent=2) + "\n")


def summary_row(result: Result) -> list[object]:
    strongest: Sequence[object] = (None,) * 4
    if result.findings:
        top = result.findings[0]
        strongest = top.kind, top.start_seconds, top.end_seconds, " ".join(map(str, top.box))
    return _as_text(
        [
            *(result.path, result.status, result.verdict, result.score),
            *(result.frames, result.width, result.height, len(result.findings)),
            *(*strongest, " ".join(result.reasons), result.sha256),
        ]
    )


def _further(file: Listed, review: Review) -> list[object]:
    result, values = file.result, list[object]()
    for name in SPECS:
        own = result.detectors.get(name)
        values += (own.verdict, own.coverage) if own else (None, None)
    last = review.mark_of() or (review.steps[-1].mark if review.steps else None)
    marks = map(review.mark_of, range(len(result.findings)))
    decisions = [mark.decision for mark in marks if mark]
    return _as_text(
        [
            *(result.duration_seconds, *values),
            " ".join(sorted({note.kind for note in result.notes})),
            *(file.analysis.seconds_taken, review.state),
            *((last.examiner, last.made, last.comment) if last else (None,) * 3),
            *map(decisions.count, Decision),
        ]
    )


def _as_text(values: Iterable[object]) -> list[object]:
    """Keep text from being run as a formula."""
    return [
        f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value
        for value in values
    ]


@contextmanager
def _sheet(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[object]], object]]:
    with _text(path, "utf-8-sig") as text:  # the byte-order mark makes spreadsheets read UTF-8
        table = csv.writer(text)
        table.writerow(columns)
        yield table.writerow


@contextmanager
def _text(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
