"""A steady beat in a series, and the places at which it loses its phase."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

MIN_PERIOD, _MAX_PERIOD = 9.5, 320
MIN_CLARITY = 0.25
"""Of a beat by which a cut could be seen."""
_MIN_BEATS = 4
_HARMONICS = 8
_SIDE_FRAMES, _SIDE_BEATS = 200, (3, 10)  # what each side's phase is taken from
_OWN_CYCLE = 8  # an encoder's pattern of P and B frames is no longer
_TAPER = np.array([1, 2, 3, 2, 1]) / 9  # B frames spread a pulse over its neighbours


class Period(NamedTuple):
    frames: float
    significance: float
    """Roughly in standard deviations."""


def find_period(pulses: np.ndarray) -> Period | None:
    """Comb the autocorrelation. A period need not be whole: frame rates get converted."""
    count, centred = len(pulses), pulses - pulses.mean()
    longest = min(_MAX_PERIOD, count / _MIN_BEATS)
    if longest <= MIN_PERIOD or not centred.any():
        return None
    power = np.abs(np.fft.rfft(centred, 2 * count)) ** 2
    alike = np.fft.irfft(power)[:count] / (centred @ centred)
    periods = np.exp(np.arange(math.log(MIN_PERIOD), math.log(longest), 0.0008))
    lags = periods[:, None] * np.arange(1, _HARMONICS + 1)
    used = lags < count / 2

    def comb(offset: int) -> np.ndarray:
        values = np.interp(lags + offset, np.arange(count), alike)
        return np.asarray((values * used).sum(1) / used.sum(1))

    # A short cycle correlates at all its multiples alike, and a real period does not.
    beside = [
        np.where(offset < periods - 3, np.maximum(comb(offset), comb(-offset)), 0)
        for offset in range(4, _OWN_CYCLE + 1)
    ]
    scores = comb(0) - np.max(beside, 0).clip(min=0)
    if scores.max() <= 0:
        return None
    best = int(scores.argmax())
    for divisor in range(int(periods[best] / MIN_PERIOD), 1, -1):
        near = np.flatnonzero(np.abs(periods * divisor / periods[best] - 1) < 0.01)
        own = int(near[scores[near].argmax()]) if len(near) else best
        # A cut of half a period makes that half seem one, but only at long lags.
        first, whole = np.interp(periods[[own, best]], np.arange(count), alike)
        if own != best and scores[own] > 0.65 * scores[best] and first > 0.4 * whole:
            best = own
            break
    period = float(periods[best])
    # A few chance pulses can line up, so it is the beats that count and not the frames.
    significance = float(scores[best] * math.sqrt(used[best].sum() * min(count / period, 40)))
    return Period(
        round(period) if abs(period / round(period) - 1) < 0.002 else period, significance
    )


def fold_period(pulses: np.ndarray) -> Period:
    """Fold the series at each whole period (Leahy et al. 1983).

    That finds a fainter beat than a comb does, but only one that keeps its phase.
    """
    clipped = (pulses / (1.5 * np.median(np.abs(pulses)) + 1e-3)).clip(-2, 8)
    clipped -= clipped.mean()
    spread = np.maximum(clipped, 0.7 * np.maximum(np.roll(clipped, 1), np.roll(clipped, -1)))
    scores, best = (spread - spread.mean()) / (spread.std() + 1e-9), Period(1, 0)
    for period in range(math.ceil(MIN_PERIOD), min(_MAX_PERIOD, len(scores) // _MIN_BEATS) + 1):
        folded = scores[: len(scores) // period * period].reshape(-1, period)
        sums = folded.sum(0) / math.sqrt(len(folded))
        # Without the strongest fifth, so that a few chance pulses cannot make a beat.
        beats = np.sort(folded[:, sums.argmax()])[: -max(1, len(folded) // 5)]
        rival = np.roll(sums, -sums.argmax())[3:-2].max()
        significance = float(beats.sum() / math.sqrt(len(beats)) - max(rival - 2, 0))
        if significance > best.significance:
            best = Period(period, significance)
    return best


@dataclass(frozen=True, kw_only=True)
class Beat:
    period: float
    pulses: np.ndarray
    """Per frame, with a usual beat as 1."""
    foretold: np.ndarray
    recalled: np.ndarray
    """The pulse that the beats before a frame predict for it, and that those after it do."""
    clarity: np.ndarray
    """How plain the beat is on the fainter side of each frame; 0 where a side is too short."""
    slip: np.ndarray
    """How much of that is lost if both sides must keep one phase."""

    @classmethod
    def of(cls, pulses: np.ndarray, period: float) -> "Beat":
        width, frames = math.ceil(period), np.arange(len(pulses))
        pulses = np.convolve(pulses, _TAPER, "same")
        pulses = pulses / max(np.median(ndimage.maximum_filter1d(pulses, width)), 1e-3)
        beats = np.arange(np.clip(round(_SIDE_FRAMES / period), *_SIDE_BEATS)) * period
        sides = []
        for offsets in (-period - beats, beats):
            places = frames + offsets.round().astype(int)[:, None]
            within = (places >= 0) & (places < len(frames))
            values = pulses.take(places, mode="clip").clip(max=1) * within
            sides.append(values.sum(0) / within.sum(0).clip(min=2))

        def best(values: np.ndarray) -> np.ndarray:
            """Over the period that starts at each frame."""
            return np.asarray(ndimage.maximum_filter1d(values, width, origin=-(width // 2)))

        rises = [
            best(side) - ndimage.uniform_filter1d(side, width, origin=-(width // 2))
            for side in sides
        ]
        seen = (frames >= 2 * period) & (frames < len(frames) - 2 * period)
        return cls(
            period=period,
            pulses=pulses,
            foretold=sides[0],
            recalled=sides[1],
            clarity=np.minimum(*rises) * seen,
            slip=(best(sides[0]) + best(sides[1]) - best(sides[0] + sides[1])) * seen,
        )

    def blind_near(self, holes: np.ndarray) -> "Beat":
        """Round a hole that is known, a slip says nothing new."""
        known = ndimage.maximum_filter1d(holes, 2 * round(_SIDE_FRAMES / 2 + 2 * self.period) + 1)
        return replace(self, clarity=self.clarity * ~known, slip=self.slip * ~known)

    def missing(self, frame: int) -> float:
        """How many frames, modulo the period, the beats after this frame come early."""
        ahead = slice(frame, frame + math.ceil(self.period))
        before, after = (np.square(side[ahead]) for side in (self.foretold, self.recalled))
        fits = [float(np.roll(after, lost) @ before) for lost in range(len(before))]
        return float(np.argmax(fits))

    def off_beat(self, frame: int) -> float:
        """The pulse at a frame, less what either side's beat explains."""
        ahead = min(frame + round(self.period), len(self.pulses) - 1)
        return float(self.pulses[frame] - max(self.foretold[frame], self.recalled[ahead]))
