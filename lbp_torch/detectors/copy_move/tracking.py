"""Follow matches from chunk to chunk, and join them into runs."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.block_matching import match_blocks
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Candidate
from lbp_torch.detectors.copy_move.cells import TILE_CELLS
from lbp_torch.detectors.copy_move.cross_correlation import CrossCorrelator
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.detectors.copy_move.keypoints import KeypointIndex
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.copy_move.verify import MARGIN_FRAMES, Match, verify


class Tracker:
    """Finds the runs in one history. A chunk's candidates wait for the frames that follow it."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._correlator, self._keypoints = CrossCorrelator(history), KeypointIndex(history)
        self._pending: dict[int, list[Candidate]] = {}
        self._followed: list[Candidate] = []
        self._open: list[list[Match]] = []

    def propose(self, residual: Tensor, start: int) -> None:
        """Find candidates for the history's latest chunk, whose temporal residual is given."""
        self._pending[start] = match_blocks(self.history, start)
        for chunk, candidate in self._correlator.add(start):
            self._pending[chunk].append(candidate)
        self._pending[start] += self._keypoints.add(residual, start)

    def advance(self) -> list[Run]:
        """Verify the chunks whose margin has arrived, and return the runs that have ended."""
        return self._verify_up_to(self.history.end - CHUNK_FRAMES - MARGIN_FRAMES)

    def finish(self) -> list[Run]:
        for chunk, candidate in self._correlator.finish():
            self._pending[chunk].append(candidate)
        ended = self._verify_up_to(self.history.end)
        return ended + [self._run(matches) for matches in self._open]

    def _verify_up_to(self, last_start: int) -> list[Run]:
        ended = []
        for start in [start for start in self._pending if start <= last_start]:
            for match in self._verify_chunk(start, self._pending.pop(start)):
                self._join(match)
            earliest = start - MARGIN_FRAMES
            ended += [self._run(run) for run in self._open if _has_ended(run, earliest)]
            self._open = [run for run in self._open if not _has_ended(run, earliest)]
        return ended

    def _verify_chunk(self, start: int, candidates: list[Candidate]) -> list[Match]:
        matches: list[Match] = []
        # What held in the last chunk goes first, so that a loop keeps its shortest lag.
        for candidate in dict.fromkeys(self._followed + candidates):
            known = any(_explains(match, candidate, start) for match in matches)
            if not known and (match := verify(self.history, candidate, start)):
                matches.append(match)
        self._followed = [_follow(match) for match in matches if match.last > start]
        return matches

    def _join(self, match: Match) -> None:
        for run in self._open:
            if _continues(run, match):
                run.append(match)
                return
        self._open.append([match])

    def _run(self, matches: list[Match]) -> Run:
        return Run(tuple(matches), self.history.geometry)


def _continues(run: list[Match], match: Match) -> bool:
    mine, theirs = run[0].offset, match.offset
    return (
        (mine.time, mine.backwards) == (theirs.time, theirs.backwards)
        and max(abs(mine.dx - theirs.dx), abs(mine.dy - theirs.dy)) <= 1
        and not _has_ended(run, match.first)
    )


def _has_ended(run: list[Match], by_frame: int) -> bool:
    return by_frame - run[-1].last > thresholds.MAX_PAUSE_FRAMES


def _explains(match: Match, candidate: Candidate, start: int) -> bool:
    """Whether a strong match is already known for a candidate's place and time."""
    spans = match.first <= start and match.last >= start + CHUNK_FRAMES - 1
    conclusive = spans and match.strength > thresholds.CONCLUSIVE_STRENGTH
    here = match.whole_picture or bool(match.tiles[candidate.tiles].any())
    return here and (conclusive or match.offset == candidate.offset)


def _follow(match: Match) -> Candidate:
    density = functional.avg_pool2d(torch.from_numpy(match.tiles)[None].float(), 5, 1, 2)[0]
    row, column = divmod(int(density.argmax()), density.shape[1])
    return Candidate(offset=match.offset, x=column * TILE_CELLS, y=row * TILE_CELLS)
