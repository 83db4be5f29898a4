"""The survey for fills: the networks' log-odds for each block of each window."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from lbp_torch import ops
from lbp_torch.detectors.masks import region_cells, touched_cells
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.evidence import coherence, lacking_evidence, picture_area
from lbp_torch.detectors.removal.model import RemovalModel
from lbp_torch.detectors.removal.statistics import BLOCK_SIZE, measure
from lbp_torch.detectors.removal.windows import FrameSpan, Window, WindowCutter
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry
from lbp_torch.ops.flow import smooth_blocks

_MOTION_STEP_FRAMES = 8
FLOOR = -6.0
"""Log-odds below this all mean "no", and must not outvote a neighbour's "yes"."""


@dataclass(frozen=True, kw_only=True)
class WindowScores:
    """For a window's own frames, without those that it only reached back into."""

    spans: list[FrameSpan]
    continues: bool
    geometry: Geometry
    cell_size: int
    """A block's side, in stored pixels."""
    logits: Tensor
    coherence: Tensor
    """Both ``(frames, rows, columns)``."""
    lacking: dict[str, float]
    """By cause, the share of the picture that could not be judged."""


class Referee(NamedTuple):
    """The model on the CPU, which scores again each of a GPU's windows that reaches ``level``."""

    model: RemovalModel
    level: float


class ScoreSurvey:
    """The networks are costly. Where a still camera's blocks have a history, they are spared."""

    def __init__(
        self, model: RemovalModel, scope: Scope, *, still_too: bool, referee: Referee | None = None
    ) -> None:
        self._referee = referee
        self._model, self._scope, self._cutter = model, scope, WindowCutter()
        self._is_wanted = lambda window: still_too or _camera_moves(window)
        # In log-odds. A clip's findings need 3 or more, and a recording's 7.
        self._second_opinion = 0.5 if still_too else 2.0

    def prime(self, batch: FrameBatch) -> None:
        self._cutter.prime(batch)

    def update(self, batch: FrameBatch) -> Iterator[WindowScores]:
        return map(self._score, filter(self._is_wanted, self._cutter.update(batch)))

    def finish(self) -> Iterator[WindowScores]:
        return map(self._score, filter(self._is_wanted, self._cutter.finish()))

    def _score(self, window: Window) -> WindowScores:
        scores, referee = self._score_by(self._model, window, window.luma), self._referee
        # No mean over frames is higher than their highest.
        if referee and smooth_blocks(scores.logits.clamp(min=FLOOR)[None]).max() > referee.level:
            return self._score_by(referee.model, window, window.luma.cpu())
        return scores

    def _score_by(self, model: RemovalModel, window: Window, luma: Tensor) -> WindowScores:
        statistics, scope = measure(luma), self._scope
        logits = model.logits(statistics, self._second_opinion)[window.overlap : len(luma)].cpu()
        lacking = {cause: blocks.cpu() for cause, blocks in lacking_evidence(statistics).items()}
        area, size = picture_area(statistics).cpu(), BLOCK_SIZE * window.reduction
        grid = window.geometry, torch.zeros(1, 2, dtype=torch.int64, device="cpu"), size
        if scope.ignore is not None:
            ignored = touched_cells(scope.ignore, *grid)[0]
            logits = logits.masked_fill(ignored, FLOOR)
            lacking = {cause: blocks & ~ignored for cause, blocks in lacking.items()}
            lacking["ignored"] = ignored
        if scope.region is not None:
            area = region_cells(scope.region, *grid)[0]
            logits = logits.masked_fill(~area, FLOOR)
        shares = {cause: float(blocks[area].float().mean()) for cause, blocks in lacking.items()}
        return WindowScores(
            spans=window.spans[window.overlap :],
            continues=window.continues,
            geometry=window.geometry,
            cell_size=size,
            logits=logits,
            coherence=coherence(statistics)[window.overlap :].cpu(),
            lacking=shares if area.any() else {"unexamined": 1.0},
        )


def _camera_moves(window: Window) -> bool:
    return bool(
        ops.camera_motion(torch.stack(window.pictures[::_MOTION_STEP_FRAMES])).any(1).sum() > 1
    )
