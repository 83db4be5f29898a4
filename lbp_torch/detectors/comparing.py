"""Compare small pictures that are already on the host."""

import numpy as np
import torch

from lbp_torch import ops


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = (
        v.ravel() - float(v.sum(dtype=float)) / max(v.size, 1) for v in (first, second)
    )
    return float(first @ second / (np.sqrt(float(first @ first) * float(second @ second)) + 1e-6))


def after_motion(frames: np.ndarray, block_size: int, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """Match each block of ``(T, H, W)`` uint8 in the frame before.

    Returns:
        The absolute differences that remain, over whole blocks; and ``ops.block_motion``'s vectors.
    """
    vectors = ops.block_motion(
        torch.from_numpy(frames), block_size=block_size, radius=radius
    ).numpy()
    rows, columns = (np.arange(block_size * blocks) for blocks in vectors.shape[1:3])
    dx, dy = np.moveaxis(vectors.repeat(block_size, 1).repeat(block_size, 2), 3, 0)
    y = (rows[:, None] - dy).clip(0, frames.shape[1] - 1)
    x = (columns - dx).clip(0, frames.shape[2] - 1)
    times, (height, width) = np.arange(len(vectors))[:, None, None], frames.shape[1:]
    moved = frames.take((times * height + y) * width + x).astype(np.int16)
    return np.abs(frames[1:, : len(rows), : len(columns)] - moved), vectors


def quantile(values: np.ndarray, share: float, axis: int = 0) -> np.ndarray:
    """One of the values themselves. Sorting is several times quicker than ``np.quantile``."""
    return np.asarray(np.sort(values, axis).take(int(share * (values.shape[axis] - 1) + 0.5), axis))
