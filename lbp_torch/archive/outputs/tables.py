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
from lbp_torch.core.codec import to_json
from lbp_torch.core.results import SCHEMA, Result

TABLE_NAMES = ("results.jsonl", "summary.csv", "skipped.csv", "changes.csv")
TOTALS_NAME = "totals.json"
SUMMARY_COLUMNS = (
    *("path", "status", "verdict", "score", "frames", "width", "height", "findings"),
    *("kind", "start_seconds", "end_seconds", "box", "reasons", "sha256"),
)
SKIPPED_COLUMNS = ("path", "reason")
CHANGE_COLUMNS = ("path", "change", "previous_sha256", "sha256", "previous_path")


def write_tables(store: Store, out: OutputFolder) -> None:
    """Leaves the tables alone if they are there and the store has not changed since."""
    totals = store.totals()
    current = [store.revision, totals.files]
    if store.get("written") != current or not all(map(out.owns, TABLE_NAMES)):
        with out.staging() as folder:
            with (
                _text(folder / "results.jsonl") as lines,
                _sheet(folder / "summary.csv", SUMMARY_COLUMNS) as add_row,
            ):
                for file in store.listed():
                    # As stored, so that an earlier release's record stays exactly what it was.
                    lines.write(json.dumps(json.loads(file.analysis.record) | {"path": file.path}))
                    lines.write("\n")
                    add_row(summary_row(file.result))
            with _sheet(folder / "skipped.csv", SKIPPED_COLUMNS) as add_row:
                for skipped in store.skipped():
                    add_row(_as_text([skipped.path, skipped.reason]))
            with _sheet(folder / "changes.csv", CHANGE_COLUMNS) as add_row:
                for change in store.changes():
                    add_row(_as_text(getattr(change, column) for column in CHANGE_COLUMNS))
        store.put("written", current)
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
