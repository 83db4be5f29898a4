"""What the survey's traces say about a candidate. NaN stands for a cue that cannot be measured."""

import numpy as np

from lbp_torch.detectors.comparing import correlation, quantile
from lbp_torch.detectors.examined import GREY_LEVELS
from lbp_torch.detectors.forest import Cues
from lbp_torch.detectors.removal.cover_ups.anomalies import (
    BIN_FRAMES,
    LOG_CHANGE,
    LOG_DETAIL,
    Anomalies,
)
from lbp_torch.detectors.removal.cover_ups.candidates import STEP_PRICE
from lbp_torch.detectors.removal.cover_ups.spots import spot_cues
from lbp_torch.detectors.removal.cover_ups.traces import LAGS, Trace
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube, masks

# Cues look no further than this from an end, so that they do not depend on a recording's length.
_REACH_FRAMES = 144
_MOVING_LEVELS = 4.0


def block_cues(seen: Anomalies, spots: np.ndarray, tube: Tube) -> Cues:
    """A cue that is absent from the result could not be measured."""
    rows, columns = seen.steps.shape[1:]
    first, last, bounds = tube.path[0], tube.path[-1], tube.bounds
    ends = [
        _end(seen, frame, rect, inwards)
        for frame, rect, inwards in ((tube.start, first, 1), (tube.stop, last, -1))
        if 0 < frame < seen.frames
    ]
    sides = (bounds.top == 0, bounds.bottom == rows, bounds.left == 0, bounds.right == columns)
    cues = {
        "ends": len(ends),
        "frames": min(tube.stop - tube.start, 64),
        "blocks": first.area,
        "width_share": (first.right - first.left) / columns,
        "height_share": (first.bottom - first.top) / rows,
        "shorter_side": min(first.right - first.left, first.bottom - first.top),
        "aspect": np.log((first.right - first.left) / (first.bottom - first.top)),
        "borders": sum(sides),
        "travel": bounds.area / max(first.area, last.area),
        **by_strength(ends, "mass"),
        **_states(seen, tube),
        **_habits(seen, tube),
        **spot_cues(spots, tube),
    }
    if len(ends) == 2:
        cues |= _pair(seen, tube)
    return {name: float(value) for name, value in cues.items()}


def by_strength(ends: list[Cues], key: str) -> Cues:
    ordered = sorted(ends, key=lambda end: -end[key])
    named = zip(("strong", "weak"), ordered, strict=False)
    return {f"{which}_{name}": value for which, end in named for name, value in end.items()}


def mean(values: np.ndarray) -> float:
    return float(values.sum(dtype=float) / values.size) if values.size else np.nan


def _end(seen: Anomalies, frame: int, rect: Rect, inwards: int) -> Cues:
    inside, near = np.zeros((2, *seen.steps.shape[1:]), bool)
    rect.of(inside)[:], rect.grown(1).of(near)[:] = True, True
    ring = np.zeros_like(near)
    rect.grown(3).of(ring)[:] = True
    ring &= ~near
    steps, values = seen.steps[frame], seen.values

    def at(offset: int, trace: Trace) -> np.ndarray:
        return np.asarray(values[min(max(frame + offset, 0), seen.frames - 1), trace])

    def across(before: int, after: int, trace: Trace, table: np.ndarray) -> np.ndarray:
        return np.asarray(inwards * (table[at(after, trace)] - table[at(before, trace)]))

    change, levels = LOG_CHANGE[at(0, Trace.CHANGE)], np.arange(256.0)
    recent = values[max(frame - 3, 0) : frame + 4, Trace.SHORT_DRIFT].max(0)
    beside = np.maximum(at(-1, Trace.CHANGE), at(1, Trace.CHANGE))
    movers = (GREY_LEVELS[recent] > 2 * _MOVING_LEVELS) & ~near
    level, detail = across(-1, 0, Trace.LEVEL, levels), across(-1, 0, Trace.DETAIL, LOG_DETAIL)
    slow_detail, slow_level = (
        across(-9, 8, Trace.DETAIL, LOG_DETAIL),
        across(-9, 8, Trace.LEVEL, levels),
    )
    drifts = [LOG_CHANGE[at(offset, Trace.DRIFT)] for offset in (-8, 6, 20)]
    fade = drifts[1] - np.maximum(drifts[0], drifts[2])
    bins = np.clip([frame // BIN_FRAMES - 1, frame // BIN_FRAMES + 1], 0, len(seen.strangeness) - 1)
    pulses = seen.pulse[max(frame - 60, 0) : frame + 60]
    # Where else the shot looks as it does just inside this end.
    looks = rect.of(values[:, Trace.DETAIL : Trace.LEVEL + 1])
    outwards = frame - inwards * np.arange(1, _REACH_FRAMES) - (inwards < 0)
    outwards = outwards[(outwards >= 0) & (outwards < seen.frames)]
    apart = np.abs(looks[outwards] - looks[frame - (inwards < 0)].astype(np.int16)).mean((1, 2, 3))
    return {
        "source_nearer": np.log((apart[0] + 0.3) / (apart[4:].min(initial=apart[0]) + 0.3)),
        "rise": np.log1p(seen.rises[frame][near].sum()),
        "mass": (steps[inside] - STEP_PRICE).sum(),
        "step": mean(steps[inside]),
        "step_share": mean(steps[inside] > 0.5),
        "step_centre": mean(rect.core.of(steps)) - mean(steps[inside]),
        "strangeness_step": inwards * np.diff(rect.of(seen.strangeness[bins]).mean((1, 2)))[0],
        "step_ring": mean(steps[ring].clip(min=0)),
        "step_elsewhere": np.square(steps[~near].clip(min=0)).sum()
        / (np.square(steps[inside].clip(min=0)).sum() + 1),
        "excess": mean(seen.excess[frame][inside]),
        "excess_low": quantile(seen.excess[frame][inside], 0.25),
        "excess_ring": mean(seen.excess[frame][ring]),
        "change": mean(change[inside]),
        "change_over_ring": mean(change[inside]) - mean(change[ring]),
        "change_over_beside": mean((change - LOG_CHANGE[beside])[inside]),
        "movers_jump": mean((change - LOG_CHANGE[beside])[movers]),
        "pulse": seen.pulse[frame] - quantile(pulses, 0.5),
        "key_frame": seen.key_frames[frame],
        "lasts": mean((LOG_CHANGE[at(3, Trace.SHORT_DRIFT)] - change)[inside]),
        "detail_step": mean(detail[inside]) - mean(detail[~near]),
        "detail_step_size": mean(np.abs(detail[inside])),
        "level_step": mean(np.abs(level[inside])),
        "level_one_way": abs(level[inside].sum()) / (np.abs(level[inside]).sum() + 1),
        "level_step_elsewhere": mean(np.abs(level[~near])),
        "detail_fade": mean(slow_detail[inside]) - mean(slow_detail[ring]),
        "level_fade": mean(np.abs(slow_level[inside])),
        "level_fade_ring": mean(np.abs(slow_level[ring])),
        "fade": mean(fade[inside]) - mean(fade[ring]),
    }


def _pair(seen: Anomalies, tube: Tube) -> Cues:
    around, values = tube.bounds.grown(2), seen.values
    levels = tube.bounds.of(values[:, Trace.LEVEL])
    before, first, last, after = (
        levels[frame].astype(float)
        for frame in (tube.start - 1, tube.start, tube.stop - 1, tube.stop)
    )
    onset, offset = around.of(seen.steps[tube.start]), around.of(seen.steps[tube.stop])
    return {
        "steps_alike": correlation(onset.clip(min=0), offset.clip(min=0)),
        "both_step": (np.minimum(onset, offset) - STEP_PRICE).clip(min=0).sum(),
        "undone": correlation(first - before, last - after),
        "same_after": np.log(
            (mean(np.abs(after - before)) + 1) / (mean(np.abs(first - before)) + 1)
        ),
    }


def _states(seen: Anomalies, tube: Tube) -> Cues:
    """Each state within the tube, in the blocks round it, and in its place at other times."""
    middles = np.arange(len(seen.dullness)) * BIN_FRAMES + BIN_FRAMES // 2
    depth = np.minimum(middles - tube.start, tube.stop - middles)
    during = np.flatnonzero((depth >= min(BIN_FRAMES // 2, depth.max())) & (depth < _REACH_FRAMES))
    outside = np.flatnonzero((depth < -BIN_FRAMES) & (depth > -_REACH_FRAMES))
    if not len(during):
        return {}
    area = tube.bounds.grown(3).within(Rect(0, seen.steps.shape[1], 0, seen.steps.shape[2]))
    rects = tube.rects(middles) - np.repeat([area.top, area.left], 2)
    inside, elsewhen = (masks(rects[bins], area) for bins in (during, outside))
    ring = masks(rects[during], area, 3) & ~masks(rects[during], area, 1)
    settled = middles[during] >= min(tube.start + LAGS[-1] + BIN_FRAMES // 2, middles[during[-1]])
    cues: Cues = {}
    for name in ("dullness", "stillness", "peer_stillness", "strangeness"):
        state = area.of(getattr(seen, name))
        own = inside & settled[:, None, None] if "stillness" in name else inside
        within, counts = state[during], own.sum((1, 2))
        by_bin = ((within * own).sum((1, 2)) / counts.clip(min=1))[counts > 0]
        level, other = mean(within[own]), mean(state[outside][elsewhen])
        cues |= {
            name: level,
            f"{name}_low": float(quantile(within[own], 0.25)),
            f"{name}_weakest": float(quantile(by_bin, 0.1)),
            f"{name}_over_ring": level - mean(within[ring]),
            f"{name}_over_other_times": level - other,
        }
    details = area.of(seen.values)[middles[during], Trace.DETAIL]
    drifts = GREY_LEVELS[area.of(seen.values)[middles[during], Trace.SHORT_DRIFT]]
    picture = GREY_LEVELS[seen.values[middles[during], Trace.SHORT_DRIFT, ::3, ::3]]
    sharpest = np.where(inside, details, 0).max((1, 2))
    return cues | {
        "detail": mean(LOG_DETAIL[details[inside]]),
        "detail_high": LOG_DETAIL[quantile(sharpest, 0.5)],
        "detail_over_ring": mean(LOG_DETAIL[details[inside]]) - mean(LOG_DETAIL[details[ring]]),
        "motion": mean(drifts[inside] > _MOVING_LEVELS),
        "motion_ring": mean(drifts[ring] > _MOVING_LEVELS),
        "motion_picture": mean(picture > _MOVING_LEVELS),
        "picture_drift": float(np.log(quantile(picture.ravel(), 0.4) + 0.3)),
    }


def _habits(seen: Anomalies, tube: Tube) -> Cues:
    """How the region answers the encoder's pulse, and how often it steps, inside and outside."""
    near = slice(max(tube.start - _REACH_FRAMES, 1), min(tube.stop + _REACH_FRAMES, seen.frames))
    frames = np.arange(near.start, near.stop)
    depth = np.minimum(frames - tube.start, tube.stop - frames)
    core = tube.path[len(tube.path) // 2].core  # its rim may lie outside the edit
    steps, traces = core.of(seen.steps[near]).mean((1, 2)), core.of(seen.values[near])
    change = LOG_CHANGE[traces[:, Trace.CHANGE]].reshape(len(frames), -1)
    change, pulse = quantile(change, 0.5, 1), seen.pulse[near]
    coherence = traces[:, Trace.COHERENCE].mean((1, 2)) - seen.coherence[near]
    usable = (np.abs(depth) < _REACH_FRAMES) & ~seen.key_frames[near]
    found: dict[str, Cues] = {}
    for when, chosen in (("inside", depth > 2), ("outside", depth < -2)):
        if len(own := np.flatnonzero(chosen & usable)) < 5:
            continue
        order = own[np.argsort(-pulse[own], kind="stable")]
        pulses = order[: len(order) // 16 + 1]
        found[when] = {
            "pulse_answer": mean((change - pulse)[pulses]),
            "pulse_height": mean(pulse[pulses]) - pulse[order[len(order) // 2]],
            "pulse_match": correlation(change[own], pulse[own]),
            "noise": mean((change - pulse)[own]),
            "noise_peak": change[own].max(),
            "coherence": mean(coherence[own]) / 255,
            "other_step": steps[own].max(),
            "other_steps": np.count_nonzero(steps[own] > STEP_PRICE) / len(own),
        }
    cues = {f"{when}_{name}": value for when, own in found.items() for name, value in own.items()}
    if len(found) == 2:
        cues |= {
            f"{name}_shift": value - found["outside"][name]
            for name, value in found["inside"].items()
        }
    return cues
