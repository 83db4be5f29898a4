"""Write ``results.jsonl``, ``summary.csv`` and ``totals.json`` from the store."""

import csv
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from lbp_torch.archive.store import STORE_NAME, Store
from lbp_torch.core.results import SCHEMA, Status, Verdict

OUTPUT_NAMES = ("results.jsonl", "summary.csv", "totals.json")
REPORT_NAME, EXPORT_NAME = "report", "export"
_COLUMNS = (
    *("path", "status", "verdict", "score", "frames", "width", "height", "findings"),
    *("kind", "start_seconds", "end_seconds", "box", "reasons", "sha256"),
)
_FILE_VERDICTS = (Verdict.SUSPECT, Verdict.INCONCLUSIVE, Verdict.NO_EVIDENCE)


def own_paths(folder: Path) -> list[Path]:
    """All that the commands write in an output folder, which a scan must not take for input."""
    names = [*OUTPUT_NAMES, *(f"{name}.partial" for name in OUTPUT_NAMES), REPORT_NAME, EXPORT_NAME]
    return [folder / name for name in (*names, STORE_NAME, f"{STORE_NAME}-journal")]


def totals_of(store: Store) -> dict[str, Any]:
    status, verdict = dict.fromkeys(Status, 0), dict.fromkeys(_FILE_VERDICTS, 0)
    for one_status, one_verdict, count in store.tally():
        status[one_status] += count
        verdict[one_verdict] += count
    counts = {"ignored": 0, "excluded": 0, "complete": False} | store.get("counts", {})
    return {
        "schema": SCHEMA,
        "files": sum(status.values()),
        **counts,
        "status": status,
        "verdict": verdict,
    }


def write_results(store: Store) -> None:
    """Does nothing if the files are there and the store has not changed since."""
    records, summary, totals = (store.folder / name for name in OUTPUT_NAMES)
    if store.get("written") == store.revision and all(
        p.exists() for p in (records, summary, totals)
    ):
        return
    # The byte-order mark makes spreadsheets read names as UTF-8.
    with replacing(records) as lines, replacing(summary, "utf-8-sig") as sheet:
        table = csv.writer(sheet)
        table.writerow(_COLUMNS)
        for file in store.listed():
            lines.write(json.dumps(file.record) + "\n")
            table.writerow(_row(file.record))
    with replacing(totals) as text:
        text.write(json.dumps(totals_of(store), indent=2) + "\n")
    store.put("written", store.revision)


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Write a text file that takes its place only once it is whole."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def spreadsheet_text(value: object) -> object:
    """Keep text from being run as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def _row(record: dict[str, Any]) -> list[object]:
    row = record | {"findings": len(record["findings"]), "reasons": " ".join(record["reasons"])}
    if record["findings"]:
        top = record["findings"][0]
        row = top | row | {"box": " ".join(map(str, top["box"]))}
    return [spreadsheet_text(row.get(column)) for column in _COLUMNS]
