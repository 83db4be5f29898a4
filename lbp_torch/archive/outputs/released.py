"""Recognise what releases up to 0.2.0 wrote, which kept no manifest, by its content."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lbp_torch.archive.outputs.tables import SUMMARY_COLUMNS, summary_row
from lbp_torch.archive.store.results import STORE_NAME
from lbp_torch.core.results import Result

_TOTALS_KEYS = {"schema", "files", "ignored", "excluded", "complete", "status", "verdict"}
_REPORT_FILE = re.compile(
    r"(report|state)\.css|overview\.js|file\.js|pictures/[0-9a-f]{20}/"
    r"(pictures\.json|thumbnail\.jpg|\d(\.webm|-map\.png|-(plain|marked|face\d)\.jpg))"
)
_EXPORT_FOLDER = re.compile(r".+-([0-9a-f]{12})")
_EXPORT_FILE = re.compile(r"overlay\.(mp4|png)|coco\.json|masks/\d{5,}\.png")
_UNREADABLE = (OSError, ValueError, TypeError, KeyError, AttributeError, csv.Error)


def released_tables(folder: Path) -> Iterator[str]:
    if not (folder / STORE_NAME).is_file():
        return
    with suppress(*_UNREADABLE):
        if json.loads((folder / "totals.json").read_bytes()).keys() == _TOTALS_KEYS:
            yield "totals.json"
    with suppress(*_UNREADABLE), (folder / "results.jsonl").open("rb") as lines:
        rows = [summary_row(Result.from_dict(json.loads(line))) for line in lines]
        yield "results.jsonl"
        with (folder / "summary.csv").open(encoding="utf-8-sig", newline="") as sheet:
            expected = [[_cell(value) for value in row] for row in (SUMMARY_COLUMNS, *rows)]
            if list(csv.reader(sheet)) == expected:
                yield "summary.csv"


def released_report(folder: Path) -> Iterator[str]:
    if not ((folder / "report.css").is_file() and _is_our_page(folder / "index.html")):
        return
    for name in _files_under(folder):
        is_page = re.fullmatch(r"index\.html|files/[0-9a-f]{20}\.html", name)
        if _is_our_page(folder / name) if is_page else _REPORT_FILE.fullmatch(name):
            yield name


def released_export(folder: Path) -> Iterator[str]:
    if not (named := _EXPORT_FOLDER.fullmatch(folder.name)):
        return
    confirmed = folder.parent.name == "export" and (folder.parent.parent / STORE_NAME).is_file()
    if not confirmed:
        with suppress(*_UNREADABLE):
            info = json.loads((folder / "coco.json").read_bytes())["info"]
            confirmed = info["sha256"].startswith(named[1])
    if confirmed:
        yield from filter(_EXPORT_FILE.fullmatch, _files_under(folder))


def _cell(value: object) -> str:
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()


def _is_our_page(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and b"<footer>Made by lbp-torch 0." in path.read_bytes()
    return False


def _files_under(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
