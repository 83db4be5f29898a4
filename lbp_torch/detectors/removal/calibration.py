"""From a window's strength to a decision that allows for the length of the video."""

from lbp_torch.detectors.tail import Tail

# The share of untouched files that each sensitivity aims to call suspect.
FALSE_ALARM_AIMS = {"low": 0.001, "normal": 0.01, "high": 0.05}
MIN_LOG_ODDS = 0.5
"""Below this a block is not in a mask, so no threshold may be lower."""


def threshold(tail: Tail, windows: float, sensitivity: str) -> float:
    """The strength that an untouched file of so many windows passes with the chance aimed at.

    It adds up the windows' chances, which is safe however alike the windows are.
    """
    return max(MIN_LOG_ODDS, tail.level(FALSE_ALARM_AIMS[sensitivity] / max(windows, 1)))
