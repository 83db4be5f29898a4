"""The overview and a file's page, as HTML. All that comes from a file is escaped by Jinja."""

import json
import shutil
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from lbp_torch.archive.store import Listed
from lbp_torch.core.results import Status
from lbp_torch.core.version import __version__
from lbp_torch.report import texts
from lbp_torch.report.command import repeat_command
from lbp_torch.report.illustrate import CLIP_RATE, MOST_FINDINGS, Source
from lbp_torch.report.wording import printable, where_or_why

_TEMPLATES = Path(__file__).with_name("templates")
_ASSETS = ("report.css", "overview.js", "file.js")
_GROUPS = ("suspect", "inconclusive", "not_examined", "no_evidence")


def group_of(record: dict[str, Any]) -> str:
    examined = record["status"] in (Status.OK, Status.PARTIAL)
    return str(record["verdict"]) if examined else "not_examined"


def copy_assets(folder: Path) -> None:
    for name in _ASSETS:
        shutil.copyfile(_TEMPLATES / name, folder / name)


def overview(
    files: Iterable[Listed], totals: dict[str, Any], links: Mapping[Path, tuple[str, str | None]]
) -> str:
    """``links`` gives the page and the picture folder of the files that have them."""
    rows, counts = [], dict.fromkeys(_GROUPS, 0)
    details: dict[str, int] = {}  # most files share their reason with many others
    for file in files:
        record, group = file.record, group_of(file.record)
        counts[group] += 1
        kinds = " ".join(sorted({finding["kind"] for finding in record["findings"]}))
        detail = printable(where_or_why(record))
        if not detail and record["notes"]:
            detail = "Noted: " + ", ".join(
                sorted({n["kind"].replace("_", " ") for n in record["notes"]})
            )
        status = "" if record["status"] == Status.OK else record["status"].replace("_", " ")
        rows.append(
            [
                *(printable(file.path), _GROUPS.index(group), record["score"], status, kinds),
                *(details.setdefault(detail, len(details)), *links.get(file.location, ())),
            ]
        )
    data = {
        "rows": rows,
        "details": list(details),
        "groups": [[g, texts.GROUPS[g]] for g in _GROUPS],
    }
    return _templates().get_template("index.html").render(counts=counts, totals=totals, data=data)


def file_page(
    file: Listed,
    *,
    scores: dict[str, Any],
    made: str,
    source: Source,
    pictures: list[dict[str, Any]] | None,
    picture_folder: str,
    problem: str | None,
) -> str:
    record = file.record
    return (
        _templates()
        .get_template("file.html")
        .render(
            record=record,
            name=Path(file.path).name,
            location=str(file.location),
            size=file.stamp and file.stamp.size,
            group=group_of(record),
            lanes={name: _outline(track, record["frames"]) for name, track in scores.items()},
            made=made,
            source=source,
            pictures=pictures or [],
            folder=picture_folder,
            problem=problem,
            command=repeat_command(file.location, record["provenance"]),
            data={"rate": CLIP_RATE, "frames": record["frames"]},
            most_findings=MOST_FINDINGS,
        )
    )


def _outline(track: dict[str, Any], frames: int) -> str:
    """Return SVG points: across in frames, and down from a score of 1."""
    points = ["0,1"]
    for index, peak in enumerate(track["peaks"]):
        edges = (index * track["step"], min((index + 1) * track["step"], frames))
        points += [f"{x},{1 - (peak or 0):.3f}" for x in edges]
    return " ".join([*points, f"{min(len(track['peaks']) * track['step'], frames)},1"])


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _script_data(value: Any) -> Markup:
    return Markup(json.dumps(value, separators=(",", ":")).replace("<", "\\u003c"))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "text": lambda v: printable(str(v)),
        "clock": _clock,
        "data": _script_data,
    }
    environment.globals |= {"texts": texts, "version": __version__}
    return environment
