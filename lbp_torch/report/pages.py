"""The overview and a file's page, as HTML. All that comes from a file is escaped by Jinja."""

import json
import shutil
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from lbp_torch.archive.store.results import Store, Totals
from lbp_torch.archive.store.rows import Change, ChangeKind
from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.results import Result, Status
from lbp_torch.core.version import __version__
from lbp_torch.detectors.registry import SPECS
from lbp_torch.report import texts
from lbp_torch.report.command import repeat_command
from lbp_torch.report.illustrate import Source
from lbp_torch.report.layout import (
    ASSETS,
    CLIP_RATE,
    DIFFERENCE_GAIN,
    MAX_DRAWN_FINDINGS,
    Drawn,
    page_name,
)
from lbp_torch.report.wording import printable, what_changed, where_or_why

_TEMPLATES = Path(__file__).with_name("templates")
_GROUPS = ("suspect", "inconclusive", "not_examined", "no_evidence")
_MAX_CHANGES = 200


def group_of(result: Result) -> str:
    examined = result.status in (Status.OK, Status.PARTIAL)
    return str(result.verdict) if examined else "not_examined"


def copy_assets(folder: Path) -> None:
    for name in ASSETS:
        shutil.copyfile(_TEMPLATES / name, folder / name)


def overview(store: Store, totals: Totals, links: Mapping[Path, tuple[str, str | None]]) -> str:
    """``links`` gives the page and the picture folder of the files that have them."""
    rows, counts, pages = [], dict.fromkeys(_GROUPS, 0), {}
    details: dict[str, int] = {}  # most files share their reason with many others
    for file in store.listed():
        result, group = file.result, group_of(file.result)
        counts[group] += 1
        kinds = " ".join(sorted({finding.kind for finding in result.findings}))
        detail = printable(where_or_why(result))
        if not detail and result.notes:
            noted = sorted({note.kind.replace("_", " ") for note in result.notes})
            detail = f"Noted: {', '.join(noted)}"
        status = "" if result.status == Status.OK else result.status.replace("_", " ")
        rows.append(
            [
                *(printable(file.path), _GROUPS.index(group), result.score, status, kinds),
                *(details.setdefault(detail, len(details)), *links.get(file.location, ())),
            ]
        )
        if file.location in links:
            pages[file.path] = page_name(file.location)
    grave = (c for c in store.changes() if c.change in (ChangeKind.CHANGED, ChangeKind.MISSING))
    return _render(
        "index.html",
        counts=counts,
        totals=totals,
        changes=list(islice(grave, _MAX_CHANGES)),
        earlier=list(islice(store.history.earlier_losses(store.scan_number), _MAX_CHANGES)),
        pages=pages,
        data={
            "rows": rows,
            "details": list(details),
            "groups": [[group, texts.GROUPS[group]] for group in _GROUPS],
        },
    )


def file_page(
    source: Source,
    *,
    history: Sequence[Change],
    pictures: Sequence[Drawn],
    picture_folder: str,
    problem: str | None,
) -> str:
    file = source.file
    result = file.result
    result.scores = file.analysis.score_tracks
    return _render(
        "file.html",
        record=result,
        streams=[result.of_stream(index) for index in (None, *result.other_streams)],
        file=file,
        name=Path(file.path).name,
        group=group_of(result),
        source=source.state,
        history=history,
        pictures=pictures,
        folder=picture_folder,
        problem=problem,
        command=repeat_command(file.location, result.provenance),
        data={"rate": CLIP_RATE},
        gain=DIFFERENCE_GAIN,
        max_drawn=MAX_DRAWN_FINDINGS,
    )


def _outline(track: ScoreTrack, frames: range) -> str:
    """Return SVG points: across in frames, and down from a score of 1."""
    points = [f"{frames.start},1"]
    for index, peak in enumerate(track.peaks):
        edges = (min(track.origin + (index + side) * track.step, frames.stop) for side in (0, 1))
        points += [f"{x},{1 - (peak or 0):.3f}" for x in edges]
    return " ".join([*points, f"{points[-1].partition(',')[0]},1"])


def _render(name: str, /, **values: Any) -> str:
    return _templates().get_template(name).render(**values)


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
        "outline": _outline,
        "what_changed": what_changed,
    }
    environment.globals |= {"texts": texts, "specs": SPECS, "version": __version__}
    return environment
