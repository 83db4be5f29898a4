"""The `clone` and `timeline` detectors: two reports from one search."""

from lbp_torch.core.results import DetectorResult, Finding, Note, Verdict
from lbp_torch.detectors.copy_move.runs import Run, score
from lbp_torch.detectors.copy_move.search import RepeatSearch
from lbp_torch.detectors.protocol import Report
from lbp_torch.media.frames import FrameBatch

_LEAST_FRAMES = 30
_LEAST_COVERAGE = {True: 0.25, False: 0.02}
_PERIODIC_NOTES = 10


class RepeatDetector:
    """Reports whole pictures that repeat (`timeline`), or regions (`clone`)."""

    def __init__(self, search: RepeatSearch, *, whole_pictures: bool) -> None:
        self._search, self._whole = search, whole_pictures

    def update(self, batch: FrameBatch) -> None:
        self._search.update(batch)

    def finish(self, frame_count: int) -> Report:
        search = self._search
        copies, periodic = (
            [run for run in runs if run.whole_picture == self._whole]
            for runs in search.finish(frame_count)
        )
        scores = search.strengths[self._whole].mapped(lambda value: score(value, frame_count))
        coverage = (search.live_frames if self._whole else search.live_area) / frame_count
        verdict, reason = Verdict.SUSPECT if copies else Verdict.NO_EVIDENCE, None
        if not copies and frame_count < _LEAST_FRAMES:
            verdict = Verdict.NOT_APPLICABLE
            reason = "The video is too short to hold a copy and its source."
        elif not copies and coverage < _LEAST_COVERAGE[self._whole]:
            verdict = Verdict.INCONCLUSIVE
            what = "repeated frames" if self._whole else "a copied region"
            reason = (
                f"Only {coverage:.0%} of the video has the motion or noise by which {what} "
                "could be recognised."
            )
        notes = search.breaks.finish() if self._whole else []
        return Report(
            outcome=DetectorResult(
                verdict=verdict, coverage=round(coverage, 4), score=scores.peak, reason=reason
            ),
            findings=[_finding(run, frame_count) for run in copies],
            notes=notes + [_note(run) for run in _distinct(periodic)[:_PERIODIC_NOTES]],
            masks=[run.masks(at_source=run.later_is_copy is False) for run in copies],
            scores=scores,
            needs_cpu=bool(copies),  # a hardware decoder's concealment of damage is a copy
        )


def _finding(run: Run, frame_count: int) -> Finding:
    link, opening, closing = run.link, run.opening, run.closing
    later = [(opening.first, opening.seconds[0]), (closing.last, closing.seconds[1])]
    earlier = sorted(
        [
            (link.source(opening.first), opening.source_seconds[0]),
            (link.source(closing.last), closing.source_seconds[1]),
        ]
    )
    swapped = run.later_is_copy is False
    copy, source = (earlier, later) if swapped else (later, earlier)
    subject = "The whole picture" if run.whole_picture else "This region"
    what = f"frames {source[0][0]}-{source[1][0]}"
    if run.is_loop:
        what = f"itself every {link.offset} frames, from frame {earlier[0][0]} on"
    explanation = (
        f"{subject} repeats {what}"
        + (" from another place in the picture" if link.moved else "")
        + (", played backwards" if link.backwards else "")
        + (", down to the noise." if run.noise_repeats else ", in every detail of its motion.")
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
        box=run.box(at_source=swapped),
        source_start_frame=source[0][0],
        source_end_frame=source[1][0],
        source_start_seconds=source[0][1],
        source_box=run.box(at_source=not swapped),
        backwards=link.backwards,
        copy_known=run.later_is_copy is not None,
        explanation=explanation,
    )


def _distinct(runs: list[Run]) -> list[Run]:
    return [run for i, run in enumerate(runs) if not any(other.covers(run) for other in runs[:i])]


def _note(run: Run) -> Note:
    x, y, width, height = run.box(at_source=False)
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
