"""Eager candidates: tubes between two steps, and tubes round what the spotter marks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.comparing import quantile
from lbp_torch.detectors.removal.cover_ups.anomalies import BIN_FRAMES, Anomalies
from lbp_torch.detectors.removal.cover_ups.spots import spotted
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube, best_rect

MIN_FRAMES = 10
STEP_PRICE = 0.3
"""What a block's step must exceed to be worth including in a region."""
_MIN_STEP_MASS = 1.5
_FRAMES_PER_STEP_TRIED = 40
_NEAR_FRAMES = 240


class Step(NamedTuple):
    frame: int
    rect: Rect
    mass: float


def candidates(seen: Anomalies, spots: np.ndarray, own: range) -> list[Tube]:
    """Name the tubes that have a step, or their middle, in the frames ``own``."""
    steps = _strongest_steps(seen)
    tubes = [tube for step in steps if step.frame in own for tube in _from_step(seen, step)]
    tubes += [tube for tube in spotted(seen, spots) if (tube.start + tube.stop) // 2 in own]
    return [tube for tube in dict.fromkeys(tubes) if tube.stop - tube.start >= MIN_FRAMES]


def _strongest_steps(seen: Anomalies) -> list[Step]:
    wanted = seen.frames // _FRAMES_PER_STEP_TRIED + 2
    # Where the whole picture steps a little, a region must do more.
    prices = STEP_PRICE + 1.5 * seen.steps.clip(min=0).mean((1, 2)).clip(max=0.25) - 0.05
    rise = seen.steps - prices[:, None, None]
    small = ndimage.uniform_filter(rise, (1, 3, 3), mode="constant")
    peaks = np.maximum(
        small.max((1, 2)), 2.5 * ndimage.uniform_filter(small, (1, 5, 5)).max((1, 2))
    )
    steps = []
    for frame in np.argsort(-peaks, kind="stable")[: 2 * wanted].tolist():
        gains = rise[frame].copy()
        for _ in range(2 * bool(frame)):
            rect, mass = best_rect(gains)
            if mass < _MIN_STEP_MASS:
                break
            steps.append(Step(frame, rect, mass))
            rect.grown(1).of(gains)[:] = -1
    return sorted(steps, key=lambda step: -step.mass / step.rect.area**0.25)[:wanted]


def _from_step(seen: Anomalies, step: Step) -> Iterator[Tube]:
    """Pair it with the region's likeliest other end on either side, and with neither."""
    # The other end may show in only a part of the region, and this one may too.
    size = np.sqrt(step.rect.area)
    sums = step.rect.of(seen.steps).sum((1, 2)) / size
    sums += 0.5 * np.sqrt((step.rect.grown(1).of(seen.rises)).sum((1, 2)))
    # A state that begins at the step, and how it ends, count too.
    states = [step.rect.of(state).mean((1, 2)) for state in (seen.dullness, seen.stillness)]
    bins = np.minimum((np.arange(seen.frames) + BIN_FRAMES // 2) // BIN_FRAMES, len(states[0]))
    gained = np.concatenate(
        [[0], (np.maximum(*states).clip(max=1) - 0.15).clip(min=-0.1).cumsum()]
    )[bins]
    earlier, later = range(1, step.frame - MIN_FRAMES), range(step.frame + MIN_FRAMES, seen.frames)
    for others in dict.fromkeys((earlier, later, earlier[-_NEAR_FRAMES:], later[:_NEAR_FRAMES])):
        if others:
            state = np.sign(others.start - step.frame) * (gained[others] - gained[step.frame])
            other = others[int((sums[others] + 0.1 * size * state.clip(min=-0.5)).argmax())]
            start, stop = sorted((step.frame, other))
            both = seen.steps[start] + seen.steps[stop] + _state_gain(seen, start, stop)
            yield Tube(start, stop, (_near(both - 2 * STEP_PRICE, step.rect),))
    if step.mass >= 2 * _MIN_STEP_MASS:
        yield Tube(0, step.frame, (step.rect,))
        yield Tube(step.frame, seen.frames, (step.rect,))


def _state_gain(seen: Anomalies, start: int, stop: int) -> np.ndarray:
    """Per block: how much duller or stiller it is between these frames than just outside."""
    first = min(-(-start // BIN_FRAMES), len(seen.dullness) - 1)
    last = max(stop // BIN_FRAMES, first + 1)
    outside = np.r_[
        max(first - 7, 0) : max(first - 1, 0), last + 1 : min(last + 7, len(seen.dullness))
    ]
    gains = [
        state[first:last].mean(0) - (quantile(state[outside], 0.7) if len(outside) else 0)
        for state in (seen.dullness, seen.stillness)
    ]
    gain: np.ndarray = np.maximum(*gains)
    return np.asarray((1.5 * gain - 0.1).clip(-0.1, 1))


def _near(gains: np.ndarray, rect: Rect) -> Rect:
    """The best rectangle within reach of this one."""
    reach = rect.grown(max(rect.bottom - rect.top, rect.right - rect.left, 4))
    (top, bottom, left, right), _ = best_rect(reach.of(gains))
    y, x = max(reach.top, 0), max(reach.left, 0)
    found = Rect(top + y, bottom + y, left + x, right + x)
    return found if found.shared(rect) else rect
