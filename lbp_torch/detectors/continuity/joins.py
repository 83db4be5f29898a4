"""Frames that may follow a join, and each cue's say. A cue that is absent cannot be measured."""

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.continuity.chapters import Chapter, strongest
from lbp_torch.detectors.continuity.jumps import jump_cues
from lbp_torch.detectors.continuity.pacemakers import key_frame_interval
from lbp_torch.detectors.continuity.signals import NEAR_FRAMES
from lbp_torch.detectors.forest import Cues

EDGE_FRAMES = 5
"""A camera takes this long to settle, and a join needs frames on both sides."""
MIN_SLIP = 0.25
_FRAMES_PER_CANDIDATE = 250
_HABIT_FRAMES = 400
_MAX_STALL_FRAMES = 10
_FILM_SHOTS = 4


def candidates(chapter: Chapter) -> list[int]:
    signals, logs = chapter.signals, chapter.logs
    count, motion = len(signals) // _FRAMES_PER_CANDIDATE + 2, _around(logs["motion"])
    pulse = (signals["pulse"] - _around(signals["pulse"])).clip(min=0) * ~signals["key_frame"]
    jump = logs["spike"] + logs["fine_spike"]
    frames = [
        *strongest(jump, count, 2),
        *strongest(logs["spike"] - np.maximum(motion - 3, -7), count, 2),
        *strongest(logs["fine_spike"] - _around(logs["fine_spike"]), count, 2),
        *strongest(logs["motion"] - motion, count, 2),
        *strongest(
            np.where(signals["new_shot"] | signals["new_parameters"], jump, -99), count, 0, -99
        ),
    ]
    for beat in chapter.beats.values():
        reach = round(0.8 * beat.period)
        for peak in strongest(beat.slip, count // 2, 3 * reach, MIN_SLIP):
            near = range(max(peak - reach, 0), min(peak + reach + 1, len(signals)))
            odd = np.array([beat.off_beat(frame) for frame in near])
            shows = odd + pulse[near] + 0.15 * jump[near] + 2 * beat.slip[near]
            frames += [near[offset] for offset in strongest(shows, 2, 3)]
        if beat is chapter.beats.get("clock"):
            frames += strongest(beat.pulses - np.maximum(beat.foretold, 0.5), count // 2, 3, 0.3)
    inside = range(EDGE_FRAMES, len(signals) - EDGE_FRAMES + 1)
    own = {frame for frame in frames if frame in chapter.own and frame in inside}
    is_film = signals["new_shot"].sum() >= _FILM_SHOTS
    told = signals["declared"] | (signals["new_shot"] & is_film)
    return sorted(frame for frame in own if not told[frame])


def join_cues(chapter: Chapter, frame: int) -> Cues:
    cues = jump_cues(chapter, frame) | _series(chapter, frame) | _container(chapter, frame)
    for name in chapter.beats:
        cues |= {f"{name}_{cue}": value for cue, value in _beat(chapter, name, frame).items()}
    # After a stall a stream catches up, and no time is missing.
    cues["lag_over_stall"] = cues["lag"] - np.log1p(cues["stall"])
    if chapter.rhythm:
        cues["rhythm_significance"] = chapter.rhythm.significance
    return {name: float(value) for name, value in cues.items()}


def _around(values: np.ndarray) -> np.ndarray:
    beside = np.arange(-NEAR_FRAMES, NEAR_FRAMES + 1) != 0
    return np.asarray(ndimage.maximum_filter(values, footprint=beside, mode="mirror"))


def _series(chapter: Chapter, frame: int) -> Cues:
    """The frame against its neighbours, and against the file's other jumps: its habit."""
    signals, first = chapter.signals, max(frame - _HABIT_FRAMES, 0)
    cues: Cues = {"new_shot": signals["new_shot"][frame]}
    series = chapter.logs | {"pulse": signals["pulse"]}
    for name, values in series.items():
        own = values[frame]
        before, after = values[max(frame - 16, 1) : frame][::-1], values[frame + 1 : frame + 17]
        cues[name] = own
        for reach in (1, 4, 16):
            cues[f"{name}_over_{reach}"] = own - max(before[:reach].max(), after[:reach].max())
        if name in ("motion", "travel"):
            sides = sorted(side[:NEAR_FRAMES].max() for side in (before, after))
            cues[f"{name}_calmer_side"], cues[f"{name}_busier_side"] = sides
        else:
            others = values[first : frame + _HABIT_FRAMES].copy()
            others[max(frame - first - 2, 0) : frame - first + 3] = others.min()
            rivals = others[strongest(others, 5, 3)]
            cues |= {
                f"{name}_over_rival_{n}": own - rivals[n] for n in (0, 2, 4) if n < len(rivals)
            }
    recent = signals["motion"][max(frame - _MAX_STALL_FRAMES, 0) : frame][::-1]
    moving = np.flatnonzero(recent > 0.02 * signals["motion"][frame] + 0.002)
    cues["stall"] = moving[0] if len(moving) else 0  # a longer one is a freeze, or a scene at rest
    return cues


def _beat(chapter: Chapter, name: str, frame: int) -> Cues:
    beat = chapter.beats[name]
    if not beat.clarity[frame]:
        return {"off_beat": beat.off_beat(frame)}
    lost, reach = beat.missing(frame), round(3 * beat.period)
    away = np.abs(np.arange(len(beat.slip)) - frame) > reach
    elsewhere = beat.slip[away & (beat.clarity > 0)]
    near = beat.slip[max(frame - reach, 0) : frame + reach]
    cues = {
        "clarity": beat.clarity[frame],
        "slip": beat.slip[frame],
        "slip_share": beat.slip[frame] / beat.clarity[frame],
        "slip_over_peak": beat.slip[frame] - near.max(),
        "shift": min(lost, beat.period - lost, 8),
        "off_beat": beat.off_beat(frame),
    }
    if len(elsewhere):
        cues["slip_over_others"] = beat.slip[frame] - np.quantile(elsewhere, 0.95)
    return cues


def _container(chapter: Chapter, frame: int) -> Cues:
    keys, cues = chapter.signals["key_frame"], dict[str, float]()
    cues["key_frame"] = keys[frame]
    if keys[frame] and (interval := key_frame_interval(keys)) and keys[:frame].any():
        cues["short_group"] = frame - np.flatnonzero(keys[:frame])[-1] < interval
    return cues
