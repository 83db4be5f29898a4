"""The paper's two rivals, for comparison only.

Both are built from the paper's descriptions of them, not from their authors' code or settings,
so their figures show what the idea gives here and are not those authors' results.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from sklearn.mixture import GaussianMixture
from torch import Tensor

from lbp_torch import ops
from lbp_torch.core.results import Finding
from lbp_torch.detectors.masks import CellMasks, bounding_box
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.paper import Flagged, FlagMerger
from lbp_torch.detectors.removal.windows import Window, WindowCutter
from lbp_torch.media.frames import FrameBatch
from lbp_torch.ops.flow import smooth_blocks

_BLOCK = 8
_AVERAGED_FRAMES = 5
_COHERENCE_RATIO = 4
_HALF_SCORE_BLOCKS = 1000

Rule = Callable[[Tensor], Tensor]
"""``(T, H, W)`` luma to ``(T - 1, H // 8, W // 8)`` flags."""


def hsu(luma: Tensor) -> Tensor:
    """Hsu et al.: correlate each block's noise residue with the previous frame's, fit two
    Gaussians to the correlations, and flag the smaller class. It has no alignment."""
    pixels = luma.float()[None]
    mean = smooth_blocks(pixels)
    variance = (smooth_blocks(pixels**2) - mean**2).clamp(min=1e-3)
    # What a Wiener filter takes out, for noise of 3 grey levels.
    residue = ((pixels - mean) * (9 / variance).clamp(max=1))[0]
    energy = ops.block_sum(residue**2) + 1e-3
    shared = ops.block_sum(residue[1:] * residue[:-1]) + 1e-3
    correlation = _over_time(shared / (energy[1:] * energy[:-1]).sqrt())
    values = correlation.cpu().numpy().reshape(-1, 1).astype(float)
    sample = values[:: max(1, len(values) // 3000)]
    if np.ptp(sample) < 1e-3:
        return torch.zeros_like(correlation, dtype=torch.bool)
    mixture = GaussianMixture(2, random_state=0).fit(sample)
    return torch.from_numpy(mixture.predict(values) == mixture.weights_.argmin()).view(
        correlation.shape
    )


def lin(luma: Tensor) -> Tensor:
    """Lin et al.: align the frames, and flag where the edges of the space-time slices along time
    are far weaker (a paste) or far stronger (synthesis) than in the frame as a whole."""
    shifts = ops.cumulative_shift(ops.camera_motion(luma))
    across_time = smooth_blocks(ops.align(luma, shifts).float().diff(dim=0)[None])[0].abs()
    change = _over_time(ops.block_sum(across_time) / _BLOCK**2) + 0.01
    ratio = change / change.flatten(1).median(1).values[:, None, None]
    covered = ops.covered_blocks(shifts, height=luma.shape[1], width=luma.shape[2])
    return (
        ((ratio < 1 / _COHERENCE_RATIO) | (ratio > _COHERENCE_RATIO)) & covered[1:] & covered[:-1]
    )


RULES: dict[str, Rule] = {"hsu": hsu, "lin": lin}


@dataclass(frozen=True)
class BaselineFeature:
    rule: Rule

    def survey(self, scope: Scope) -> "BaselineSurvey":
        return BaselineSurvey(self.rule)

    def merger(self, scope: Scope) -> FlagMerger:
        return FlagMerger()


class BaselineSurvey:
    """Applies a rule window by window, cleans its flags with morphology, and reports any left."""

    def __init__(self, rule: Rule) -> None:
        self._rule, self._cutter = rule, WindowCutter()

    def prime(self, batch: FrameBatch) -> None:
        self._cutter.prime(batch)

    def update(self, batch: FrameBatch) -> Iterator[Flagged]:
        return map(self._examine, self._cutter.update(batch))

    def finish(self) -> Iterator[Flagged]:
        return map(self._examine, self._cutter.finish())

    def _examine(self, window: Window) -> Flagged:
        pairs = ops.opening(ops.closing(self._rule(window.luma))).cpu().numpy()
        flags = np.concatenate([pairs[:1], pairs])[window.overlap :]
        if not flags.any():
            return Flagged(frames_judged=len(flags))
        shown, size = window.spans[window.overlap :], _BLOCK * window.reduction
        largest = int(np.bincount(ndimage.label(flags)[0][flags]).max())
        y, x = np.nonzero(flags.any(0))
        finding = Finding(
            kind="removal",
            score=largest / (largest + _HALF_SCORE_BLOCKS),
            start_frame=shown[0].first_frame,
            end_frame=shown[-1].last_frame,
            start_seconds=shown[0].first_seconds,
            end_seconds=shown[-1].last_seconds,
            box=bounding_box(x * size, y * size, size, window.geometry),
            explanation="Flagged by a baseline.",
        )
        masks = CellMasks(
            flags,
            frames=np.array([span.first_frame for span in shown]),
            end_frame=shown[-1].last_frame,
            cell_size=size,
            geometry=window.geometry,
        )
        return Flagged(frames_judged=len(flags), findings=[finding], masks=[masks])


def _over_time(values: Tensor) -> Tensor:
    times = torch.arange(-(_AVERAGED_FRAMES // 2), len(values) + _AVERAGED_FRAMES // 2)
    return values[times.clamp(0, len(values) - 1)].unfold(0, _AVERAGED_FRAMES, 1).mean(-1)
