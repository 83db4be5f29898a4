"""The lab's folders: which detectors each measures, on what. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

FIGURES_NAME = "figures.json"


@dataclass(frozen=True, kw_only=True)
class Suite:
    folder: str
    """In ``lab``. Its ``measure.py`` has the ``measure`` function."""
    detectors: tuple[str, ...]
    key: str
    """In ``figures.json``."""
    material: tuple[str, ...]
    """Globs, any of which shows that a labelled folder has its kind of forgery."""
    outputs: tuple[str, ...]
    needs_forgeries: bool = False
    """If not, it runs on a folder of untouched video too."""


SUITES = (
    Suite(
        folder="removal",
        detectors=("removal",),
        key="methods",
        material=("removed/",),
        outputs=("clips.jsonl", "roc.png", "bitrate.png"),
    ),
    Suite(
        folder="copies",
        detectors=("clone", "timeline"),
        key="copies",
        material=("cloned/", "retimed/"),
        outputs=("copies.jsonl",),
    ),
    Suite(
        folder="splices",
        detectors=("splice",),
        key="splices",
        material=("splices/", "groups/", "DSO-1/", "splicing-*"),
        outputs=("photos.jsonl", "splice-roc.png"),
        needs_forgeries=True,
    ),
)


def detectors_for(folder: Path) -> list[str]:
    found = [s for s in SUITES if any(any(folder.glob(glob)) for glob in s.material)]
    suites = found or [suite for suite in SUITES if not suite.needs_forgeries]
    return [name for suite in suites for name in suite.detectors]
