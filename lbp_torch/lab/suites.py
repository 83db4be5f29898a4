"""The lab's folders: which detectors each measures, on what. Imports nothing heavy."""

from collections.abc import Sequence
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

    def has_material(self, folder: Path) -> bool:
        return any(any(folder.glob(glob)) for glob in self.material)


SUITES = (
    Suite(
        folder="removal",
        detectors=("removal",),
        key="methods",
        material=("removed/",),
        outputs=("clips.jsonl", "roc.png", "bitrate.png"),
    ),
    Suite(
        folder="cover_ups",
        detectors=("removal", "clone"),
        key="cover_ups",
        material=("covered/",),
        outputs=("cover-ups.jsonl",),
        needs_forgeries=True,
    ),
    Suite(
        folder="copies",
        detectors=("clone", "timeline"),
        key="copies",
        material=("cloned/", "retimed/"),
        outputs=("copies.jsonl",),
    ),
    Suite(
        folder="continuity",
        detectors=("continuity",),
        key="breaks",
        material=("broken/",),
        outputs=("continuity.jsonl",),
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
    found = [s for s in SUITES if s.has_material(folder)]
    suites = found or [suite for suite in SUITES if not suite.needs_forgeries]
    return list(dict.fromkeys(name for suite in suites for name in suite.detectors))


def suites_for(folder: Path, detectors: Sequence[str]) -> list[Suite]:
    """Each detector is measured wherever the folder has forgeries for it, or else in its first."""
    chosen = set()
    for name in detectors:
        own = [suite for suite in SUITES if name in suite.detectors]
        plain = sorted(own, key=lambda suite: suite.needs_forgeries)[:1]
        chosen |= set([suite for suite in own if suite.has_material(folder)] or plain)
    return [suite for suite in SUITES if suite in chosen]
