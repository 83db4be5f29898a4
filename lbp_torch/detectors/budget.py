"""From a tail of untouched strengths to a threshold, by a budget of false alarms."""

from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.tail import Tail

CLIP_FRAMES = 600
"""Up to this length a file is a clip, whose budget is a share of files. A recording's is a rate."""
TAIL_SECONDS = 10
"""The tails of events are of stretches of untouched footage of this length."""
_ALARMS_PER_HOUR = {"low": 0.01, "normal": 0.1, "high": 1.0}
_CLIP_ALLOWANCE = 3  # at which about 0.2% of the longest clips are suspect


def is_clip(scope: Scope) -> bool:
    return scope.frame_count <= CLIP_FRAMES


def rate_threshold(tail: Tail, seconds: float, sensitivity: str, *, is_clip: bool = False) -> float:
    """For a tail of samples that last so many seconds. It is the same in every recording."""
    rate = _ALARMS_PER_HOUR[sensitivity] * (_CLIP_ALLOWANCE if is_clip else 1)
    return tail.level(rate * seconds / 3600)
