"""The choices that can change a result. Imports nothing heavy, so the command line can use it."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box

METHODS = ("calibrated", "paper")
SENSITIVITIES = ("low", "normal", "high")
DECODERS = ("pyav", "decord", "nvdec")
_MIN_BOX_SIDE = 4

Options = TypeVar("Options")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """``pipeline.options.make_settings`` makes these from what a user gives."""

    method: str = METHODS[0]
    splice_method: str | None = None
    """None follows ``method``."""
    detectors: tuple[str, ...]
    decoder: str = DECODERS[0]
    sensitivity: str = "normal"
    model: str | None = None
    ignore_mask: str | None = None
    start_seconds: float | None = None
    end_seconds: float | None = None
    region: Box | None = None
    options: tuple[object, ...] = ()
    """The detectors' own, each of the class that its spec names."""

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        if self.splice_method is not None:
            check_choice("splice method", self.splice_method, METHODS)
        check_choice("decoder", self.decoder, DECODERS)
        check_choice("sensitivity", self.sensitivity, SENSITIVITIES)
        start, end = self.start_seconds or 0, self.end_seconds
        if not 0 <= start < (math.inf if end is None else end) or end == math.inf:
            raise SettingsError(
                f"the start must be 0 or later, and before the end; got {start:g} s and "
                + ("no end" if end is None else f"{end:g} s")
            )

    def option(self, kind: type[Options]) -> Options:
        return next((given for given in self.options if isinstance(given, kind)), None) or kind()


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise SettingsError(f"this version has no {what} {value!r}; it has {', '.join(choices)}")


def check_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise SettingsError(f"the device must be auto, cpu, cuda or cuda:N, got {name!r}")


def check_count(what: str, value: Any) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise SettingsError(f"{what} must be a whole number from 1 up, got {value!r}")


def box_of(what: str, given: Any) -> Box:
    """Check a user's box, and round it to whole pixels."""
    try:
        x, y, width, height = (round(float(v)) for v in ([] if isinstance(given, str) else given))
    except (TypeError, ValueError, OverflowError):
        raise SettingsError(f"{what} must be [x, y, width, height], got {given!r}") from None
    if min(width, height) < _MIN_BOX_SIDE:
        raise SettingsError(
            f"{what} is x, y, width and height in pixels, at least {_MIN_BOX_SIDE} wide and high, "
            f"got {[x, y, width, height]}"
        )
    return x, y, width, height


def face_boxes(given: Any) -> tuple[Box, ...]:
    try:
        return tuple(sorted({box_of("a face", box) for box in given}))
    except TypeError:
        raise SettingsError(
            f"faces must be a list of [x, y, width, height], got {given!r}"
        ) from None
