"""What keeps time in a picture: an earlier encoder's key frames, and a burnt-in clock."""

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.continuity.beats import Beat, Period, find_period, fold_period
from lbp_torch.detectors.continuity.signals import Viewer
from lbp_torch.detectors.examined import GREY_LEVELS

_USUAL_FRAMES = 15
_JUMP = 0.02  # a spike that no key frame makes, and a recorder's pauses may come as steadily
_MIN_SIGNIFICANCE, _SURE_RHYTHM, _SURE_FOLD = 0.8, 1.5, 4.2
# As bytes of GREY_LEVELS: a tick's least change, and how far it is over the block's beside it.
_TICK_LEVEL, _TICK_RISE = int(np.searchsorted(GREY_LEVELS, 2.5)), 24
_BLOCKS_TRIED, _MIN_TICKS, _MIN_REGULARITY = 24, 4, 0.55


def find_rhythm(signals: np.ndarray) -> tuple[Beat, Period] | None:
    """An earlier key frame redraws the noise, which survives a second encoding as a pulse."""
    usual = ndimage.percentile_filter(signals["pulse"], 55, _USUAL_FRAMES)
    pulses, keys = (signals["pulse"] - usual).clip(min=0), signals["key_frame"]
    interval = key_frame_interval(keys)
    if interval is None or interval > 1:
        pulses[_redrawn(keys)] = 0
    pulses = pulses.clip(max=max(np.quantile(pulses, 0.99), 1e-3))
    period = find_period(pulses)
    if period is None or period.significance < _MIN_SIGNIFICANCE:
        return None
    if interval and interval > 1 and abs((period.frames + 1) % interval - 1) < 0.5:
        return None  # it may be this encoder's own
    return Beat.of(pulses, period.frames), period


def earlier_interval(signals: np.ndarray, rhythm: Period | None, clock: Beat | None) -> int | None:
    """The earlier encoder's key-frame interval, where it is sure enough to be told."""
    if rhythm and rhythm.significance > _SURE_RHYTHM:
        return round(rhythm.frames)
    keys, level = signals["key_frame"], signals["level"]
    pulses, own = level - ndimage.median_filter(level, _USUAL_FRAMES), key_frame_interval(keys)
    if own != 1:
        pulses[_redrawn(keys)] = 0
    pulses[signals["spike"] > _JUMP + ndimage.median_filter(signals["motion"], _USUAL_FRAMES)] = 0
    frames, significance = fold_period(pulses)
    is_own = own and own > 1 and 0 in (frames % own, own % frames)
    is_tick = clock and abs((frames + 1) % clock.period - 1) < 1
    return round(frames) if significance > _SURE_FOLD and not (is_own or is_tick) else None


def _redrawn(keys: np.ndarray) -> np.ndarray:
    """A key frame of the file's own, and the two after it."""
    return np.asarray(ndimage.binary_dilation(keys, [0, 0, 1, 1, 1]))


def key_frame_interval(keys: np.ndarray) -> int | None:
    """The file's own, if it keeps to one."""
    lengths = np.diff(np.flatnonzero(keys))
    if len(lengths) < 2:
        return None
    commonest = int(np.bincount(lengths).argmax())
    return commonest if np.mean(lengths == commonest) >= 0.6 else None


def find_clock(viewer: Viewer, frames: range, rate: float) -> tuple[Beat, tuple[int, int]] | None:
    """Return the ticks of the block that ticks most steadily about once a second, and the block."""
    changes = viewer.read(frames.start - 3, frames.stop + 3)[1]
    flat = changes.reshape(len(changes), -1)
    beside = np.maximum(np.maximum(flat[:-6], flat[1:-5]), np.maximum(flat[5:-1], flat[6:]))
    # Not where much of the picture changes with it, as at a key frame.
    picture = np.sort(flat[3:-3, ::5], 1, "stable")[:, flat[:, ::5].shape[1] * 3 // 4, None]
    floor = np.maximum(np.maximum(beside, picture), _TICK_LEVEL - _TICK_RISE).clip(max=230)
    ticks = flat[3:-3] > floor + _TICK_RISE
    ticks[1:] &= ~ticks[:-1]
    counts, best = ticks.sum(0), (_MIN_REGULARITY, -1, 0.0)
    misfit = np.abs(np.log((counts + 0.1) * rate / len(frames)))
    for block in np.argsort(misfit, kind="stable")[:_BLOCKS_TRIED].tolist():
        if counts[block] >= _MIN_TICKS:
            intervals = np.diff(np.flatnonzero(ticks[:, block]))
            steady = intervals[np.abs(intervals - np.sort(intervals)[len(intervals) // 2]) < 2.5]
            if max(0.3 * rate, 6) < steady.mean() < 3.2 * rate:
                best = max(best, (steady.sum() / len(frames), block, float(steady.mean())))
    if best[1] < 0:
        return None
    row, column = divmod(best[1], changes.shape[2])
    return Beat.of(ticks[:, best[1]].astype(float), best[2]), (row, column)
