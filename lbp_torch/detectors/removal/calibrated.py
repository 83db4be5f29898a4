"""The default removal detector: the paper's statistics and more, under a learned decision."""

from collections import defaultdict
from dataclasses import dataclass, replace

from lbp_torch.core.results import MIN_VIDEO_FRAMES, DetectorResult, Finding, Note, Verdict
from lbp_torch.detectors.protocol import Report, Scope
from lbp_torch.detectors.removal.calibration import threshold
from lbp_torch.detectors.removal.evidence import REASONS
from lbp_torch.detectors.removal.model import RemovalModel
from lbp_torch.detectors.removal.regions import Track, Tracker
from lbp_torch.detectors.removal.scores import ScoreSurvey, WindowScores
from lbp_torch.detectors.removal.windows import WINDOW_FRAMES
from lbp_torch.detectors.tail import Tail

_MIN_COVERAGE = 0.4
_CLOSE_COVERAGE, _CLOSE_STRENGTH = 0.01, 0.1  # far more than a GPU's rounding should move them
_WEAK_REGIONS_LISTED = 10
# In frames. A picture held for longer is a freeze, in which there is nothing to compare.
_LONGEST_LIVE_HOLD = 30
_EXPLANATION = (
    "The texture and noise in this region change from frame to frame unlike those around it, in "
    "the way of a pasted or synthesised fill. Screens, reflections, water, overlays and blur added "
    "for privacy can look the same."
)


@dataclass(frozen=True)
class CalibratedFeature:
    model: RemovalModel
    sensitivity: str = "normal"

    def survey(self, scope: Scope) -> ScoreSurvey:
        return ScoreSurvey(self.model, scope)

    def merger(self, scope: Scope) -> "ScoreMerger":
        return ScoreMerger(self.model.tail, self.sensitivity, scope.start_frame)


class ScoreMerger:
    def __init__(self, tail: Tail, sensitivity: str, start_frame: int) -> None:
        self._tail, self._sensitivity = tail, sensitivity
        self._weakest = threshold(tail, 1, sensitivity)
        self._tracker = Tracker(self._weakest, start_frame)
        self._windows = 0.0
        self._next_frame = start_frame
        # Frames' worth of picture, by what became of it.
        self._frames: dict[str, float] = defaultdict(float)

    def add(self, window: WindowScores) -> None:
        own = window.spans
        if window.continues and own[0].first_frame != self._next_frame:
            # The shot began too near the end of the segment before to have a window there.
            if len(own) < MIN_VIDEO_FRAMES:
                return
            window = replace(window, continues=False)
        self._next_frame = own[-1].last_frame + 1
        self._tracker.update(window)
        self._windows += len(own) / WINDOW_FRAMES if window.continues else 1
        held = [span.last_frame - span.first_frame + 1 for span in own]
        live = sum(min(frames, _LONGEST_LIVE_HOLD) for frames in held)
        self._frames["compression"] += sum(held) - live
        judged = max(0, 1 - sum(window.lacking.values()))
        for cause, share in (window.lacking | {"judged": judged}).items():
            self._frames[cause] += live * share

    def finish(self, frame_count: int) -> Report:
        min_strength = threshold(self._tail, self._windows, self._sensitivity)
        candidates = sorted(self._tracker.finish(), key=lambda track: -track.strength)
        tracks = [track for track in candidates if track.strength > min_strength]
        weak = candidates[len(tracks) :]

        self._frames["unexamined"] += frame_count - sum(self._frames.values())
        coverage = self._frames["judged"] / frame_count
        verdict, reason = Verdict.SUSPECT if tracks else Verdict.NO_EVIDENCE, None
        if not tracks and coverage < _MIN_COVERAGE:
            cause = max(REASONS, key=lambda cause: self._frames[cause])
            verdict = Verdict.INCONCLUSIVE
            reason = f"Only {coverage:.0%} of the video could be judged: {REASONS[cause]}."
        elif not tracks and weak:
            # In a long file, chance and a real removal can look alike. That clears nothing.
            verdict = Verdict.INCONCLUSIVE
            reason = (
                f"{len(weak)} region(s) would be suspect in a two-second clip, but chance gives "
                "as much in a video of this length. The notes list the strongest."
            )
        close_call = abs(coverage - _MIN_COVERAGE) < _CLOSE_COVERAGE or any(
            abs(self._tracker.strengths.peak - level) < _CLOSE_STRENGTH
            for level in (min_strength, self._weakest)
        )
        scores = self._tracker.strengths.mapped(self._score)
        outcome = DetectorResult(
            verdict=verdict,
            coverage=round(coverage, 4),
            score=scores.peak,
            reason=reason,
        )
        return Report(
            outcome=outcome,
            findings=[self._finding(track) for track in tracks],
            notes=[_note(track) for track in weak[:_WEAK_REGIONS_LISTED]],
            masks=[masks for track in tracks for masks in track.masks],
            scores=scores,
            needs_cpu=close_call or verdict == Verdict.SUSPECT,
        )

    def _score(self, strength: float) -> float:
        return self._tail.score(strength, threshold(self._tail, self._windows, "normal"))

    def _finding(self, track: Track) -> Finding:
        return Finding(
            kind="removal",
            score=self._score(track.strength),
            start_frame=track.first.first_frame,
            end_frame=track.last.last_frame,
            start_seconds=track.first.first_seconds,
            end_seconds=track.last.last_seconds,
            box=track.box,
            explanation=_EXPLANATION,
            evidence=track.evidence,
        )


def _note(track: Track) -> Note:
    x, y, width, height = track.box
    return Note(
        kind="weak_region",
        start_frame=track.first.first_frame,
        end_frame=track.last.last_frame,
        start_seconds=track.first.first_seconds,
        end_seconds=track.last.last_seconds,
        text=(
            f"The {width}x{height} region at {x},{y}, from {track.first.first_seconds:.1f} s, "
            "looks somewhat like a fill, but no more than chance gives in a video of this length."
        ),
    )
