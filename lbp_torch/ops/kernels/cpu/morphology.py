"""Dilation and erosion by the 3x3 element."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense


def spread(mask: Tensor, size: int, value: bool) -> Any:
    if size != 3 or mask.shape[-1] < 2:
        return NotImplemented
    masks = dense(mask).view(np.uint8).reshape(-1, *mask.shape[-2:])
    out = np.empty_like(masks)
    _spread(masks, np.uint8(not value), out)
    return torch.from_numpy(out.view(bool).reshape(mask.shape))


@compiled
def _spread(masks: np.ndarray, flip: Any, out: np.ndarray) -> None:
    """Erosion is dilation of the flipped mask. Rows are short, so a picture is one long row."""
    count, height, width = masks.shape
    size = height * width
    padded, columns = np.zeros(size + 2 * width, np.uint8), np.zeros(size + 2, np.uint8)
    above, level, below = padded[:size], padded[width:], padded[2 * width :]
    left, middle, right = columns[:size], columns[1:], columns[2:]
    for t in range(count):
        cells, spread = masks[t].reshape(size), out[t].reshape(size)
        for at in range(size):
            level[at] = (cells[at] != 0) ^ flip
        for at in range(size):
            middle[at] = above[at] | level[at] | below[at]
        for at in range(size):
            spread[at] = (left[at] | middle[at] | right[at]) ^ flip
        for at in range(0, size, width):
            spread[at] = (middle[at] | right[at]) ^ flip
            spread[at + width - 1] = (left[at + width - 1] | middle[at + width - 1]) ^ flip
