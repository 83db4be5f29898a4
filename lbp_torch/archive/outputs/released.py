"""Recognise our output by its content, where it has no manifest: releases up to 0.2.0 kept none."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lbp_torch.archive.outputs.tables import (
    CHANGE_COLUMNS,
    FURTHER_COLUMNS,
    SKIPPED_COLUMNS,
    SUMMARY_COLUMNS,
    summary_row,
)
from lbp_torch.archive.store.results import STORE_NAME
from lbp_torch.core.results import Result

_TOTALS_KEYS = {"schema", "files", "ignored", "excluded", "complete", "status", "verdict"}
_REPORT_FILE = re.compile(
    r"(report|state)\.css|overview\.js|file\.js|pictures/[0-9a-f]{20}/"
    r"(pictures\.json|(thumbnail|still)\.jpg|\d(\.webm|-map\.png|-[a-z\d-]+\.jpg))"
)
_EXPORT_FOLDER = re.compile(r".+-([0-9a-f]{12})")
# What the start of each file in an export holds: x264's account of its settings, or our palette.
_EXPORT_SIGNS = {
    re.compile(r"overlay\.mp4"): (b"x264 - core", b" bframes=0 ", b" crf=16.0 "),
    re.compile(r"masks/\d{5,}\.png"): (b"\0\0\0\6PLTE\0\0\0\xff\xff\xff",),
}
_UNREADABLE = (OSError, ValueError, TypeError, LookupError, AttributeError, csv.Error)


def released_tables(folder: Path) -> Iterator[str]:
    if not (folder / STORE_NAME).is_file():
        return
    with suppress(*_UNREADABLE):
        if json.loads((folder / "totals.json").read_bytes()).keys() >= _TOTALS_KEYS:
            yield "totals.json"
    for name, columns in (("changes.csv", CHANGE_COLUMNS), ("skipped.csv", SKIPPED_COLUMNS)):
        if _head(folder / name).startswith(f"{','.join(columns)}\r\n".encode("utf-8-sig")):
            yield name
    with suppress(*_UNREADABLE), (folder / "results.jsonl").open("rb") as lines:
        rows = [summary_row(Result.from_dict(json.loads(line))) for line in lines]
        yield "results.jsonl"
        with (folder / "summary.csv").open(encoding="utf-8-sig", newline="") as sheet:
            expected = [[_cell(value) for value in row] for row in (SUMMARY_COLUMNS, *rows)]
            found, known = list(csv.reader(sheet)), len(SUMMARY_COLUMNS)
            is_ours = tuple(found[0][known:]) in ((), FURTHER_COLUMNS)
            if is_ours and [row[:known] for row in found] == expected and _is_even(found):
                yield "summary.csv"


def released_report(folder: Path) -> Iterator[str]:
    if not ((folder / "report.css").is_file() and _is_our_page(folder / "index.html")):
        return
    for name in _files_under(folder):
        is_page = re.fullmatch(r"(index|case)\.html|files/[0-9a-f]{20}\.html", name)
        if _is_our_page(folder / name) if is_page else _REPORT_FILE.fullmatch(name):
            yield name


def released_export(folder: Path) -> Iterator[str]:
    if not (named := _EXPORT_FOLDER.fullmatch(folder.name)):
        return
    names, sha256 = [], b'"sha256": "' + named[1].encode()
    for name in _files_under(folder):
        signs = next((own for known, own in _EXPORT_SIGNS.items() if known.fullmatch(name)), None)
        signs = (sha256,) if name == "coco.json" else signs
        if signs and all(sign in _head(folder / name) for sign in signs):
            names.append(name)
    # A photo's overlay has no sign of its own.
    if (folder / "overlay.png").is_file():
        with suppress(OSError):
            if names or sha256 in (folder.parent.parent / "results.jsonl").read_bytes():
                names.append("overlay.png")
    yield from names


def _head(path: Path) -> bytes:
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(8192)
    return b""


def _is_even(rows: list[list[str]]) -> bool:
    return len(set(map(len, rows))) == 1


def _cell(value: object) -> str:
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()


def _is_our_page(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and b"<footer>Made by lbp-torch 0." in path.read_bytes()
    return False


def _files_under(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
