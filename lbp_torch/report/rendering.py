"""Fill a template. All that comes from a file or a person is escaped by Jinja."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.version import __version__
from lbp_torch.detectors.registry import SPECS
from lbp_torch.report import texts
from lbp_torch.report.wording import clock, printable, what_changed

TEMPLATES = Path(__file__).with_name("templates")


def render(name: str, /, **values: Any) -> Iterator[str]:
    """Yield the page in pieces, since a case may hold any number of files."""
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")
    return (
        _templates().get_template(name).generate({"live": False, "now": now, "data": {}} | values)
    )


def write_page(path: Path, pieces: Iterator[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(pieces)


def _outline(track: ScoreTrack, frames: range) -> str:
    """Return SVG points: across in frames, and down from a score of 1."""
    points = [f"{frames.start},1"]
    for index, peak in enumerate(track.peaks):
        edges = (min(track.origin + (index + side) * track.step, frames.stop) for side in (0, 1))
        points += [f"{x},{1 - (peak or 0):.3f}" for x in edges]
    return " ".join([*points, f"{points[-1].partition(',')[0]},1"])


def _script_data(value: Any) -> Markup:
    return Markup(json.dumps(value, separators=(",", ":")).replace("<", "\\u003c"))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "text": lambda value: printable(str(value)),
        "lines": lambda value: "\n".join(map(printable, value.expandtabs().splitlines())),
        "place": lambda box: "{2} \N{MULTIPLICATION SIGN} {3} at {0}, {1}".format(*box),
        "clock": clock,
        "data": _script_data,
        "outline": _outline,
        "what_changed": what_changed,
    }
    environment.globals |= {"texts": texts, "specs": SPECS, "version": __version__}
    return environment
