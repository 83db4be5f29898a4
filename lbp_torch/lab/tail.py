"""Fit the tail of the strengths of untouched samples."""

import numpy as np

from lbp_torch.detectors.tail import Tail

_MIN_SCALE = 0.1


def fit_tail(strengths: np.ndarray, share: float = 0.1) -> Tail:
    """Fit an exponential to the strongest share, by its mean excess (peaks over a threshold)."""
    start = float(np.quantile(strengths, 1 - share))
    excess = strengths[strengths >= start] - start
    return Tail(start=start, share=share, scale=max(float(excess.mean()), _MIN_SCALE))
