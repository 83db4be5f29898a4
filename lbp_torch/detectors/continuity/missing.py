"""How many frames a cut took out: roughly from the motion, and to the frame from a beat."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lbp_torch.core.results import MissingFrames
from lbp_torch.detectors.continuity.chapters import Chapter
from lbp_torch.detectors.forest import Cues

_FLOW_FRAMES, _KNOWN_LAG = 6, 8
_LAGS = np.exp(np.linspace(0, np.log(160), 64))
_CELLS_FOLLOWED = 150
_PATCH = np.mgrid[-2:3, -2:3].reshape(2, 1, 1, -1)
_LENGTHS = np.arange(1, 3000)
_MIN_CLARITY, _BEAT_ERROR_FRAMES, _WRONG_BEAT = 0.25, 1.0, 0.04
# Of the chance, at each end, and the share of the doubt that is the spread: by cross-validation.
_LEFT_OUT, _SPREAD = 0.06, 0.8
_MAX_WIDTH = 1.1  # over the estimate


class Slip(NamedTuple):
    """A beat only knows a cut's length modulo its own period."""

    frames: float
    period: float


def track_cues(chapter: Chapter, frame: int) -> Cues:
    """Carry what moves on at its speed, and see after how many frames it fits the other side."""
    reach = _KNOWN_LAG + 1
    pictures = ndimage.gaussian_filter(
        chapter.read(frame - reach, frame + reach)[0].astype(np.float32), 0.7, axes=(1, 2)
    )
    found = []
    for own in (pictures, pictures[::-1]):
        cells, flow = _flow(own[reach - _FLOW_FRAMES - 1 : reach])
        last = own[reach - 1]
        lag, fit = _best_lag(last, own[reach], cells, flow)
        # Fast things are measured as slower than they are, by as much over a known lag.
        known, _ = _best_lag(last, own[0], cells, -flow)
        found.append((fit, np.log(lag), np.log(lag * _KNOWN_LAG / known)))
    cues = {"tracks_differ": abs(found[0][2] - found[1][2])}
    for side, values in zip(("better", "worse"), sorted(found, reverse=True), strict=True):
        cues |= dict(
            zip((f"{side}_{n}" for n in ("fit", "lag", "scaled_lag")), values, strict=True)
        )
    return cues


def _flow(pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the busiest cells and their mean speeds, both ``(2, N)`` (Lucas and Kanade 1981)."""
    steps, (down, across) = np.diff(pictures, axis=0), np.gradient(pictures, axis=(1, 2))
    down, across = down[1:] + down[:-1], across[1:] + across[:-1]
    # Only the edges that move: a still one beside them would slow them down.
    weights = np.abs(steps).max(0) / (np.abs(steps).max(0) + 2)
    yy, yx, xx, yt, xt = (
        ndimage.uniform_filter((first * second).mean(0) * weights, 5)
        for first, second in (
            *((down, down), (down, across), (across, across)),
            *((down, 2 * steps), (across, 2 * steps)),
        )
    )
    yy, xx = yy + 1, xx + 1
    flow = np.stack([yx * xt - xx * yt, yx * yt - yy * xt]) / (yy * xx - yx * yx)
    busiest = np.argsort(-np.abs(steps[-3:]).sum(0), axis=None, kind="stable")[:_CELLS_FOLLOWED]
    y, x = np.unravel_index(busiest, steps.shape[1:])
    return np.stack([y, x]), flow[:, y, x]


def _best_lag(
    source: np.ndarray, target: np.ndarray, cells: np.ndarray, flow: np.ndarray
) -> tuple[float, float]:
    """Return the lag that fits best, and how much better than the usual one."""
    places = cells[:, None, :, None] + _PATCH
    moved = places + flow[:, None, :, None] * _LAGS[:, None, None]
    here, there = (
        ndimage.map_coordinates(picture, own, order=1, mode="nearest")
        for picture, own in ((source, places), (target, moved))
    )
    costs = np.log(np.abs(here - there).mean(2) + 1).mean(1)
    return float(_LAGS[costs.argmin()]), float(np.median(costs) - costs.min())


def slips_at(chapter: Chapter, frame: int) -> dict[str, Slip]:
    plain = {
        name: beat for name, beat in chapter.beats.items() if beat.clarity[frame] > _MIN_CLARITY
    }
    return {name: Slip(beat.missing(frame), beat.period) for name, beat in plain.items()}


def missing_frames(log_length: float, doubt: float, slips: Iterable[Slip]) -> MissingFrames | None:
    """None if the range would be too wide to help."""
    chances = (
        1 + np.square((np.log(_LENGTHS) - log_length) / (_SPREAD * doubt)) / 4
    ) ** -2.5 / _LENGTHS
    for lost, period in slips:
        off = (_LENGTHS - lost + period / 2) % period - period / 2
        fits = np.exp(-np.square(off / _BEAT_ERROR_FRAMES) / 2)
        chances *= _WRONG_BEAT + fits / fits.mean()
    shares = np.array([_LEFT_OUT, 0.5, 1 - _LEFT_OUT]) * chances.sum()
    low, estimate, high = _LENGTHS[np.searchsorted(chances.cumsum(), shares)].tolist()
    if high - low > _MAX_WIDTH * estimate:
        return None
    return MissingFrames(estimate=estimate, low=low, high=high)
