"""A reel as a few numbers a frame."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.continuity.reels import Reel
from lbp_torch.detectors.examined import GREY_LEVELS
from lbp_torch.detectors.masks import touched_cells

NEAR_FRAMES = 6
"""Enough to reach past the repeats of a converted frame rate."""
LOG_CHANGE = np.log(GREY_LEVELS + 0.1)
_PIECE_FRAMES = 128
MIN_HOLE_FRAMES = 3.5
"""A hole in the timestamps that is smaller can hide nothing by itself."""
_CODING = ("seconds", "new_shot", "key_frame", "packet_size", "new_parameters", "clock_restarts")
_MEASURES = ("motion", "travel", "spike", "fine_spike", "pulse", "level", "busiest", "step")


@dataclass(frozen=True, kw_only=True)
class Viewer:
    """Reads a reel with what is ignored blanked."""

    reel: Reel
    cells: np.ndarray
    blocks: np.ndarray
    """Whether each may be looked at."""

    @classmethod
    def of(cls, reel: Reel, ignore: Tensor | None) -> "Viewer":
        def wanted(name: str, size: int) -> np.ndarray:
            rows, columns = reel.record[name].shape
            if ignore is None:
                return np.ones((rows, columns), bool)
            unmoved = torch.zeros(1, 2, dtype=torch.int64, device="cpu")
            return ~touched_cells(ignore, reel.geometry, unmoved, size)[0, :rows, :columns].numpy()

        cells, blocks = wanted("thumbnail", reel.cell_size), wanted("change", reel.block_size)
        return cls(reel=reel, cells=cells, blocks=blocks)

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Return thumbnails and changes. Beyond the reel its first or last picture stands still."""
        records = self.reel.read(start, stop)
        padding = (max(-start, 0), max(stop - self.reel.frames, 0)), (0, 0), (0, 0)
        return (
            np.pad(records["thumbnail"] * self.cells, padding, "edge"),
            np.pad(records["change"] * self.blocks, padding),
        )


def measure(viewer: Viewer) -> np.ndarray:
    """Return a record a frame, of how it was coded and of its change from the frame before.

    ``motion`` is what noise does not explain, and ``travel`` grows in proportion to speed.
    ``spike`` and ``fine_spike`` are what the frames around do not explain either, in thumbnails and
    in blocks. ``pulse`` is the log change of the quieter blocks, ``level`` that of all, and
    ``busiest`` the most change in one.
    ``step`` is that of the timestamps, over the usual one; ``declared`` is where they have a hole
    or start again, at the frame or beside it.
    """
    reel = viewer.reel
    layout = [(name, reel.record[name]) for name in _CODING] + [(n, "f4") for n in _MEASURES]
    signals = np.zeros(reel.frames, [*layout, ("declared", "?")])
    for start in range(0, reel.frames, _PIECE_FRAMES):
        own = signals[start : start + _PIECE_FRAMES]
        records = reel.read(start, start + len(own))
        for name in _CODING:
            own[name] = records[name]
        thumbnails, changes = viewer.read(start - NEAR_FRAMES - 1, start + len(own) + NEAR_FRAMES)
        steps = torch.from_numpy(thumbnails).short().diff(dim=0)
        sizes, inner = steps.abs(), slice(NEAR_FRAMES, -NEAR_FRAMES)
        own["motion"] = _mean((sizes[inner] - 2).clamp_(min=0))
        own["travel"] = _mean((box_sums(steps[inner]).abs_() - 4).clamp_(min=0)) / 9
        usual = dilated(around(sizes))
        own["spike"] = _mean((sizes[inner] - usual - (usual >> 2) - 2).clamp_(min=0))

        blocks = torch.from_numpy(changes[1:]).short()
        ordered = np.sort(changes[1:][inner][:, viewer.blocks], 1, "stable")
        quiet = ordered[:, 3 * ordered.shape[1] // 10 : 8 * ordered.shape[1] // 10 + 1]
        own["pulse"], own["busiest"] = LOG_CHANGE[quiet].mean(1), GREY_LEVELS[ordered[:, -1]]
        own["level"] = LOG_CHANGE[ordered].mean(1)
        # A key frame raises every block, by up to about this much over the median.
        floor = torch.from_numpy(ordered[:, ordered.shape[1] // 2]).short().clamp(min=64) + 24
        usual = torch.maximum(around(blocks) + 12, floor[:, None, None])
        own["fine_spike"] = _mean((blocks[inner] - usual).clamp_(min=0))
    signals["step"] = _relative_steps(signals["seconds"])
    skips = signals["step"] >= MIN_HOLE_FRAMES + 1
    signals["declared"] = ndimage.binary_dilation(skips | signals["clock_restarts"])
    return signals


def _relative_steps(seconds: np.ndarray) -> np.ndarray:
    steps = np.diff(seconds, prepend=seconds[0])
    usual = ndimage.median_filter(steps, 25)
    return np.asarray(np.divide(steps, usual, out=np.ones_like(steps), where=usual > 0))


def around(maps: Tensor) -> Tensor:
    """The most in the ``NEAR_FRAMES`` on each side, for the frames that have them all."""
    pairs = torch.maximum(maps[:-1], maps[1:])
    runs = torch.maximum(torch.maximum(pairs[:-4], pairs[2:-2]), pairs[4:])
    return torch.maximum(runs[: -NEAR_FRAMES - 1], runs[NEAR_FRAMES + 1 :])


def dilated(maps: Tensor) -> Tensor:
    padded = functional.pad(maps, (1, 1, 1, 1))
    rows = torch.maximum(
        torch.maximum(padded[..., :-2, :], padded[..., 2:, :]), padded[..., 1:-1, :]
    )
    return torch.maximum(torch.maximum(rows[..., :-2], rows[..., 2:]), rows[..., 1:-1])


def box_sums(maps: Tensor) -> Tensor:
    """Over 3x3 cells, without the rim."""
    rows = maps[..., :-2, :] + maps[..., 1:-1, :] + maps[..., 2:, :]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]


def _mean(maps: Tensor) -> np.ndarray:
    return np.asarray(maps.numpy().sum((1, 2), np.int32) / maps[0].numel())
