"""Where a block's history could not show a cover-up even if there were one."""

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.comparing import quantile
from lbp_torch.detectors.examined import GREY_LEVELS
from lbp_torch.detectors.removal.cover_ups.anomalies import BIN_FRAMES, Anomalies
from lbp_torch.detectors.removal.cover_ups.traces import Trace

# In grey levels a pixel.
_MIN_DETAIL, _MIN_DRIFT, _MIN_BUSIEST_DRIFT = 1.0, 0.4, 0.1
_MIN_CONTRAST = 30  # between blocks. In a dimmer picture, an encoder smooths an edit away
_MAX_FROZEN_BINS = 32
# Under a camera that moves by about a pixel, most blocks drift by this share of their detail.
_MAX_DRIFT_OVER_DETAIL = 0.9


def lacking_frames(
    seen: Anomalies, own: range, ignored: np.ndarray, wanted: np.ndarray
) -> dict[str, float]:
    """Return the frames' worth of picture that was judged, and by cause what was not."""
    sampled = seen.values[own.start : own.stop : BIN_FRAMES]
    detail, drift = (GREY_LEVELS[sampled[:, trace]] for trace in (Trace.DETAIL, Trace.DRIFT))
    levels = sampled[:, Trace.LEVEL].reshape(len(sampled), -1)
    dim = quantile(levels, 0.98, 1) - quantile(levels, 0.02, 1) < _MIN_CONTRAST
    flat = ((detail < _MIN_DETAIL) | dim[:, None, None]) & (drift < _MIN_DRIFT)
    bars = flat.all((0, 1)) | flat.all((0, 2))[:, None]
    if (wanted & ~bars).any():
        wanted = wanted & ~bars
    if not wanted.any():
        return {}
    # A rare key frame redraws even a frozen picture.
    redrawn = ndimage.maximum_filter1d(seen.key_frames, 25, origin=12)[
        own.start : own.stop : BIN_FRAMES
    ]
    busiest = drift.max((1, 2)) * (~redrawn | (redrawn.mean() > 0.5))
    frozen = ndimage.maximum_filter1d(busiest, _MAX_FROZEN_BINS) < _MIN_BUSIEST_DRIFT
    moving = (
        quantile((drift / (detail + 1))[:, ~bars | bars.all()], 0.5, 1) > _MAX_DRIFT_OVER_DETAIL
    )
    causes = {
        "ignored": ignored,
        "flat": flat | frozen[:, None, None],
        "camera": moving[:, None, None],
    }
    left, shares = np.broadcast_to(wanted, flat.shape), {}
    for cause, blocks in causes.items():
        shares[cause], left = np.count_nonzero(left & blocks), left & ~blocks
    shares["judged"] = np.count_nonzero(left)
    return {cause: len(own) * count / sum(shares.values()) for cause, count in shares.items()}
