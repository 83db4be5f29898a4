"""Write ``results.jsonl``, ``summary.csv`` and ``totals.json``."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from lbp_torch.results import SCHEMA, Result, Status, Verdict

_COLUMNS = (
    *("path", "status", "verdict", "score", "frames", "width", "height", "findings"),
    *("kind", "start_seconds", "end_seconds", "box", "reasons", "sha256"),
)
_FILE_VERDICTS = (Verdict.SUSPECT, Verdict.INCONCLUSIVE, Verdict.NO_EVIDENCE)


@dataclass
class Totals:
    ignored: int
    status: dict[Status, int] = field(default_factory=lambda: dict.fromkeys(Status, 0))
    verdict: dict[Verdict, int] = field(default_factory=lambda: dict.fromkeys(_FILE_VERDICTS, 0))

    @property
    def files(self) -> int:
        return sum(self.status.values())


class ResultWriter:
    def __init__(self, records: TextIO, summary: TextIO, totals: Totals) -> None:
        self.totals = totals
        self._records, self._summary = records, csv.writer(summary)
        self._summary.writerow(_COLUMNS)

    def add(self, result: Result) -> None:
        record = result.to_dict()
        self._records.write(json.dumps(record) + "\n")
        self._records.flush()
        row = record | {"findings": len(result.findings), "reasons": " ".join(result.reasons)}
        if result.findings:
            top = record["findings"][0]
            row = top | row | {"box": " ".join(map(str, top["box"]))}
        self._summary.writerow(spreadsheet_text(row.get(column)) for column in _COLUMNS)
        self.totals.status[result.status] += 1
        self.totals.verdict[result.verdict] += 1


@contextmanager
def write_results(folder: Path, *, ignored: int) -> Iterator[ResultWriter]:
    """Write to ``*.partial`` files, which replace an earlier scan's only once this one is done."""
    folder.mkdir(parents=True, exist_ok=True)
    records, summary, counts = (
        folder / f"{name}.partial" for name in ("results.jsonl", "summary.csv", "totals.json")
    )
    totals = Totals(ignored)
    with (
        records.open("w", encoding="utf-8") as records_file,
        # The byte-order mark makes spreadsheets read names as UTF-8.
        summary.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as table,
    ):
        yield ResultWriter(records_file, table, totals)
    counts.write_text(
        json.dumps({"schema": SCHEMA, "files": totals.files, **vars(totals)}, indent=2) + "\n"
    )
    for path in (records, summary, counts):
        path.replace(path.with_suffix(""))


def spreadsheet_text(value: object) -> object:
    """Keep text from being run as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
