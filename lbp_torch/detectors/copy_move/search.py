"""One pass over a video that finds what repeats, for both `clone` and `timeline`."""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.detectors.copy_move import breaks
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Guess, guess_in_place
from lbp_torch.detectors.copy_move.history import TILE_CELLS, History, cell_size_for, measure_cells
from lbp_torch.detectors.copy_move.landmarks import LandmarkIndex
from lbp_torch.detectors.copy_move.runs import Run, threshold
from lbp_torch.detectors.copy_move.shifts import ShiftSearch
from lbp_torch.detectors.copy_move.verify import MARGIN_FRAMES, Match, verify
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry
from lbp_torch.ops.marks import SURROUND

_LEAST_SIDE = 32
_LEAST_STRENGTH = 5.0  # weaker matches neither rank a file nor extend a run
_LIVE_MARKS_PER_BLOCK, _LIVE_MARKS_PER_FRAME = 6, 50
_MOST_RUNS = 200


@dataclass(frozen=True)
class _Frame:
    sums: Tensor
    seconds: float
    exists: bool = True
    continues: bool = False


class RepeatSearch:
    """Works in chunks of 16 frames, counted from the start, so that batches change nothing."""

    def __init__(self, *, sensitivity: str = "normal", ignore: Tensor | None = None) -> None:
        self.breaks = breaks.BreakFinder()
        self.live_frames = self.live_area = 0.0
        """Frames with any marks to match, and frames' worth of blocks with them."""
        self._sensitivity, self._ignore = sensitivity, ignore
        self._next_frame = 0
        self._geometry: Geometry | None = None
        self._waiting: list[_Frame] = []
        self._stores: tuple[History, LandmarkIndex, ShiftSearch] | None = None
        self._kept: Tensor | None = None
        self._guesses: deque[tuple[int, list[Guess]]] = deque()
        self._held: list[Guess] = []
        self._open: list[Run] = []
        self._runs: list[Run] = []
        self._cycles: list[Run] = []
        self.strengths = {True: ScoreTrack(), False: ScoreTrack()}
        """Over time, for whole pictures and for regions."""

    def update(self, batch: FrameBatch) -> None:
        if batch.start_frame < self._next_frame:
            return  # the other detector has already passed this batch on
        if batch.geometry != self._geometry:
            self._flush()
            self._geometry, self._next_frame = batch.geometry, batch.start_frame
        if min(batch.luma.shape[1:]) < _LEAST_SIDE * cell_size_for(batch.geometry) // 2:
            return
        # The search is many small, dependent steps, each of which would wait for a GPU.
        sums = ops.cell_sums(batch.luma, cell_size=cell_size_for(batch.geometry)).cpu()
        # The first frame needs a neighbour, and damaged frames keep their numbers.
        missing = _Frame(sums[0], batch.seconds[0], exists=False)
        self._waiting = self._waiting or [missing]
        while self._next_frame < batch.start_frame:
            self._take(missing)
        for index, seconds in enumerate(batch.seconds):
            self._take(_Frame(sums[index], seconds, continues=batch.continues or index > 0))

    def finish(self, frame_count: int) -> tuple[list[Run], list[Run]]:
        """Return the copies, and what only repeats as a machine does."""
        self._flush()
        least = threshold(frame_count, self._sensitivity)
        copies: list[Run] = []
        periodic = list(self._cycles)
        for run in sorted(self._runs, key=lambda run: run.opening.first):
            stronger = (cycle for cycle in self._cycles if cycle.strength > run.strength)
            if any(other.covers(run) for other in (*copies, *stronger)):
                continue
            # A door or a barrier moves in the same way every time, so it repeats again and again.
            others = (other for other in self._runs + self._cycles if other is not run)
            if not run.is_edit and any(other.shares_place(run) for other in others):
                periodic.append(run)
                continue
            strengths = self.strengths[run.whole_picture]
            strengths.add(run.opening.first, run.closing.last, run.strength)
            if run.strength > least:
                copies.append(run)
        return copies, [run for run in periodic if run.strength > least]

    def _take(self, frame: _Frame) -> None:
        self._waiting.append(frame)
        self._next_frame += 1
        if len(self._waiting) == CHUNK_FRAMES + 2:
            self._record(self._next_frame - CHUNK_FRAMES - 1)
            self._test(margin=MARGIN_FRAMES)

    def _flush(self) -> None:
        if len(self._waiting) > 1:
            self._waiting.append(_Frame(self._waiting[-1].sums, 0, exists=False))
            self._record(self._next_frame - len(self._waiting) + 2)
            self._test(margin=-CHUNK_FRAMES)
        self._close(self._open)
        self._waiting, self._stores, self._held, self._open = [], None, [], []

    def _record(self, start: int) -> None:
        assert self._geometry is not None
        frames, own = self._waiting, self._waiting[1:-1]
        self._waiting = frames[-2:]
        sums, seconds = torch.stack([f.sums for f in frames]), [f.seconds for f in own]
        if self._stores is None:
            period = median([b - a for a, b in pairwise(seconds)] or [1])
            history = History(self._geometry, start, 1 / max(period, 1e-3))
            self._stores = history, LandmarkIndex(history), ShiftSearch(history)
            self._kept = None if self._ignore is None else _kept_cells(self._ignore, history)
        history, landmarks, shifts = self._stores
        exists = torch.tensor([f.exists for f in frames])
        surprise, levels, change = measure_cells(sums, exists, history.cell_size)
        if (kept := self._kept) is not None:
            surprise, levels, change = surprise * kept, levels * kept, change * kept
        history.append(surprise, levels, change, seconds)
        self._guesses.append(
            (
                start,
                guess_in_place(history, start) + shifts.add(start) + landmarks.add(surprise, start),
            )
        )

        marks = history.block_marks(torch.arange(start, history.end)).count_nonzero(2)
        # Judged over the chunk, because an encoder spends its bits on some frames only.
        self.live_area += len(own) * float(
            (marks.float().mean(0) >= _LIVE_MARKS_PER_BLOCK).float().mean()
        )
        self.live_frames += len(own) * (int(marks.sum()) >= len(own) * _LIVE_MARKS_PER_FRAME)
        for number, (frame, (motion, stride)) in enumerate(
            zip(own, breaks.motion(change), strict=True), start
        ):
            self.breaks.update(
                breaks.Moment(
                    frame=number,
                    seconds=frame.seconds,
                    motion=motion,
                    stride=stride,
                    continues=frame.continues,
                )
            )

    def _test(self, *, margin: int) -> None:
        assert self._stores is not None
        history = self._stores[0]
        while self._guesses and self._guesses[0][0] + CHUNK_FRAMES + margin <= history.end:
            start, guesses = self._guesses.popleft()
            matches: list[Match] = []
            tried: list[Guess] = []
            # What held in the last chunk goes first, so that a loop keeps its shortest lag.
            for guess in self._held + guesses:
                if guess not in tried and not any(_explains(m, guess, start) for m in matches):
                    tried.append(guess)
                    if match := verify(history, guess, start, _LEAST_STRENGTH):
                        matches.append(match)
            self._held = [_follow(match) for match in matches if match.last > start]
            for match in matches:
                self._join(match, history)
            earliest = start - MARGIN_FRAMES
            self._close([run for run in self._open if run.has_ended_by(earliest)])
            self._open = [run for run in self._open if not run.has_ended_by(earliest)]

    def _join(self, match: Match, history: History) -> None:
        for run in self._open:
            if run.takes(match):
                run.matches.append(match)
                return
        self._open.append(Run([match], history.geometry, history.cell_size))

    def _close(self, runs: list[Run]) -> None:
        for run in runs:
            kept = self._cycles if run.is_mechanical else self._runs
            kept.append(run)
            if len(kept) > _MOST_RUNS:
                del kept[min(range(len(kept)), key=lambda index: kept[index].strength)]


def _explains(match: Match, guess: Guess, start: int) -> bool:
    """Whether a guess is about a place and a time for which a strong match is already known."""
    near = match.tiles[guess.tiles]
    spans = match.first <= start and match.last >= start + CHUNK_FRAMES - 1
    same = match.link == guess.link or (spans and match.strength > 2 * _LEAST_STRENGTH)
    return same and (match.whole_picture or bool(near.any()))


def _follow(match: Match) -> Guess:
    density = functional.avg_pool2d(torch.from_numpy(match.tiles)[None].float(), 5, 1, 2)[0]
    row, column = divmod(int(density.argmax()), density.shape[1])
    return Guess(link=match.link, x=column * TILE_CELLS, y=row * TILE_CELLS)


def _kept_cells(ignore: Tensor, history: History) -> Tensor:
    stored = history.geometry.to_stored(ignore).byte()
    touched = ops.cell_sums(stored[None], cell_size=history.cell_size).float()
    return functional.max_pool2d(touched, SURROUND, 1, SURROUND // 2) == 0
