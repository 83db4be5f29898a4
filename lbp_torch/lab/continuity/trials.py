"""Compare one recording's `continuity` findings with the truth, and sum such trials up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from lbp_torch.core.results import Finding, MissingFrames, Verdict
from lbp_torch.lab.continuity.edits import Truth
from lbp_torch.lab.metrics import false_alarms, grouped, wilson_interval

_NEAR_FRAMES, _BEAT_FRAMES = 8, 75  # without action, only a beat can place a cut


@dataclass(frozen=True, kw_only=True)
class Outcome:
    truth: Truth
    found: bool = False
    right_event: bool = False
    frames_off: int | None = None
    """The larger error of the best finding's start and end."""
    missing_frames: MissingFrames | None = None
    cues: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Trial:
    clip: str
    scene: str
    condition: str
    """What was simulated besides any edit, or ``plain``."""
    verdict: Verdict
    findings: int
    seconds: float
    key_frame_interval: int | None
    outcomes: list[Outcome]


def outcome_of(truth: Truth, findings: Sequence[Finding]) -> Outcome:
    near = _NEAR_FRAMES if truth.over_action or truth.event != "cut" else _BEAT_FRAMES

    def error(own: Finding) -> int:
        return max(abs(own.start_frame - truth.start_frame), abs(own.end_frame - truth.end_frame))

    first, last = truth.start_frame - near, truth.end_frame + near
    if not (
        hits := [own for own in findings if own.start_frame <= last and first <= own.end_frame]
    ):
        return Outcome(truth=truth)
    best = min(hits, key=error)
    return Outcome(
        truth=truth,
        found=True,
        right_event=best.event == truth.event,
        frames_off=error(best),
        missing_frames=best.missing_frames,
        cues=best.cues or (),
    )


def summarise(trials: Sequence[Trial]) -> dict[str, Any]:
    untouched = grouped([trial for trial in trials if not trial.outcomes], lambda t: [t.condition])
    pairs = [(trial.scene, outcome) for trial in trials for outcome in trial.outcomes]
    return {
        "untouched": {
            name: false_alarms(group)
            | {"reencoded": fmean(bool(t.key_frame_interval) for t in group)}
            for name, group in untouched
        },
        "forged": {
            name: _detections(own) for name, own in grouped(pairs, lambda p: [p[1].truth.group])
        },
        "missing_frames": _lengths([o for _, o in pairs if o.found and o.truth.missing_frames]),
    }


def _detections(pairs: Sequence[tuple[str, Outcome]]) -> dict[str, Any]:
    found, scenes = [own for _, own in pairs if own.found], len({scene for scene, _ in pairs})
    cues = Counter(cue for own in found for cue in own.cues)
    return {
        "edits": len(pairs),
        "scenes": scenes,
        "found": len(found) / len(pairs),
        "found_interval": wilson_interval(len(found) / len(pairs), scenes),
        "right_event": sum(own.right_event for own in found) / len(pairs),
        "within_one_frame": sum((own.frames_off or 0) <= 1 for own in found) / len(pairs),
        "cues": {cue: count / len(pairs) for cue, count in cues.most_common()},
    }


def _lengths(cuts: Sequence[Outcome]) -> dict[str, Any] | None:
    given = [(o.missing_frames, o.truth.missing_frames or 1) for o in cuts if o.missing_frames]
    if not given:
        return None
    return {
        "cuts": len(cuts),
        "given": len(given) / len(cuts),
        "holds_truth": fmean(own.low <= truth <= own.high for own, truth in given),
        "median_width": median((own.high - own.low) / truth for own, truth in given),
    }
