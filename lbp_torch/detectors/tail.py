"""How often untouched material reaches a given strength."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Tail:
    """A ``share`` of untouched samples are stronger than ``start``, and that share falls
    by a factor of e with every further ``scale``."""

    start: float
    share: float
    scale: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.start) and 0 < self.share <= 1 and self.scale > 0):
            raise ValueError(f"not a tail: {self}")

    def level(self, chance: float) -> float:
        """The strength that a sample passes with this chance."""
        return self.start + self.scale * math.log(self.share / chance)

    def score(self, strength: float, threshold: float) -> float:
        """From 0 to 1, with 0.5 at the threshold. It is no probability."""
        return round(0.5 + 0.5 * math.tanh((strength - threshold) / self.scale / 4), 4)
