"""The choices that can change a result. Imports nothing heavy, so the command line can use it."""

from collections.abc import Collection
from dataclasses import dataclass, field

METHODS = ("calibrated", "paper")
SENSITIVITIES = ("low", "normal", "high")
DETECTORS = ("removal",)
DECODERS = ("pyav", "decord")
FILL_NAMES = ("frozen", "nearest", "exemplar", "diffusion", "flow", "learned")


class SettingsError(ValueError):
    """The call was wrong; the message says how."""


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
        if self.method == "paper" and (self.model is not None or self.sensitivity != "normal"):
            raise SettingsError("the paper method takes thresholds, not a model or a sensitivity")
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


def _check_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise SettingsError(f"this version has no {what} {value!r}; it has {', '.join(choices)}")
