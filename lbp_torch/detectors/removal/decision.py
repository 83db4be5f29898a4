"""One report from the three parts of the default removal detector."""

from collections import Counter
from dataclasses import replace

from lbp_torch.core.boxes import area, intersection, iou, touches
from lbp_torch.core.results import DetectorResult, Finding, MaskSource, Note, Verdict
from lbp_torch.detectors.budget import TAIL_SECONDS, rate_threshold
from lbp_torch.detectors.protocol import Report, SecondLook
from lbp_torch.detectors.removal.calibrated import Surveyed
from lbp_torch.detectors.removal.cover_ups.findings import finding_of, mask_of
from lbp_torch.detectors.removal.cover_ups.search import Event, Search
from lbp_torch.detectors.removal.inpainting.conclusion import inpainted
from lbp_torch.detectors.removal.inpainting.moments import Lead

_MIN_COVERAGE = 0.4
_CLOSE_COVERAGE = 0.01  # far more than a GPU's rounding should move it
_NOTES_LISTED = 10  # of each kind
_REASONS = {
    "flat": "much of it is frozen, or too dim or plain, with no noise that an edit could disturb",
    "camera": "the camera moves, and the encoder has removed the noise that a paste would disturb",
    "motion": "much of it moves too fast or too unevenly for frames to be compared",
    "ignored": "the ignore mask covers much of it",
    "unexamined": "much of it is damaged, too small, or in shots with too few distinct frames",
}

Found = tuple[Finding, list[MaskSource]]


def decide(surveyed: Surveyed, look: SecondLook) -> Report:
    model, fills, scope = surveyed.feature.cover_ups, surveyed.fills, surveyed.scope
    least, normal, weakest = (
        rate_threshold(model.tail, TAIL_SECONDS, sensitivity, is_clip=surveyed.is_clip)
        for sensitivity in (surveyed.feature.sensitivity, "normal", "high")
    )
    search = Search(model=model, scope=scope, look=look, threshold=least)
    scores, events = replace(fills.scores, peaks=list(fills.scores.peaks)), list[Event]()
    leads = [Lead(own.score, (own.start_frame + own.end_frame) // 2) for own in fills.weak]
    for shot in surveyed.shots:
        scores.add(shot.start_frame, shot.start_frame + shot.frames - 1, 0.0)
        for event in search.events(shot):
            if not touches(event.box, scope.region):
                continue
            first, last = (
                shot.start_frame + end for end in (event.tube.start, event.tube.stop - 1)
            )
            scores.add(first, last, score := model.tail.score(event.strength, normal))
            leads.append(Lead(score, (first + last) // 2))
            if event.strength > weakest:
                events.append(event)

    leads += map(Lead._make, search.unread)

    found: list[Found] = [(finding, list(track.masks)) for finding, track in fills.found]
    weak = list(fills.weak)
    for event in _distinct(events):
        finding = finding_of(event, model.tail.score(event.strength, normal))
        if event.strength > least:
            found = _joined(found, (finding, [mask_of(event, scope)]), len(event.tube.path) > 1)
        else:
            weak.append(finding)
    feature = surveyed.feature
    third = inpainted(
        feature.inpainting,
        feature.sensitivity,
        scope,
        look,
        surveyed.shots,
        surveyed.pictures,
        leads,
        scores,
    )
    for finding, masks in third.found:
        found = _with_inpainting(found, (finding, [masks]))
    weak += third.weak
    weak = [one for one in weak if not any(_overlap(one, finding) for finding, _ in found)]

    weak.sort(key=lambda finding: -finding.score)

    coverage, cause = _coverage(search.frames, fills.frames, surveyed.frame_count)
    verdict, reason = Verdict.SUSPECT if found else Verdict.NO_EVIDENCE, None
    if not found and coverage < _MIN_COVERAGE:
        verdict = Verdict.INCONCLUSIVE
        reason = f"Only {coverage:.0%} of the video could be judged: {_REASONS[cause]}."
    return Report(
        outcome=DetectorResult(
            verdict=verdict, coverage=round(coverage, 4), score=scores.peak, reason=reason
        ),
        findings=[finding for finding, _ in found],
        notes=[*map(_note, weak[:_NOTES_LISTED]), *search.notes[:_NOTES_LISTED]],
        masks=[masks for _, own in found for masks in own],
        scores=scores,
        needs_cpu=not found and abs(coverage - _MIN_COVERAGE) < _CLOSE_COVERAGE,
    )


def _distinct(events: list[Event]) -> list[Event]:
    """Chapters overlap, and a long edit is met at both ends. The strongest reading stands."""
    kept: list[Event] = []
    for event in sorted(events, key=lambda event: -event.strength):
        if not any(event.shot is other.shot and event.tube.rivals(other.tube) for other in kept):
            kept.append(event)
    return kept


def _joined(found: list[Found], cover_up: Found, moves: bool) -> list[Found]:
    """Where both parts see one edit, a fixed cover-up has the exact extent and a fill the shape."""
    finding = cover_up[0]
    same = [
        own for own in found if "history" not in (own[0].cues or ()) and _overlap(own[0], finding)
    ]
    if not same:
        return [*found, cover_up]
    others, fill = [own for own in found if not any(own is one for one in same)], same[0][0]
    extent = cover_up
    # Without a step at each end to go by, a cover-up's outline is loose.
    loose = moves or not {"onset", "offset"} <= set(finding.cues or ())
    if loose or iou(fill.box, finding.box) < 0.6 or _frames(fill) > 1.5 * _frames(finding):
        extent, others = same[0], others + same[1:]
    both = replace(
        extent[0],
        score=max(finding.score, fill.score),
        explanation=f"{finding.explanation} {fill.explanation}",
        cues=(*(finding.cues or ()), *(fill.cues or ())),
        fill=finding.fill,
        evidence=finding.evidence,
    )
    return [*others, (both, extent[1])]


def _with_inpainting(found: list[Found], new: Found) -> list[Found]:
    """What another part has found keeps its extent, and gains the cue."""
    finding, cue = new[0], (new[0].cues or ())[0]
    for index, (own, masks) in enumerate(found):
        if (cues := own.cues or ()) != (cue,) and _overlap(own, finding):
            if cue in cues:
                return found
            both = replace(
                own,
                score=max(own.score, finding.score),
                explanation=f"{own.explanation} {finding.explanation}",
                cues=(*cues, cue),
            )
            return [*found[:index], (both, masks), *found[index + 1 :]]
    return [*found, new]


def _frames(finding: Finding) -> int:
    return finding.end_frame - finding.start_frame + 1


def _overlap(first: Finding, second: Finding) -> bool:
    together = first.start_frame <= second.end_frame and second.start_frame <= first.end_frame
    smaller = min(area(first.box), area(second.box))
    return together and area(intersection(first.box, second.box)) >= 0.3 * smaller


def _coverage(history: Counter[str], windows: Counter[str], frame_count: int) -> tuple[float, str]:
    """Return the share that either part could judge, and the main cause for the rest."""
    # The windows stand in for the history where the camera moves.
    standing_in = min(windows["judged"], history["camera"])
    judged = max(history["judged"] + standing_in, windows["judged"])
    lacking = {cause: history[cause] for cause in _REASONS} | {
        "camera": history["camera"] - standing_in - windows["motion"],
        "motion": windows["motion"],
        "unexamined": frame_count - history.total(),
    }
    return min(float(judged) / frame_count, 1), max(lacking, key=lambda cause: lacking[cause])


def _note(weak: Finding) -> Note:
    x, y, width, height = weak.box
    return Note(
        kind="weak_region",
        start_frame=weak.start_frame,
        end_frame=weak.end_frame,
        start_seconds=weak.start_seconds,
        end_seconds=weak.end_seconds,
        text=(
            f"The {width}x{height} region at {x},{y}, from {weak.start_seconds:.1f} s, looks "
            "somewhat edited, but untouched footage often gives as much."
        ),
    )
