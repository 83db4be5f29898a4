"""Fills that show within one window: the networks' regions, followed through a file."""

import math
from collections import Counter
from dataclasses import dataclass, replace

from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.results import MIN_VIDEO_FRAMES, Finding
from lbp_torch.detectors.budget import CLIP_FRAMES
from lbp_torch.detectors.removal.calibration import threshold
from lbp_torch.detectors.removal.regions import Track, Tracker
from lbp_torch.detectors.removal.scores import WindowScores
from lbp_torch.detectors.removal.windows import WINDOW_FRAMES
from lbp_torch.detectors.tail import Tail

# In frames. A picture held for longer is a freeze, in which there is nothing to compare.
_LONGEST_LIVE_HOLD = 30
_EXPLANATION = (
    "The texture and noise in this region change from frame to frame unlike those around it, in "
    "the way of a pasted or synthesised fill."
)


@dataclass(frozen=True, kw_only=True)
class Fills:
    found: list[tuple[Finding, Track]]
    weak: list[Finding]
    """They would be findings in a single window."""
    scores: ScoreTrack
    frames: Counter[str]
    """Frames' worth of picture, by what became of it."""


class FillMerger:
    def __init__(self, tail: Tail, sensitivity: str, start_frame: int) -> None:
        self._tail, self._sensitivity = tail, sensitivity
        self._weakest = threshold(tail, 1, sensitivity)
        self._tracker = Tracker(self._weakest, start_frame)
        self._next_frame = start_frame
        self._windows = 0.0
        self._frames = Counter[str]()

    def add(self, window: WindowScores) -> None:
        own = window.spans
        if window.continues and own[0].first_frame != self._next_frame:
            # The window before was not scored, or its shot began too near a segment's end.
            if len(own) < MIN_VIDEO_FRAMES:
                return
            window = replace(window, continues=False)
        self._next_frame = own[-1].last_frame + 1
        self._tracker.update(window)
        self._windows += len(own) / WINDOW_FRAMES if window.continues else 1
        held = [span.last_frame - span.first_frame + 1 for span in own]
        live = sum(min(frames, _LONGEST_LIVE_HOLD) for frames in held)
        judged = max(0, 1 - sum(window.lacking.values()))
        shares = window.lacking | {"judged": judged}
        self._frames.update({cause: live * share for cause, share in shares.items()})
        self._frames["flat"] += sum(held) - live

    def finish(self, *, is_clip: bool) -> Fills:
        windows = min(self._windows, CLIP_FRAMES / WINDOW_FRAMES) if is_clip else math.inf
        least, normal = (threshold(self._tail, windows, s) for s in (self._sensitivity, "normal"))
        tracks = sorted(self._tracker.finish(), key=lambda track: -track.strength)
        pairs = [(_finding(t, self._tail.score(t.strength, normal)), t) for t in tracks]
        return Fills(
            found=[(finding, track) for finding, track in pairs if track.strength > least],
            weak=[finding for finding, track in pairs if track.strength <= least],
            scores=self._tracker.strengths.mapped(lambda own: self._tail.score(own, normal)),
            frames=self._frames,
        )


def _finding(track: Track, score: float) -> Finding:
    return Finding(
        kind="removal",
        score=score,
        start_frame=track.first.first_frame,
        end_frame=track.last.last_frame,
        start_seconds=track.first.first_seconds,
        end_seconds=track.last.last_seconds,
        box=track.box,
        explanation=_EXPLANATION,
        cues=("coherence",),
        evidence=track.evidence,
    )
