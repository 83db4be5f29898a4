"""Fit the tail of the strengths of untouched samples."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lbp_torch.detectors.budget import TAIL_SECONDS, rate_threshold
from lbp_torch.detectors.tail import Tail

_MIN_SCALE = 0.1
_EVENT_SHARE = 0.01
_NO_EVENT = -4.0  # the strength of a stretch with no candidate


def fit_tail(strengths: np.ndarray, share: float = 0.1) -> Tail:
    """Fit an exponential to the strongest share, by its mean excess (peaks over a threshold)."""
    start = float(np.quantile(strengths, 1 - share))
    excess = strengths[strengths >= start] - start
    return Tail(start=start, share=share, scale=max(float(excess.mean()), _MIN_SCALE))


def tail_of_events(
    plain: Sequence[float],
    seconds: float,
    innocent: Sequence[Sequence[float]],
    *,
    flagged: float = 0.01,
) -> Tail:
    """Take the strengths of the events in so much plain footage, and in each file with simulated
    innocents. Those are far denser than real ones, so that share of them may be ``flagged``."""
    samples = math.ceil(seconds / TAIL_SECONDS)
    tail = fit_tail(np.sort([*plain, *[_NO_EVENT] * samples])[-samples:], _EVENT_SHARE)
    peaks = [_NO_EVENT, *(max(own, default=_NO_EVENT) for own in innocent)]
    shortfall = np.quantile(peaks, 1 - flagged) - rate_threshold(tail, TAIL_SECONDS, "normal")
    return replace(tail, start=tail.start + max(float(shortfall), 0))
