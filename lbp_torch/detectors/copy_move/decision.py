"""Decide, once the whole scan is known, which runs are copies and which are periodic."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from lbp_torch.core.boxes import touches
from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.results import Note
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import NEAR_FRAMES
from lbp_torch.detectors.copy_move.leads import Lead, Step
from lbp_torch.detectors.copy_move.outlines import box_of
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.copy_move.windows import Still
from lbp_torch.detectors.protocol import Scope


@dataclass(frozen=True, kw_only=True)
class Tally:
    """What repeats, of regions or of whole pictures."""

    copies: tuple[Run, ...]
    periodic: tuple[Run, ...]
    """What only repeats as a machine does."""
    coverage: float
    """The share of blocks, or of frames, with any signatures to match."""
    strengths: ScoreTrack
    """Over time, of the copies and of runs that were too weak to be copies."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Repeats:
    """The result of a search. Frame numbers are the file's."""

    scope: Scope
    sensitivity: str
    frame_count: int
    """How many frames were scanned."""
    runs: tuple[Run, ...]
    cycles: tuple[Run, ...]
    """The runs that a machine could have made."""
    leads: tuple[Lead, ...]
    steps: tuple[Step, ...]
    stills: Mapping[int, Still]
    """By frame, where the survey kept them."""
    covered_area: float
    """In whole pictures."""
    covered_frames: float
    breaks: tuple[Note, ...]

    @property
    def min_strength(self) -> float:
        return threshold(self.frame_count, self.sensitivity)

    @cached_property
    def regions(self) -> Tally:
        return self._tally(self.covered_area, whole_picture=False)

    @cached_property
    def whole_pictures(self) -> Tally:
        return self._tally(self.covered_frames, whole_picture=True)

    @property
    def copies(self) -> tuple[Run, ...]:
        return self.regions.copies + self.whole_pictures.copies

    def _tally(self, covered: float, *, whole_picture: bool) -> Tally:
        possible, periodic = (
            [run for run in runs if run.whole_picture == whole_picture and self._is_in_region(run)]
            for runs in _classify(self.runs, self.cycles, self.min_strength)
        )
        strengths = ScoreTrack(origin=self.scope.start_frame)
        for run in possible:
            strengths.add(run.opening.first, run.closing.last, run.strength)
        return Tally(
            copies=tuple(run for run in possible if run.strength > self.min_strength),
            periodic=tuple(run for run in periodic if run.strength > self.min_strength),
            coverage=covered / max(self.frame_count, 1),
            strengths=strengths,
        )

    def _is_in_region(self, run: Run) -> bool:
        """Either end counts, since which of the two is the copy cannot always be told."""
        return any(touches(box_of(run, at_source=end), self.scope.region) for end in (False, True))


def threshold(frame_count: int, sensitivity: str) -> float:
    """The strength that a finding needs."""
    longer = math.log(max(1, frame_count / thresholds.SHORT_VIDEO_FRAMES))
    return thresholds.STRENGTH_BY_SENSITIVITY[sensitivity] + thresholds.STRENGTH_PER_E_FOLD * longer


def score(strength: float, frame_count: int) -> float:
    """From 0 to 1, with 0.5 at the threshold of normal sensitivity. It is no probability."""
    share = (strength / threshold(frame_count, "normal")) ** 3
    return round(share / (1 + share), 4)


def _classify(
    runs: Sequence[Run], cycles: Sequence[Run], min_strength: float
) -> tuple[list[Run], list[Run]]:
    """Return the runs that may be copies, however weak, and those that are periodic."""
    possible: list[Run] = []
    periodic = list(cycles)
    for run in sorted(runs, key=lambda run: run.opening.first):
        copies = (other for other in possible if other.strength > min_strength)
        stronger = (cycle for cycle in cycles if cycle.strength > run.strength)
        if any(other.covers(run) for other in (*copies, *stronger)):
            continue
        # A door or a barrier moves in the same way every time, so it repeats again and again.
        others = (other for other in (*runs, *cycles) if other is not run)
        habitual = not run.is_edit and any(other.shares_place(run) for other in others)
        (periodic if habitual or _is_one_of_many(run, runs, min_strength) else possible).append(run)
    return possible, periodic


def _is_one_of_many(run: Run, runs: Sequence[Run], min_strength: float) -> bool:
    """Whether the scene repeats its motion about as well, by chance, at many other times.

    A rigid thing on a track does. The best of those repeats will have a jolt at one end.
    """
    if not run.is_likeness:
        return False
    least = thresholds.MIN_CROWD_SHARE * run.strength
    # Only near misses count, of a thing of its size. Real copies, however many, are no crowd.
    crowd = [
        other
        for other in runs
        if least < other.strength <= min_strength
        and other.is_likeness
        and other.is_seamless
        and 1 / 2 < other.tiles.mean() / run.tiles.mean() < 2
    ]
    # A long copy may come in many runs of one offset, and a source be pasted again and again.
    offsets = {other.offset for other in crowd}
    sources = {other.offset.source(other.opening.first) // NEAR_FRAMES for other in crowd}
    return min(len(offsets), len(sources)) >= thresholds.MIN_CROWD
