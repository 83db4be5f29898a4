"""The `clone` and `timeline` reports, both read from the result of one search."""

from lbp_torch.core.results import DetectorResult, Finding, Note, Verdict
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.decision import Repeats, Tally, score
from lbp_torch.detectors.copy_move.outlines import box_of, masks_of
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.protocol import Report

_MAX_PERIODIC_NOTES = 10


def report_clones(repeats: Repeats) -> Report:
    """Report the regions that repeat."""
    minimum = thresholds.MIN_CLONE_COVERAGE
    return _report(repeats.regions, repeats.frame_count, minimum, "a copied region", ())


def report_timeline(repeats: Repeats) -> Report:
    """Report the whole pictures that repeat, and note freezes and jumps."""
    minimum, what = thresholds.MIN_TIMELINE_COVERAGE, "repeated frames"
    return _report(repeats.whole_pictures, repeats.frame_count, minimum, what, repeats.breaks)


def _report(
    tally: Tally, frame_count: int, min_coverage: float, what: str, breaks: tuple[Note, ...]
) -> Report:
    copies, coverage = tally.copies, tally.coverage
    scores = tally.strengths.mapped(lambda strength: score(strength, frame_count))
    verdict, reason = Verdict.SUSPECT if copies else Verdict.NO_EVIDENCE, None
    if not copies and frame_count < thresholds.MIN_SCAN_FRAMES:
        verdict = Verdict.NOT_APPLICABLE
        reason = "The video is too short to hold a copy and its source."
    elif not copies and coverage < min_coverage:
        verdict = Verdict.INCONCLUSIVE
        reason = (
            f"Only {coverage:.0%} of the video has the motion or noise by which {what} "
            "could be recognised."
        )
    return Report(
        outcome=DetectorResult(
            verdict=verdict, coverage=round(coverage, 4), score=scores.peak, reason=reason
        ),
        findings=[_finding(run, frame_count) for run in copies],
        notes=[*breaks, *map(_note, _distinct(tally.periodic)[:_MAX_PERIODIC_NOTES])],
        masks=[masks_of(run, at_source=run.later_is_copy is False) for run in copies],
        scores=scores,
    )


def _finding(run: Run, frame_count: int) -> Finding:
    offset, opening, closing = run.offset, run.opening, run.closing
    later = [(opening.first, opening.seconds[0]), (closing.last, closing.seconds[1])]
    earlier = sorted(
        [
            (offset.source(opening.first), opening.source_seconds[0]),
            (offset.source(closing.last), closing.source_seconds[1]),
        ]
    )
    swapped = run.later_is_copy is False
    copy, source = (earlier, later) if swapped else (later, earlier)
    subject = "The whole picture" if run.whole_picture else "This region"
    what = f"frames {source[0][0]}-{source[1][0]}"
    if run.is_loop:
        what = f"itself every {offset.time} frames, from frame {earlier[0][0]} on"
    explanation = (
        f"{subject} repeats {what}"
        + (" from another place in the picture" if offset.moved else "")
        + (", played backwards" if offset.backwards else "")
        + (", down to the noise." if run.noise_repeats else ", in every detail of its motion.")
    )
    if not (offset.time or offset.backwards):
        explanation = (
            "This region shows another place in the picture, in its fine detail. That place is "
            "still, so which frames it was taken from cannot be told; the same ones are given."
        )
    if run.later_is_copy is None:
        explanation += " Which of the two is the copy cannot be told; the later one is given."
    return Finding(
        kind="timeline" if run.whole_picture else "clone",
        score=score(run.strength, frame_count),
        start_frame=copy[0][0],
        end_frame=copy[1][0],
        start_seconds=copy[0][1],
        end_seconds=copy[1][1],
        box=box_of(run, at_source=swapped),
        source_start_frame=source[0][0],
        source_end_frame=source[1][0],
        source_start_seconds=source[0][1],
        source_box=box_of(run, at_source=not swapped),
        backwards=offset.backwards,
        copy_known=run.later_is_copy is not None,
        explanation=explanation,
    )


def _distinct(runs: tuple[Run, ...]) -> list[Run]:
    return [run for i, run in enumerate(runs) if not any(other.covers(run) for other in runs[:i])]


def _note(run: Run) -> Note:
    x, y, width, height = box_of(run, at_source=False)
    return Note(
        kind="periodic",
        start_frame=run.opening.first,
        end_frame=run.closing.last,
        start_seconds=run.opening.seconds[0],
        end_seconds=run.closing.seconds[1],
        text=(
            f"Motion in the {width}x{height} region at {x},{y} repeats with no clear sign of "
            "editing, as that of a fan, a lamp or a sweeping camera does."
        ),
    )
