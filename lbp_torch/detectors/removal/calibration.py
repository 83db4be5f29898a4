"""From a strength to a decision, by a budget of false alarms."""

from lbp_torch.detectors.removal.windows import WINDOW_FRAMES
from lbp_torch.detectors.tail import Tail

CLIP_FRAMES = 600
"""Up to this length a file is a clip, whose budget is a share of files. A recording's is a rate."""
# What each sensitivity aims at: the share of untouched clips that are suspect, and false findings
# in an hour of recordings.
FALSE_ALARM_AIMS = {"low": 0.001, "normal": 0.01, "high": 0.05}
_ALARMS_PER_HOUR = {"low": 0.01, "normal": 0.1, "high": 1.0}
_CLIP_ALLOWANCE = 3  # at which about 0.2% of the longest clips are suspect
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


def rate_threshold(tail: Tail, seconds: float, sensitivity: str, *, is_clip: bool = False) -> float:
    """For a tail of samples that last so many seconds. It is the same in every recording."""
    rate = _ALARMS_PER_HOUR[sensitivity] * (_CLIP_ALLOWANCE if is_clip else 1)
    return tail.level(rate * seconds / 3600)
