"""The default removal detector: the paper's statistics and more, under a learned decision."""

from collections import defaultdict

import torch
from torch import Tensor

from lbp_torch.core.results import DetectorResult, Finding, Note, Verdict
from lbp_torch.detectors.masks import ignored_cells
from lbp_torch.detectors.protocol import Report
from lbp_torch.detectors.removal.calibration import threshold
from lbp_torch.detectors.removal.evidence import REASONS, coherence, lacking_evidence, picture_area
from lbp_torch.detectors.removal.model import RemovalModel
from lbp_torch.detectors.removal.regions import FLOOR, Track, Tracker
from lbp_torch.detectors.removal.statistics import BLOCK_SIZE, measure
from lbp_torch.detectors.removal.windows import WINDOW_FRAMES, Window, WindowCutter
from lbp_torch.media.frames import FrameBatch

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


class CalibratedDetector:
    def __init__(
        self, model: RemovalModel, *, sensitivity: str = "normal", ignore: Tensor | None = None
    ) -> None:
        self._model, self._sensitivity, self._ignore = model, sensitivity, ignore
        self._cutter = WindowCutter()
        self._weakest = threshold(model.tail, 1, sensitivity)
        self._tracker = Tracker(self._weakest)
        self._windows = 0.0
        # Frames' worth of picture, by what became of it.
        self._frames: dict[str, float] = defaultdict(float)

    def update(self, batch: FrameBatch) -> None:
        for window in self._cutter.update(batch):
            self._examine(window)

    def finish(self, frame_count: int) -> Report:
        for window in self._cutter.finish():
            self._examine(window)
        least = threshold(self._model.tail, self._windows, self._sensitivity)
        candidates = sorted(self._tracker.finish(), key=lambda track: -track.strength)
        tracks = [track for track in candidates if track.strength > least]
        weak = candidates[len(tracks) :]

        self._frames["unexamined"] = frame_count - sum(self._frames.values())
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
            for level in (least, self._weakest)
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
        tail = self._model.tail
        return tail.score(strength, threshold(tail, self._windows, "normal"))

    def _examine(self, window: Window) -> None:
        statistics = measure(window.luma)
        logits = self._model.logits(statistics)[window.overlap : len(window.luma)].cpu()
        lacking = {cause: blocks.cpu() for cause, blocks in lacking_evidence(statistics).items()}
        if self._ignore is not None:
            unmoved = logits.new_zeros(1, 2, dtype=torch.int64)
            size = BLOCK_SIZE * window.reduction
            ignored = ignored_cells(self._ignore, window.geometry, unmoved, size)[0]
            logits = logits.masked_fill(ignored, FLOOR)
            lacking = {cause: blocks & ~ignored for cause, blocks in lacking.items()}
            lacking["ignored"] = ignored
        self._tracker.update(window, logits, coherence(statistics)[window.overlap :].cpu())

        own = window.showings[window.overlap :]
        self._windows += len(own) / WINDOW_FRAMES if window.continues else 1
        held = [showing.last_frame - showing.first_frame + 1 for showing in own]
        live = sum(min(frames, _LONGEST_LIVE_HOLD) for frames in held)
        self._frames["compression"] += sum(held) - live
        area = picture_area(statistics).cpu()
        shares = {cause: float(blocks[area].float().mean()) for cause, blocks in lacking.items()}
        for cause, share in (shares | {"judged": max(0, 1 - sum(shares.values()))}).items():
            self._frames[cause] += live * share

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
