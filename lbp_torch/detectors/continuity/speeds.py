"""Stretches in which everything moves at another speed, and what each cue says of them."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from lbp_torch.detectors.continuity.beats import Beat
from lbp_torch.detectors.continuity.chapters import Chapter, strongest
from lbp_torch.detectors.continuity.joins import MIN_SLIP
from lbp_torch.detectors.continuity.signals import box_sums
from lbp_torch.detectors.forest import Cues

MIN_FRAMES, MAX_FRAMES = 12, 600
_SPANS = (2, 4, 8, 16)
_FRAMES_PER_END, _PAIRS_PER_END = 100, 6
_OTHER_RATE = 0.25
_DOUBLING = np.log(2)


class Stretch(NamedTuple):
    start: int
    stop: int
    faster: bool


class Speeds:
    def __init__(self, chapter: Chapter) -> None:
        self._chapter, signals = chapter, chapter.signals
        # A jump or a key frame is no speed.
        travel = np.minimum(signals["travel"], ndimage.rank_filter(signals["travel"], -2, 7))
        travel[0] = travel[1]
        self._steps = {span: _steps(travel, span, 0.004) for span in _SPANS}
        # Less the trend: something that comes nearer changes the picture faster and faster.
        self._bare = {
            span: steps - (np.roll(steps, span + 1) + np.roll(steps, -span - 1)) / 2
            for span, steps in self._steps.items()
        }
        motion = signals["motion"]
        busiest = ndimage.maximum_filter1d(motion, 3)
        self._moving = busiest > 0.004
        self._repeats = (motion < 0.1 * busiest) & self._moving
        self._ends: dict[tuple[int, int], Cues] = {}

    def candidates(self) -> list[Stretch]:
        chapter, steps = self._chapter, self._steps
        count = len(chapter.signals) // _FRAMES_PER_END + 2
        rise = np.mean([own.clip(-0.8, 0.8) for own in (*self._bare.values(), steps[4])], 0)
        rise -= 0.8 * _steps(np.exp(self._repeats), 8, 0)
        # Motion that begins or ends steps further than a change of speed does.
        damping = np.exp(-np.square((np.abs(steps[4]) - 1.1).clip(min=0)))
        # A step counts for more where the pace is otherwise steady.
        rise *= damping / np.sqrt(ndimage.uniform_filter1d(np.abs(rise), 61) / 0.1 + 0.5)
        slips = sum(beat.slip > MIN_SLIP for beat in chapter.beats.values())
        gains = {sign: sign * rise + 0.1 * slips for sign in (1, -1)}
        pairs = []
        for sign in (1, -1):
            starts, stops = (strongest(gains[own], 2 * count, 4, 0.1) for own in (sign, -sign))
            pairs += [
                (
                    min(gains[sign][start], gains[-sign][stop]) - (stop - start) / 3000,
                    start,
                    stop,
                    sign,
                )
                for start in starts
                for stop in stops
                if start in chapter.own and MIN_FRAMES <= stop - start <= MAX_FRAMES
            ]
        best = sorted(pairs, reverse=True)[: _PAIRS_PER_END * count]
        return [Stretch(start, stop, sign > 0) for _, start, stop, sign in best]

    def is_declared(self, stretch: Stretch) -> bool:
        """Whether the timestamps say that the frame rate changes there."""
        steps, (start, stop, _) = np.diff(self._chapter.signals["seconds"]), stretch
        inside = steps[start : stop - 1].mean()
        sides = (steps[max(start - MIN_FRAMES, 0) : start], steps[stop - 1 : stop + MIN_FRAMES])
        return any(abs(inside - side.mean()) > _OTHER_RATE * inside for side in sides if len(side))

    def cues(self, stretch: Stretch) -> Cues:
        start, stop, faster = stretch
        sign, cues = 1 if faster else -1, dict[str, float](faster=faster)
        ends = self._end(start, sign), self._end(stop, -sign)
        for name in ends[0]:
            cues[f"weaker_{name}"], cues[f"stronger_{name}"] = np.sort([end[name] for end in ends])
        frames = np.arange(len(self._moving))
        inside = (frames >= start) & (frames < stop)
        outside = ~inside & (frames >= start - 150) & (frames < stop + 150)
        for name, chosen in (("inside", inside), ("outside", outside)):
            if (moving := chosen & self._moving).any():
                cues[f"repeats_{name}"] = self._repeats[moving].mean()
            cues[f"moving_{name}"] = self._moving[chosen].mean()
        cues["repeats_shift"] = cues.get("repeats_inside", 0) - cues.get("repeats_outside", 0)
        cues["alternates"] = np.diff(self._repeats[inside]).mean()
        cues["frames"] = min(stop - start, 100)
        for name, beat in self._chapter.beats.items():
            cues |= {f"{name}_{cue}": value for cue, value in _beat(beat, stretch).items()}
        return {name: float(value) for name, value in cues.items()}

    def _end(self, frame: int, sign: int) -> Cues:
        """Positive for a step in speed of this sign."""
        if (frame, sign) not in self._ends:
            cues = _regions(self._chapter, frame, sign)
            for span, steps in self._steps.items():
                near = np.abs(self._bare[span][max(frame - 40, 0) : frame + 40])
                cues[f"step_{span}"] = sign * steps[frame]
                cues[f"bare_{span}"] = bare = sign * self._bare[span][frame]
                cues[f"bare_{span}_over_usual"] = bare / (np.median(near) + 0.03)
                cues[f"bare_{span}_off"] = abs(bare - _DOUBLING)
            beside = self._steps[4].take([frame - 5, frame + 5], mode="clip")
            cues["abruptness"] = sign * self._steps[4][frame] - np.abs(beside).max()
            logs = self._chapter.logs
            cues["spike"] = (
                logs["spike"][max(frame - 3, 0) : frame + 4].max() - logs["motion"][frame]
            )
            cues["travel"] = logs["travel"][max(frame - 6, 0) : frame + 6].max()
            self._ends[frame, sign] = cues
        return self._ends[frame, sign]


def _steps(values: np.ndarray, span: int, floor: float) -> np.ndarray:
    """The log of the mean over the next so many frames, against that over the last."""
    totals = np.pad(values, (span + 1, span), "reflect").cumsum(dtype=float)
    means = np.log((totals[span:] - totals[:-span]).clip(min=0) / span + floor)
    return np.asarray(means[span:-1] - means[: -span - 1])


def _regions(chapter: Chapter, frame: int, sign: int) -> Cues:
    """A change of speed is the same everywhere. A car that brakes does so alone."""
    pictures = torch.from_numpy(chapter.read(frame - 13, frame + 12)[0]).short()
    cues = dict[str, float]()
    for name, lag, span in (("near", 1, 4), ("far", 2, 11)):
        steps = (box_sums(pictures[lag:] - pictures[:-lag]).abs() - 4).clamp(min=0).float() / 9
        sides = torch.stack(
            [steps[13 - lag - span : 13 - lag].mean(0), steps[12 : 12 + span].mean(0)]
        )
        before, after = (
            functional.avg_pool2d(sides, min(12, *sides.shape[1:]), 6).flatten(1).numpy()
        )
        ratios, weights = sign * np.log((after + 0.01) / (before + 0.01)), np.minimum(before, after)
        weights = np.sqrt(weights) + 1e-4
        centre = np.average(ratios, weights=weights)
        cues |= {
            f"{name}_ratio": centre,
            f"{name}_scatter": np.average(np.abs(ratios - centre), weights=weights),
            f"{name}_doubled": np.average(np.abs(ratios - _DOUBLING) < 0.3, weights=weights),
            f"{name}_support": np.log(weights.mean()),
        }
    # On the slower side, two frames should change the picture as one does on the faster.
    fast, slow = (pictures[12:], pictures[:13]) if sign > 0 else (pictures[:13], pictures[12:])
    for lag in (1, 2, 4):
        own, twice, once = (
            float(((side[k:] - side[:-k]).abs() - 2).clamp(min=0).float().mean()) + 0.002
            for side, k in ((fast, lag), (slow, 2 * lag), (slow, lag))
        )
        cues[f"as_twice_{lag}"], cues[f"as_once_{lag}"] = (
            abs(np.log(own / twice)),
            np.log(own / once),
        )
    return cues


def _beat(beat: Beat, stretch: Stretch) -> Cues:
    """Whether the pulses in the stretch, and the phase after it, are those of that speed."""
    start, stop, faster = stretch
    speed, period = 2 if faster else 0.5, beat.period
    if start < period or stop > len(beat.pulses) - period:
        return {}
    phase = int(beat.foretold[start : start + int(period) + 1].argmax())
    after = int(beat.recalled[stop : stop + int(period) + 1].argmax())
    cues = {"clarity": min(beat.clarity[start], beat.clarity[stop])}
    for name, own in (("kept", 1), ("changed", speed)):
        due = (start + np.arange(phase, own * (stop - start), period) / own).round().astype(int)
        if len(due):
            cues[name] = ndimage.maximum_filter1d(beat.pulses, 3)[due].clip(max=1).mean()
        off = (own * (stop - start) + after - phase) % period
        cues[f"{name}_phase"] = min(off, period - off)
    return cues
