"""The choices that can change a result. Imports nothing heavy, so the command line can use it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box

METHODS = ("calibrated", "paper")
SENSITIVITIES = ("low", "normal", "high")
DETECTORS = ("removal", "clone", "timeline", "splice")
DECODERS = ("pyav", "decord", "nvdec")
FILL_NAMES = ("frozen", "nearest", "exemplar", "diffusion", "flow", "learned")
EDIT_NAMES = ("copy", "copy-moved", "copy-backwards", "repeat", "loop", "freeze", "jump")
LOOKALIKE_NAMES = (
    *("higher-rate", "telecine", "variable-rate", "title-cards", "still-scene", "shot-cuts"),
    *("damage", "blinking-light", "fan", "clock", "key-frames", "patrol"),
)
_LEAST_FACE_SIDE = 4


@dataclass(frozen=True, kw_only=True)
class PaperSettings:
    """The paper's thresholds, as counts out of a block's 64 pixels, and its alignment search."""

    t1: int = 18
    t2: int = 63
    t3: int = 30
    search_radius: int = 7
    full_search: bool = False

    def __post_init__(self) -> None:
        if not -1 <= self.t1 < self.t2 <= 65:
            raise SettingsError(f"need -1 <= t1 < t2 <= 65, got t1={self.t1} and t2={self.t2}")
        if not 0 <= self.t3 <= 64:
            raise SettingsError(f"t3 must be from 0 to 64, got {self.t3}")
        if not 0 <= self.search_radius <= 64:
            raise SettingsError(f"the search radius must be 0 to 64, got {self.search_radius}")


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: str = METHODS[0]
    detectors: tuple[str, ...] = DETECTORS
    decoder: str = DECODERS[0]
    sensitivity: str = "normal"
    model: str | None = None
    ignore_mask: str | None = None
    paper: PaperSettings = field(default_factory=PaperSettings)

    def __post_init__(self) -> None:
        _check_choice("method", self.method, METHODS)
        _check_choice("decoder", self.decoder, DECODERS)
        _check_choice("sensitivity", self.sensitivity, SENSITIVITIES)
        # An option that silently did nothing would misdescribe the result.
        only_paper = self.method == "paper" and self.detectors == ("removal",)
        if only_paper and (self.model is not None or self.sensitivity != "normal"):
            raise SettingsError("the paper's rule takes thresholds, not a model or a sensitivity")
        if self.method != "paper" and self.paper != PaperSettings():
            raise SettingsError("the paper's thresholds and search options need --method paper")
        if not self.detectors:
            raise SettingsError(f"name at least one detector: {', '.join(DETECTORS)}")
        for name in self.detectors:
            _check_choice("detector", name, DETECTORS)


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    seed: int = 0
    variants: int = 24
    iterations: int = 8000
    same_scene: tuple[tuple[str, ...], ...] = ()


def check_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise SettingsError(f"the device must be auto, cpu, cuda or cuda:N, got {name!r}")


def face_boxes(given: Any) -> tuple[Box, ...]:
    """Check a user's boxes, and round them to whole pixels."""
    try:
        boxes = [
            () if isinstance(box, str) else tuple(round(float(v)) for v in box) for box in given
        ]
    except (TypeError, ValueError, OverflowError):
        boxes = [()]
    if any(len(box) != 4 for box in boxes):
        raise SettingsError(f"faces must be a list of [x, y, width, height], got {given!r}")
    for box in boxes:
        if min(box[2:]) < _LEAST_FACE_SIDE:
            raise SettingsError(
                f"a face is x, y, width and height in pixels, at least "
                f"{_LEAST_FACE_SIDE} wide and high, got {list(box)}"
            )
    return tuple(sorted({(x, y, width, height) for x, y, width, height in boxes}))


def _check_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise SettingsError(f"this version has no {what} {value!r}; it has {', '.join(choices)}")
