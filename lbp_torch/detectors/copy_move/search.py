"""One pass over a video's cells that finds what repeats, for both `clone` and `timeline`."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import torch
from torch import Tensor

from lbp_torch.core.results import Box
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.breaks import (
    BreakFinder,
    FrameMotion,
    find_relit,
    measure_motion,
)
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES
from lbp_torch.detectors.copy_move.cells import CellSums, cell_features, kept_cells
from lbp_torch.detectors.copy_move.decision import Repeats
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.detectors.copy_move.leads import Lead, Step, strongest
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.copy_move.slow_matching import SlowMatcher
from lbp_torch.detectors.copy_move.steps import find_steps
from lbp_torch.detectors.copy_move.tracking import Tracker
from lbp_torch.detectors.copy_move.windows import Still
from lbp_torch.detectors.masks import region_cells
from lbp_torch.detectors.protocol import Scope
from lbp_torch.media.geometry import Geometry

_MAX_RUNS, _MAX_HINTS = 200, 12


@dataclass(frozen=True)
class _Frame:
    sums: Tensor
    seconds: float
    valid: bool = True
    continues: bool = False


class CopySearch:
    """Searches the frames of a file from ``start_frame`` on.

    It works in chunks of 16 frames, and inside it frames count from ``start_frame``. So neither
    the batches nor the place in the file change what is found.
    """

    def __init__(
        self,
        *,
        sensitivity: str = "normal",
        ignore: Tensor | None = None,
        region: Box | None = None,
        start_frame: int = 0,
    ) -> None:
        self._sensitivity, self._ignore, self._start_frame = sensitivity, ignore, start_frame
        self._region, self._next_frame = region, 0
        self._finished = False
        # These six start afresh when the picture's size changes.
        self._geometry: Geometry | None = None
        self._waiting: list[_Frame] = []
        self._tracker: Tracker | None = None
        self._slow: SlowMatcher | None = None
        self._kept: Tensor | None = None
        self._blocks: Tensor | slice = slice(None)  # those that count towards coverage
        self._breaks = BreakFinder()
        self._covered_frames = self._covered_area = 0.0  # the area is in whole pictures
        self._runs: list[Run] = []
        self._cycles: list[Run] = []
        self._leads: list[Lead] = []
        self._steps: list[Step] = []
        self._stills: dict[int, Still] = {}

    def add(self, cells: CellSums | None) -> None:
        """Take the next result of ``measure_cells``. Frames that are skipped count as damaged."""
        self._check_unfinished()
        if cells is None:  # too small a picture, which is a change of size too
            self._flush()
            return
        start = cells.start_frame - self._start_frame
        if start < self._next_frame:
            expected = self._start_frame + self._next_frame
            raise ValueError(f"expected frame {expected} or a later one, got {cells.start_frame}")
        self._stills |= {still.number: still for still in cells.stills}
        # The first frame needs a neighbour, and damaged frames keep their numbers.
        missing = _Frame(cells.sums[0], cells.seconds[0], valid=False)
        if cells.geometry != self._geometry:
            self._flush()
            self._geometry, self._next_frame, self._waiting = cells.geometry, start, [missing]
        while self._next_frame < start:
            self._take(missing)
        for index, seconds in enumerate(cells.seconds):
            self._take(_Frame(cells.sums[index], seconds, continues=cells.continues or index > 0))

    def finish(self, frame_count: int) -> Repeats:
        """End a scan of ``frame_count`` frames, damaged ones included. Call it once."""
        self._check_unfinished()
        self._flush()
        self._finished = True
        return Repeats(
            scope=Scope(start_frame=self._start_frame, ignore=self._ignore, region=self._region),
            sensitivity=self._sensitivity,
            frame_count=frame_count,
            runs=tuple(self._runs),
            cycles=tuple(self._cycles),
            leads=tuple(self._leads),
            steps=tuple(self._steps),
            stills=self._stills,
            covered_area=self._covered_area,
            covered_frames=self._covered_frames,
            breaks=tuple(self._breaks.finish()),
        )

    def _check_unfinished(self) -> None:
        if self._finished:
            raise RuntimeError("this search has finished")

    def _take(self, frame: _Frame) -> None:
        self._waiting.append(frame)
        self._next_frame += 1
        if len(self._waiting) == CHUNK_FRAMES + 2:
            self._keep(self._search_chunk(self._next_frame - CHUNK_FRAMES - 1).advance())

    def _flush(self) -> None:
        if len(self._waiting) > 1:
            self._waiting.append(_Frame(self._waiting[-1].sums, 0, valid=False))
            self._keep(self._search_chunk(self._next_frame - len(self._waiting) + 2).finish())
        self._geometry, self._waiting, self._tracker = None, [], None

    def _search_chunk(self, start: int) -> Tracker:
        """Take in the waiting frames, but for the neighbour at each end."""
        frames, own = self._waiting, self._waiting[1:-1]
        self._waiting = frames[-2:]
        seconds = [frame.seconds for frame in own]
        tracker = self._tracker or self._begin(start, seconds)
        history = tracker.history
        sums, valid = torch.stack([f.sums for f in frames]), torch.tensor([f.valid for f in frames])
        features = cell_features(sums, valid, history.cell_size, self._kept)
        history.append(features, seconds)
        tracker.propose(features.residual, start)
        self._gather_hints(history, valid[1:-1], start)
        self._count_coverage(history, start)
        relit = find_relit(sums[:-1], history.cell_size)
        self._find_breaks(own, features.change, relit, self._start_frame + start)
        return tracker

    def _begin(self, start: int, seconds: list[float]) -> Tracker:
        assert self._geometry is not None
        period = median([b - a for a, b in pairwise(seconds)] or [1])
        self._kept = None if self._ignore is None else kept_cells(self._ignore, self._geometry)
        self._tracker = Tracker(History(self._geometry, start, 1 / max(period, 1e-3)))
        self._slow = SlowMatcher(self._tracker.history)
        if self._region is not None:
            history = self._tracker.history
            unmoved, size = torch.zeros(1, 2, dtype=torch.int64), history.cell_size
            cells = region_cells(self._region, self._geometry, unmoved, size)
            self._blocks = history.to_blocks(cells.byte(), 0)[0].any(1).bool()
        return self._tracker

    def _gather_hints(self, history: History, valid: Tensor, start: int) -> None:
        assert self._slow is not None
        leads = [lead.renumbered(self._start_frame) for lead in self._slow.add(valid, start)]
        steps = [step.renumbered(self._start_frame) for step in find_steps(history, start)]
        self._leads = strongest(self._leads + leads, _MAX_HINTS)
        self._steps = strongest(self._steps + steps, _MAX_HINTS)

    def _count_coverage(self, history: History, start: int) -> None:
        counts = history.counts(torch.arange(start, history.end))
        # Judged over the chunk, because an encoder spends its bits on some frames only.
        frames, covered = len(counts), counts.float().mean(0) >= thresholds.MIN_BLOCK_SIGNATURES
        self._covered_area += frames * float(covered[self._blocks].float().mean().nan_to_num())
        if int(counts.sum()) >= frames * thresholds.MIN_FRAME_SIGNATURES:
            self._covered_frames += frames

    def _find_breaks(
        self, frames: list[_Frame], change: Tensor, relit: list[bool], first_number: int
    ) -> None:
        measured = zip(frames, measure_motion(change), relit, strict=True)
        for number, (frame, (motion, large_motion), is_relit) in enumerate(measured, first_number):
            self._breaks.update(
                FrameMotion(
                    number=number,
                    seconds=frame.seconds,
                    motion=motion,
                    large_motion=large_motion,
                    relit=is_relit,
                    continues=frame.continues,
                )
            )

    def _keep(self, runs: list[Run]) -> None:
        for run in runs:
            kept = self._cycles if run.is_mechanical else self._runs
            kept.append(run.renumbered(self._start_frame))
            if len(kept) > _MAX_RUNS:
                del kept[min(range(len(kept)), key=lambda index: kept[index].strength)]
