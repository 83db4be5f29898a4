"""From a window's strength to a decision that allows for the length of the video."""

import math
from dataclasses import dataclass

# The share of untouched files that each sensitivity aims to call suspect.
FALSE_ALARM_AIMS = {"low": 0.001, "normal": 0.01, "high": 0.05}
LEAST_LOG_ODDS = 0.5
"""Below this a block is not in a mask, so no threshold may be lower."""


@dataclass(frozen=True, kw_only=True)
class Tail:
    """In untouched video, a ``share`` of windows are stronger than ``start``, and that share falls
    by a factor of e with every further ``scale``."""

    start: float
    share: float
    scale: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.start) and 0 < self.share <= 1 and self.scale > 0):
            raise ValueError(f"not a tail: {self}")

    def threshold(self, windows: float, sensitivity: str) -> float:
        """The strength that an untouched file of so many windows passes with the chance aimed at.

        It adds up the windows' chances, which is safe however alike the windows are.
        """
        expected = max(windows, 1) * self.share / FALSE_ALARM_AIMS[sensitivity]
        return max(LEAST_LOG_ODDS, self.start + self.scale * math.log(expected))

    def score(self, strength: float, windows: float) -> float:
        """From 0 to 1, with 0.5 at the threshold of normal sensitivity. It is no probability."""
        margin = (strength - self.threshold(windows, "normal")) / self.scale
        return round(0.5 + 0.5 * math.tanh(margin / 4), 4)
