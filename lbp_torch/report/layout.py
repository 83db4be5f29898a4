"""The report's file names and bounds, which its pages and its pictures must agree on."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from lbp_torch.core.codec import to_json
from lbp_torch.core.evidence import CuePlot
from lbp_torch.core.results import Result

REPORT_NAME, EXPORT_NAME = "report", "export"
INDEX_NAME, STATE_NAME, PICTURES_NAME = "index.html", "state.css", "pictures.json"
CASE_NAME, STILL_NAME = "case.html", "still.jpg"
ASSETS = ("report.css", "overview.js", "file.js")
MAX_DRAWN_FINDINGS = 4
CLIP_RATE = 20
DIFFERENCE_GAIN = 4


@dataclass(kw_only=True)
class Drawn:
    """What a page needs to know of one finding's pictures."""

    size: tuple[int, int]
    key_frame: int
    key_source: int | None = None
    has_map: bool
    faces: int = 0
    frames: list[tuple[float | None, ...]] = field(default_factory=list)
    """For each picture of the clip: its frame, its seconds, and any source frame."""
    joins: list[int] = field(default_factory=list)
    """The frames that are shown beside the one before."""
    has_closeup: bool = False
    plots: tuple[CuePlot, ...] = ()


def page_name(location: Path | bytes) -> str:
    return hashlib.sha256(bytes(location)).hexdigest()[:20]


def picture_key(result: Result) -> str:
    """Name a folder by what its pictures show, so that no other result can ever claim it."""
    parts = [result.sha256, to_json(result.findings), result.provenance]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]
