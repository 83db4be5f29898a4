"""From a fill's strength to a decision."""

from lbp_torch.detectors.budget import CLIP_FRAMES, rate_threshold
from lbp_torch.detectors.removal.windows import WINDOW_FRAMES
from lbp_torch.detectors.tail import Tail

# The share of untouched clips that each sensitivity aims to call suspect.
FALSE_ALARM_AIMS = {"low": 0.001, "normal": 0.01, "high": 0.05}
_FRAMES_PER_SECOND = 30
MIN_LOG_ODDS = 0.5
"""Below this a block is not in a mask, so no threshold may be lower."""


def threshold(tail: Tail, windows: float, sensitivity: str) -> float:
    """The strength that a fill needs in a file of so many windows.

    A clip's windows add up their chances, which is safe however alike they are.
    """
    if windows * WINDOW_FRAMES > CLIP_FRAMES:
        return rate_threshold(tail, WINDOW_FRAMES / _FRAMES_PER_SECOND, sensitivity)
    return max(MIN_LOG_ODDS, tail.level(FALSE_ALARM_AIMS[sensitivity] / max(windows, 1)))
