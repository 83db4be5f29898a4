"""Windows of labelled video, measured exactly as a scan measures them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from lbp_torch.detectors.removal.statistics import BLOCK_SIZE, Statistics, measure
from lbp_torch.detectors.removal.windows import Window, WindowCutter
from lbp_torch.media.frames import batches
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.ops import block_sum
from lbp_torch.pipeline.shots import ShotSplitter


@dataclass(frozen=True, kw_only=True)
class Example:
    statistics: Statistics
    truth: Tensor
    """``(frames, rows, columns)`` uint8: how many of each block's 64 pixels were removed."""

    def save(self, path: Path) -> None:
        tensors = {"truth": self.truth, **vars(self.statistics)}
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, path)

    @classmethod
    def load(cls, path: Path) -> "Example":
        """Maps the file, so that several training processes share one copy in memory."""
        tensors = load_file(path)
        return cls(
            statistics=Statistics(tensors["frames"], tensors["steps"]), truth=tensors["truth"]
        )


def read_windows(path: Path, limit: int) -> list[Window]:
    shots, cutter = ShotSplitter(), WindowCutter()
    windows: list[Window] = []
    for batch in batches(PyAVReader(path).frames(), device=torch.device("cpu")):
        for shot in shots.split(batch):
            windows += cutter.update(shot)
        if len(windows) >= limit:
            return windows[:limit]
    return [*windows, *cutter.finish()][:limit]


@torch.inference_mode()
def make_example(window: Window, masks: np.ndarray) -> Example:
    """``masks`` is ``(T, H, W)`` for the window's frames as displayed."""
    statistics = measure(window.luma)
    count, rows, columns, _ = statistics.frames.shape
    truth = torch.zeros(count, rows, columns, dtype=torch.uint8)
    for t in range(count):
        stored = window.geometry.to_stored(torch.from_numpy(masks[min(t, len(masks) - 1)]))
        reduced = stored[:: window.reduction, :: window.reduction].to(torch.uint8)
        truth[t] = block_sum(reduced, block_size=BLOCK_SIZE)[:rows, :columns]
    return Example(statistics=statistics, truth=truth)
