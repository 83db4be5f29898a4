"""Fit the tail of the strengths of untouched samples."""

import numpy as np

from lbp_torch.detectors.tail import Tail

_TAIL_SHARE = 0.1
_MIN_SCALE = 0.1


def fit_tail(strengths: np.ndarray) -> Tail:
    """Fit an exponential to the strongest tenth, by its mean excess (peaks over a threshold)."""
    start = float(np.quantile(strengths, 1 - _TAIL_SHARE))
    excess = strengths[strengths >= start] - start
    return Tail(start=start, share=_TAIL_SHARE, scale=max(float(excess.mean()), _MIN_SCALE))
