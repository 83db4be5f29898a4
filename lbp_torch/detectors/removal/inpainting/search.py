"""The second look: glimpse the chosen moments, and follow what shows there in both directions."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from lbp_torch.detectors.examined import MIN_SIDE
from lbp_torch.detectors.masks import region_cells, touched_cells
from lbp_torch.detectors.protocol import Scope, SecondLook
from lbp_torch.detectors.removal.inpainting.glimpses import CELL_SIZE, LAGS, REACH
from lbp_torch.detectors.removal.inpainting.model import InpaintingModel
from lbp_torch.detectors.removal.inpainting.moments import STEP_FRAMES, glimpse_frames
from lbp_torch.detectors.removal.inpainting.pictures import Picture, picture_of
from lbp_torch.detectors.removal.inpainting.runs import FLOOR, SUSTAINED, Glimpse, Run, peak_of
from lbp_torch.media.geometry import Geometry

_WORTH_CONFIRMING = 1.0  # under the threshold
_MOMENTS_PER_CONFIRMED = 4
_FOLLOWED_AT_ONCE, _MAX_FOLLOWED = 12, 600
_STILL_THERE = 0.0
_PASS_FRAMES = 1200  # glimpses within so many share one read


@dataclass(kw_only=True)
class Search:
    model: InpaintingModel
    scope: Scope
    look: SecondLook
    shots: Sequence[range]
    kept: Mapping[int, Picture] = field(default_factory=dict)
    glimpses: dict[int, Glimpse] = field(default_factory=dict)

    def confirmed(self, moments: Sequence[int], least: float) -> list[Run]:
        """Glimpse the moments, and a few frames round those that come near a strength."""
        self.glimpse(moments)
        peaks = {frame: peak_of(own) for frame, own in self.glimpses.items()}
        likely = [frame for frame, peak in peaks.items() if peak > least - _WORTH_CONFIRMING]
        likely.sort(key=lambda frame: -peaks[frame])
        wanted: list[int] = []
        for frame in likely[: 2 + len(moments) // _MOMENTS_PER_CONFIRMED]:
            grid = self._grid_of(frame)
            first = max(min(grid.index(frame) - SUSTAINED // 2, len(grid) - SUSTAINED), 0)
            wanted += grid[first : first + SUSTAINED]
        self.glimpse(wanted)
        return list(self._runs())

    def followed(self, least: float) -> list[Run]:
        """Take each run that passes a strength to its ends. Return them all."""
        runs, limit = list(self._runs()), len(self.glimpses) + _MAX_FOLLOWED
        while len(self.glimpses) < limit:
            strong = sorted(
                (run for run in runs if run.strength > least), key=lambda r: -r.strength
            )
            known = len(self.glimpses)
            self.glimpse([frame for run in strong for frame in self._beyond(run)][: limit - known])
            if len(self.glimpses) == known:
                break
            runs = list(self._runs())
        return runs

    def glimpse(self, frames: Iterable[int]) -> None:
        wanted = sorted(set(frames) - self.glimpses.keys())
        passes = [set(own) for _, own in groupby(wanted, lambda frame: frame // _PASS_FRAMES)]
        for glimpses in self.look.map(lambda own: list(self._glimpses(own)), passes):
            self.glimpses |= {glimpse.frame: glimpse for glimpse in glimpses}

    @torch.inference_mode()
    def _glimpses(self, wanted: set[int]) -> Iterator[Glimpse]:
        pictures = dict[int, Tensor]()
        for number, pixels, shown, factor in self._pictures(wanted):
            pictures = {n: own for n, own in pictures.items() if n >= number - 2 * REACH}
            pictures[number], middle = pixels, number - REACH
            numbers = [middle + lag for lag in LAGS]
            is_large_enough = min(pixels.shape[1:]) >= MIN_SIDE
            if middle in wanted and is_large_enough and pictures.keys() >= set(numbers):
                logits = self.model.logits(torch.stack([pictures[n] for n in numbers])).numpy()
                size = CELL_SIZE * factor
                barred = self._barred(shown, size)[: logits.shape[0], : logits.shape[1]]
                yield Glimpse(
                    frame=middle,
                    logits=np.where(barred, FLOOR, logits.clip(min=FLOOR)),
                    cell_size=size,
                    geometry=shown,
                )

    def _pictures(self, moments: set[int]) -> Iterator[Picture]:
        numbers = sorted({moment + lag for moment in moments for lag in LAGS})
        frames = self.look.chosen_frames([number for number in numbers if number not in self.kept])
        return heapq.merge(
            (self.kept[number] for number in numbers if number in self.kept),
            (picture_of(frame.number, frame.colour, frame.geometry) for frame in frames),
            key=lambda picture: picture.number,
        )

    def _barred(self, shown: Geometry, size: int) -> np.ndarray:
        grid = shown, torch.zeros(1, 2, dtype=torch.int64, device="cpu"), size
        barred = np.zeros((shown.stored_height // size, shown.stored_width // size), bool)
        if self.scope.ignore is not None:
            barred |= touched_cells(self.scope.ignore, *grid)[0].numpy()
        if self.scope.region is not None:
            barred |= ~region_cells(self.scope.region, *grid)[0].numpy()
        return barred

    def _shot_of(self, frame: int) -> range:
        return next(shot for shot in self.shots if frame in shot)

    def _grid_of(self, frame: int) -> range:
        return glimpse_frames(self._shot_of(frame))

    def _runs(self) -> Iterator[Run]:
        for start in sorted(self.glimpses):
            grid = self._grid_of(start)
            if start - STEP_FRAMES in self.glimpses and start != grid[0]:
                continue
            frames = grid[grid.index(start) :]
            count = next((i for i, n in enumerate(frames) if n not in self.glimpses), len(frames))
            if count >= min(SUSTAINED, len(grid)):
                yield Run([self.glimpses[n] for n in frames[:count]], self._shot_of(start))

    def _beyond(self, run: Run) -> Iterator[int]:
        grid, ends = glimpse_frames(run.shot), [peak_of(run.glimpses[end]) for end in (0, -1)]
        first, last = (grid.index(run.glimpses[end].frame) for end in (0, -1))
        if ends[0] > _STILL_THERE:
            yield from grid[max(first - _FOLLOWED_AT_ONCE, 0) : first][::-1]
        if ends[1] > _STILL_THERE:
            yield from grid[last + 1 : last + 1 + _FOLLOWED_AT_ONCE]
