"""The survey for fills: the networks' log-odds for each block of each window."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lbp_torch import ops
from lbp_torch.detectors import offload
from lbp_torch.detectors.masks import region_cells, touched_cells
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.evidence import CAUSES, coherence, lacking_evidence, picture_area
from lbp_torch.detectors.removal.model import RemovalModel
from lbp_torch.detectors.removal.network import RemovalNetwork, embed
from lbp_torch.detectors.removal.statistics import BLOCK_SIZE, STEP_FRAMES, measure
from lbp_torch.detectors.removal.windows import FrameSpan, Window, WindowCutter
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry
from lbp_torch.ops.flow import smooth_blocks

_MOTION_STEP_FRAMES = 8
_SECOND_OPINION = 2.0  # in log-odds. A clip's findings need 3 or more, and a recording's 7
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


def window_scores(
    luma: Tensor, second_opinion: float, *networks: RemovalNetwork
) -> tuple[Tensor, ...]:
    """A step. Return the log-odds, the coherence, and masks of the picture and of ``CAUSES``.

    The log-odds are the networks' mean; or the first one's, if they stay under ``second_opinion``.
    """
    statistics = measure(luma)

    def ask(some: Sequence[RemovalNetwork]) -> list[Tensor]:
        embedded = embed(some, statistics.frames[None], statistics.steps[None])
        return [network.decide(own, 1) for network, own in zip(some, embedded, strict=True)]

    (first,), others = ask(networks[:1]), networks[1:]
    steps = smooth_blocks(torch.unflatten(first, 1, (-1, STEP_FRAMES)).mean(2))
    logits = first[0]
    if others:
        logits = offload.second_opinion(
            logits, steps.max() < second_opinion, lambda: torch.cat([first, *ask(others)]).mean(0)
        )
    areas = torch.stack([picture_area(statistics), *lacking_evidence(statistics)])
    return logits, coherence(statistics), areas


class ScoreSurvey:
    """The networks are costly. Where a still camera's blocks have a history, they are spared."""

    def __init__(
        self, model: RemovalModel, scope: Scope, *, still_too: bool, close: float = -math.inf
    ) -> None:
        """The CPU scores again each of a GPU's windows that reaches the strength ``close``."""
        self._close = close
        self._model, self._scope, self._cutter = model, scope, WindowCutter()
        self._is_wanted = lambda window: still_too or _camera_moves(window)

    def prime(self, batch: FrameBatch) -> None:
        self._cutter.prime(batch)

    def update(self, batch: FrameBatch) -> Iterator[WindowScores]:
        return map(self._score, filter(self._is_wanted, self._cutter.update(batch)))

    def finish(self) -> Iterator[WindowScores]:
        return map(self._score, filter(self._is_wanted, self._cutter.finish()))

    def _score(self, window: Window) -> WindowScores:
        scores = self._scores_of(window)
        # No mean over frames is higher than their highest.
        if (
            offload.has_gpu()
            and smooth_blocks(scores.logits.clamp(min=FLOOR)[None]).max() > self._close
        ):
            with offload.using(None):
                return self._scores_of(window)
        return scores

    def _scores_of(self, window: Window) -> WindowScores:
        logits, coherent, (area, *masks) = offload.run(
            window_scores, window.luma, _SECOND_OPINION, *self._model.networks
        )
        logits, scope = logits[window.overlap : len(window.pictures)], self._scope
        lacking, size = dict(zip(CAUSES, masks, strict=True)), BLOCK_SIZE * window.reduction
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
            coherence=coherent[window.overlap :],
            lacking=shares if area.any() else {"unexamined": 1.0},
        )


def _camera_moves(window: Window) -> bool:
    return bool(
        ops.camera_motion(torch.stack(window.pictures[::_MOTION_STEP_FRAMES])).any(1).sum() > 1
    )
