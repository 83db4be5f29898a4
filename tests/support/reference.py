"""Slow, plain versions of the operators, written from the paper's equations."""

from collections import Counter
from itertools import product

import numpy as np
from scipy import ndimage

RING = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]


def pixel(image, y, x):
    return image[min(max(y, 0), image.shape[0] - 1), min(max(x, 0), image.shape[1] - 1)]


def spatial_lbp(frames):
    codes = np.zeros_like(frames)
    for t, y, x in np.ndindex(frames.shape):
        codes[t, y, x] = sum(
            2**p
            for p, (dy, dx) in enumerate(RING)
            if pixel(frames[t], y + dy, x + dx) >= frames[t, y, x]
        )
    return codes


def temporal_lbp(frames, radius=8):
    codes = np.zeros((max(len(frames) - 2 * radius, 0), *frames.shape[1:]), np.uint8)
    for i, y, x in np.ndindex(codes.shape):
        t = i + radius
        codes[i, y, x] = sum(
            2 ** (r - 1) for r in range(1, radius + 1) if frames[t - r, y, x] >= frames[t + r, y, x]
        )
    return codes


def count_zeros(difference, size=8):
    count, height, width = difference.shape
    zeros = np.zeros((count, height // size, width // size), int)
    for t, i, j in np.ndindex(zeros.shape):
        block = difference[t, i * size : (i + 1) * size, j * size : (j + 1) * size]
        zeros[t, i, j] = Counter(block.flat)[0]
    return zeros


def block_motion(frames, size=16, radius=7):
    count, height, width = frames.shape
    vectors = np.zeros((count - 1, height // size, width // size, 2), int)
    for t, i, j in np.ndindex(vectors.shape[:3]):
        before = np.pad(frames[t].astype(int), radius, mode="edge")
        block = frames[t + 1, i * size : (i + 1) * size, j * size : (j + 1) * size]
        ranked = []
        for dy, dx in product(range(-radius, radius + 1), repeat=2):
            top, left = i * size - dy + radius, j * size - dx + radius
            error = np.abs(before[top : top + size, left : left + size] - block).mean()
            ranked.append((error, dx * dx + dy * dy, dy, dx))
        *_, dy, dx = min(ranked)
        vectors[t, i, j] = dx, dy
    return vectors


def mode(values):
    votes = Counter(values.flat)
    return min(votes, key=lambda value: (-votes[value], abs(value), value))


def align(frames, shifts):
    aligned = np.zeros_like(frames)
    for t, y, x in np.ndindex(frames.shape):
        aligned[t, y, x] = pixel(frames[t], y + shifts[t][1], x + shifts[t][0])
    return aligned


def morph(mask, combine, size=3):
    out = np.zeros_like(mask)
    reach = range(-(size // 2), size // 2 + 1)
    for y, x in np.ndindex(mask.shape):
        out[y, x] = combine(pixel(mask, y + dy, x + dx) for dy in reach for dx in reach)
    return out


def paper_flags(frames, t1=18, t2=63, t3=30):
    """Eqs. 5-10 for a still camera."""
    q = count_zeros(np.diff(spatial_lbp(frames).astype(int), axis=0))
    flagged = ~((t1 < q) & (q < t2))
    temporal = temporal_lbp(frames).astype(int)
    smooth = (count_zeros(temporal[1:] - temporal[0]) > t3).any(0)
    smooth = morph(morph(morph(morph(smooth, any), all), all), any)
    return np.concatenate([np.zeros_like(flagged[:1]), flagged & ~smooth])


def _filtered(frame, weights):
    return ndimage.correlate(frame.astype(int), np.array(weights), mode="nearest")


def _derivatives(frame):
    laplacian = [[0, 1, 0], [1, -4, 1], [0, 1, 0]]
    return [_filtered(frame, w) for w in ([[1]], [[-1, 0, 1]], [[-1], [0], [1]], laplacian)]


def _capped(values):
    return np.abs(values).clip(max=511).sum()


def block_texture(frames):
    sums = np.zeros((len(frames), 7, frames.shape[1] // 8, frames.shape[2] // 8), int)
    for t, row, column in np.ndindex(sums[:, 0].shape):
        planes = [*_derivatives(frames[t]), _filtered(frames[t], np.outer([1, -2, 1], [1, -2, 1]))]
        luma, gx, gy, detail, finest = (abs(p[8 * row :, 8 * column :][:8, :8]) for p in planes)
        sums[t, :3, row, column] = luma.sum(), gx.sum(), gy.sum()
        sums[t, 3:, row, column] = (
            _capped(detail),
            detail.max(),
            _capped(finest),
            (detail == 0).sum(),
        )
    return sums


def block_change(frames, codes, now, then, motion):
    sums, (height, width) = np.zeros((10, *motion.shape[1:]), int), frames.shape[1:]
    for row, column in np.ndindex(motion.shape[1:]):
        x, y = (8 * np.array([column, row]) - motion[:, row, column]).clip(
            0, (width - 8, height - 8)
        )
        mine = [
            p[8 * row :, 8 * column :][:8, :8] for p in (*_derivatives(frames[now]), codes[now])
        ]
        old = [p[y:, x:][:8, :8] for p in (*_derivatives(frames[then]), codes[then])]
        d, gx, gy = mine[0] - old[0], mine[1] + old[1], mine[2] + old[2]
        c = d - d.mean()
        products = d, gx * gx, gx * gy, gy * gy, 64 * gx * c, 64 * gy * c, 64 * c * c
        sums[:7, row, column] = [product.sum() for product in products]
        sums[7:9, row, column] = _capped(mine[3] - old[3]), _capped(mine[3]) + _capped(old[3])
        sums[9, row, column] = (mine[4] == old[4]).sum()
    return sums
