"""From the spotter's log-odds to candidates, and what those log-odds say of any candidate."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.comparing import quantile
from lbp_torch.detectors.removal.cover_ups.anomalies import BIN_FRAMES, Anomalies
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube, best_rect, best_run, masks

FLOOR = -5.0
"""Log-odds below this all mean "no"."""
MIN_PEAK = -1.0
_FRAMES_PER_SPOT = 48
_MIN_TRAVEL = 1.5  # the area that a moving region sweeps, over its own
_MIN_STEP = 0.3
_REACH_BINS = 18  # from an end, so that cues do not depend on a recording's length


def sustained(spots: np.ndarray) -> np.ndarray:
    """Average ``(bins, rows, columns)`` over three of each."""
    return np.asarray(ndimage.uniform_filter(spots, 3, mode="nearest"))


def spotted(seen: Anomalies, spots: np.ndarray) -> Iterator[Tube]:
    """Yield a fixed tube round each peak, and a moving one too if it travels."""
    peaks, left = sustained(spots), spots.copy()
    for _ in range(seen.frames // _FRAMES_PER_SPOT + 2):
        place = np.unravel_index(peaks.argmax(), peaks.shape)
        if peaks[place] < MIN_PEAK:
            return
        # A strong spot is outlined higher up, and does not leak into weak ones.
        level = min(float(peaks[place]) - 1.5, 0.2 * float(peaks[place]) - 1)
        labels, _ = ndimage.label((left > level) | (peaks > level))
        own = labels == labels[place]
        gains = np.where(own, left - level, -1).clip(-1, 2)
        near = ndimage.maximum_filter(own, 3)
        peaks[near] = left[near] = FLOOR
        times = np.flatnonzero((gains > 0).any((1, 2)))
        if not len(times):
            continue
        rect, _ = best_rect(gains[times].sum(0) + 0.4 * len(times))
        first, last, _ = best_run(rect.of(gains).mean((1, 2)) + 0.2)
        yield _snapped(seen, first, last, (rect,))
        path = _path(gains[times[0] : times[-1] + 1])
        if Tube(0, 1, path).bounds.area > _MIN_TRAVEL * path[0].area:
            yield _snapped(seen, int(times[0]), int(times[-1]) + 1, path)


def _path(gains: np.ndarray) -> tuple[Rect, ...]:
    """A rectangle of one size that keeps to the best of each bin."""
    sides = np.array([best_rect(own)[0] for own in gains]).reshape(-1, 2, 2)
    size = quantile(sides[..., 1] - sides[..., 0], 0.6)
    centres = ndimage.median_filter(sides.mean(2), (3, 1), mode="nearest")
    corners = (centres - size / 2).round().clip(0, gains.shape[1:] - size).astype(int)
    height, width = size.tolist()
    return tuple(Rect(y, y + height, x, x + width) for y, x in corners.tolist())


def _snapped(seen: Anomalies, first: int, last: int, path: tuple[Rect, ...]) -> Tube:
    """Move each end of a run of bins to the strongest step close by, if there is one."""

    def snap(frame: int, rect: Rect) -> int:
        near = range(max(frame - 12, 1), min(frame + 13, seen.frames))
        sums = rect.of(seen.steps[near.start : near.stop]).mean((1, 2))
        return near[int(sums.argmax())] if sums.max() > _MIN_STEP else frame

    start = snap(first * BIN_FRAMES, path[0]) if first else 0
    stop = snap(last * BIN_FRAMES, path[-1]) if last < len(seen.dullness) else seen.frames
    return Tube(start, stop, path)


def spot_cues(spots: np.ndarray, tube: Tube) -> dict[str, float]:
    middles = np.arange(len(spots)) * BIN_FRAMES + BIN_FRAMES // 2
    depth = np.minimum(middles - tube.start, tube.stop - middles)
    during = np.flatnonzero((depth >= min(0, depth.max())) & (depth < _REACH_BINS * BIN_FRAMES))
    if not len(during):
        return {}
    area = tube.bounds.grown(3).within(Rect(0, spots.shape[1], 0, spots.shape[2]))
    rects = tube.rects(middles) - np.repeat([area.top, area.left], 2)
    inside, maps = masks(rects, area), area.of(spots)
    by_bin = (maps * inside).sum((1, 2)) / inside.sum((1, 2)).clip(min=1)
    own, within = maps[during], inside[during]
    ring = masks(rects[during], area, 2) & ~within
    cues = {
        "spot": by_bin[during].mean(),
        "spot_peak": sustained(own)[within].max(),
        "spot_high": quantile(own[within], 0.75),
        "spot_low": quantile(own[within], 0.25),
        "spot_weakest": quantile(by_bin[during], 0.1),
        "spot_first": by_bin[during[:3]].mean(),
        "spot_last": by_bin[during[-3:]].mean(),
        "spot_mass": np.log1p(own[within].clip(min=0).sum()),
        "spot_ring": own[ring].mean() if ring.any() else np.nan,
    }
    for name, low, high in (("beside", -3, -0.5), ("other_times", -_REACH_BINS, -3)):
        if len(others := by_bin[(depth > low * BIN_FRAMES) & (depth <= high * BIN_FRAMES)]):
            cues[f"spot_{name}"] = others.max()
    return {name: float(value) for name, value in cues.items()}
