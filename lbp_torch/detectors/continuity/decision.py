"""The `continuity` feature, and its report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.results import MIN_VIDEO_FRAMES, DetectorResult, Note, Verdict
from lbp_torch.core.settings import Settings
from lbp_torch.detectors.budget import TAIL_SECONDS, is_clip, rate_threshold
from lbp_torch.detectors.continuity.events import events
from lbp_torch.detectors.continuity.findings import finding_of
from lbp_torch.detectors.continuity.model import ContinuityModel, load_continuity_model
from lbp_torch.detectors.continuity.reels import Reel, Reels, Strip, StripSurvey
from lbp_torch.detectors.continuity.search import Break, Search
from lbp_torch.detectors.continuity.signals import MIN_HOLE_FRAMES, Viewer, measure
from lbp_torch.detectors.continuity.support import supported
from lbp_torch.detectors.masks import BoxMasks
from lbp_torch.detectors.protocol import Report, Scope, SecondLook
from lbp_torch.media.gaps import find_gaps

_MAX_LONE = 3  # holes, or slips
_MIN_HOLE_SECONDS = 0.5  # or MIN_HOLE_FRAMES
_MIN_COVERAGE = 0.15
_HABITS = {"cut": "jumps", "freeze": "stalls", "speed": "changes its pace"}


@dataclass(frozen=True)
class ContinuityFeature:
    model: ContinuityModel
    sensitivity: str = "normal"

    def survey(self, scope: Scope) -> StripSurvey:
        return StripSurvey()

    def merger(self, scope: Scope) -> "Surveyed":
        return Surveyed(self, scope, Reels())

    def blind_to(self, scene: str) -> "ContinuityFeature":
        return replace(self, model=self.model.blind_to(scene))


def continuity_feature(settings: Settings, device: torch.device) -> ContinuityFeature:
    return ContinuityFeature(load_continuity_model(settings.model), settings.sensitivity)


@dataclass(frozen=True)
class Surveyed:
    feature: ContinuityFeature
    scope: Scope
    reels: Reels
    frame_count: int = 0

    def add(self, strip: Strip) -> None:
        self.reels.add(strip)

    def finish(self, frame_count: int) -> "Surveyed":
        return replace(self, frame_count=frame_count)


def conclude(surveyed: Surveyed, look: SecondLook) -> Report:
    model, scope = surveyed.feature.model, surveyed.scope
    least, normal = (
        {
            n: rate_threshold(t, TAIL_SECONDS, own, is_clip=is_clip(scope))
            for n, t in model.tails.items()
        }
        for own in (surveyed.feature.sensitivity, "normal")
    )
    report = Report(
        outcome=DetectorResult(verdict=Verdict.NO_EVIDENCE),
        scores=ScoreTrack(origin=scope.start_frame),
    )
    judged, holes = 0, list[float]()
    for reel in surveyed.reels.reels:
        viewer = Viewer.of(reel, scope.ignore)
        if reel.frames < MIN_VIDEO_FRAMES or not viewer.blocks.any():
            continue
        search = Search(viewer=viewer, signals=measure(viewer)).run(model, least, look.alive)
        search.joins = supported(search, look)
        hidden, habits = events(search)
        report.scores.add(reel.start_frame, reel.start_frame + reel.frames - 1, 0.0)
        for found in hidden:
            name = "speed" if found.event == "speed" else "join"
            score = model.tails[name].score(found.margin + least[name], normal[name])
            finding = finding_of(found, reel, score)
            if not finding.cues:
                continue  # nothing that an examiner could check
            report.scores.add(finding.start_frame, finding.end_frame, score)
            if found.margin > 0:
                report.findings.append(finding)
                report.masks.append(
                    BoxMasks(
                        frames=[finding.start_frame, finding.end_frame],
                        boxes=[[finding.box]] * 2,
                        width=reel.geometry.width,
                        height=reel.geometry.height,
                    )
                )
        report.notes.extend([*_habit_notes(reel, habits), *_rhythm_notes(reel, search)])
        judged += search.judged
        holes += _holes(search.signals["seconds"])
    coverage = judged / surveyed.frame_count
    verdict, reason = Verdict.SUSPECT, None
    if not report.findings:
        reason = _why_inconclusive(holes, coverage)
        verdict = Verdict.INCONCLUSIVE if reason else Verdict.NO_EVIDENCE
    outcome = DetectorResult(
        verdict=verdict, coverage=round(coverage, 4), score=report.scores.peak, reason=reason
    )
    # A hardware decoder's concealment of damage is a freeze.
    return replace(report, outcome=outcome)


def _holes(seconds: np.ndarray) -> list[float]:
    """The seconds that are missing, wherever they are enough to hide something."""
    least = min(_MIN_HOLE_SECONDS, MIN_HOLE_FRAMES * float(np.median(np.diff(seconds))))
    return [missing for missing in find_gaps(seconds).values() if missing >= least]


def _why_inconclusive(holes: list[float], coverage: float) -> str | None:
    if 0 < len(holes) <= _MAX_LONE:
        return f"The timestamps show that {sum(holes):.1f} s of the recording is missing."
    if coverage < _MIN_COVERAGE:
        return (
            f"Only {coverage:.0%} of the video has the motion, the clock or the key-frame rhythm "
            "by which a cut could be seen."
        )
    return None


def _note(reel: Reel, kind: str, first: int, last: int, text: str) -> Note:
    return Note(
        kind=kind,
        start_frame=reel.start_frame + first,
        end_frame=reel.start_frame + last,
        start_seconds=reel.seconds(first),
        end_seconds=reel.seconds(last),
        text=text,
    )


def _habit_notes(reel: Reel, habits: list[Break]) -> Iterator[Note]:
    for event, words in _HABITS.items():
        if own := sorted(found.start for found in habits if found.event == event):
            text = (
                f"The picture {words} at least {len(own)} times, as with a triggered recorder, a "
                "relay or a film. An edit that is like these cannot be told from them."
            )
            yield _note(reel, "habit", own[0], own[-1], text)


def _rhythm_notes(reel: Reel, search: Search) -> Iterator[Note]:
    for interval in sorted({own.interval for own in search.rhythms}):
        rhythms = [own for own in search.rhythms if own.interval == interval]
        slips = [str(reel.start_frame + slip) for own in rhythms for slip in own.slips]
        text = (
            f"The picture pulses every {interval} frames, as it does if it was encoded before with "
            "key frames that far apart. Exports, relays and edits all encode again."
        )
        if 0 < len(slips) <= _MAX_LONE:
            text += (
                f" The pulse loses its beat near frame {' and '.join(slips)}, as it does at a cut, "
                "and where a recorder or a relay loses frames."
            )
        note = _note(reel, "reencoded", rhythms[0].frames[0], rhythms[-1].frames[-1], text)
        yield replace(note, key_frame_interval=interval)
