"""Block matching and whole-frame alignment (Eqs. 1-4).

A vector is ``(dx, dy)`` in pixels: how far the content moved since the previous frame, with x to
the right and y down.
"""

import torch
from torch import Tensor

from lbp_torch.ops._pieces import check_at_least, check_frames, piece_bytes
from lbp_torch.ops.kernels import fusable

DEFAULT_SAMPLE = 256
_GOLDEN_RATIO_16_BITS = 40503


def block_motion(frames: Tensor, *, block_size: int = 16, radius: int = 7) -> Tensor:
    """Find every block in the previous frame by exhaustive search, by mean absolute difference.

    Edge pixels are replicated. Ties go to the shortest vector, then to the least dy, then dx.

    Args:
        frames: ``(T, H, W)`` uint8.

    Returns:
        ``(T - 1, H // block_size, W // block_size, 2)`` int64 vectors.
    """
    down, across = _grid(frames, block_size, radius)
    blocks = torch.arange(down * across, device=frames.device)
    vectors = _search(frames, blocks // max(across, 1), blocks % max(across, 1), block_size, radius)
    return vectors.view(len(vectors), down, across, 2)


def mode_vector(vectors: Tensor, *, radius: int = 7) -> Tensor:
    """Take the commonest value on each axis (Eqs. 1-2). Ties go to the least motion, then to minus.

    Args:
        vectors: ``(T, ..., 2)`` integers from ``-radius`` to ``radius``.

    Returns:
        ``(T, 2)`` int64.

    Example:
        >>> mode_vector(torch.tensor([[[3, 1], [3, -2], [0, 5]]])).tolist()
        [[3, 1]]
    """
    if vectors.ndim < 3 or vectors.shape[-1] != 2:
        raise ValueError(f"vectors must be (T, ..., 2), got shape {tuple(vectors.shape)}")
    rank = torch.arange(2 * radius + 1, device=vectors.device)
    values = (rank + 1) // 2 * (1 - 2 * (rank % 2))  # 0, -1, 1, -2, 2...
    votes = (vectors.flatten(1, -2).unsqueeze(-1) == values).sum(1)
    return values[(votes * len(rank) - rank).argmax(-1)]


def camera_motion(
    frames: Tensor, *, block_size: int = 16, radius: int = 7, sample: int | None = DEFAULT_SAMPLE
) -> Tensor:
    """Estimate the background's motion as the mode of the blocks' vectors.

    Args:
        frames: ``(T, H, W)`` uint8.
        sample: How many evenly spread blocks vote; ``None`` for all. Each is searched in full.

    Returns:
        ``(T - 1, 2)`` int64 vectors.

    Example:
        >>> scene = torch.randint(256, (80, 80), dtype=torch.uint8)
        >>> camera_motion(torch.stack([scene[5:69, 5:69], scene[6:70, 2:66]])).tolist()
        [[3, -1]]
    """
    down, across = _grid(frames, block_size, radius)
    if sample is None or sample >= down * across:
        vectors = block_motion(frames, block_size=block_size, radius=radius)
    else:
        check_at_least("sample", sample, 1)
        # A golden-ratio lattice covers rows and columns evenly at any picture shape.
        index = torch.arange(sample, device=frames.device)
        rows = (2 * index + 1) * down // (2 * sample)
        columns = (index * _GOLDEN_RATIO_16_BITS + 32768) % 65536 * across // 65536
        vectors = _search(frames, rows, columns, block_size, radius)
    return mode_vector(vectors, radius=radius)


def cumulative_shift(motion: Tensor) -> Tensor:
    """Sum ``(T - 1, 2)`` vectors into each frame's ``(T, 2)`` offset from the first (Eqs. 3-4)."""
    return torch.cat([motion.new_zeros(1, 2), motion.cumsum(0)])


def align(frames: Tensor, shifts: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Undo each frame's shift, so that ``aligned[t, y, x] == frames[t, y + dy, x + dx]``.

    Pixels that a shift uncovers replicate the edge; ``covered_blocks`` says where they are.

    Args:
        frames: ``(T, H, W)``.
        shifts: ``(T, 2)`` integers.
    """
    if frames.ndim != 3 or shifts.shape != (len(frames), 2):
        raise ValueError(
            f"expected (T, H, W) frames and (T, 2) shifts, "
            f"got {tuple(frames.shape)} and {tuple(shifts.shape)}"
        )
    if out is not None and (out.shape, out.dtype) != (frames.shape, frames.dtype):
        raise ValueError(f"out must be like frames, got shape {tuple(out.shape)} and {out.dtype}")
    shifts = shifts.to(frames.device, torch.int64)
    if out is not None and _may_overlap(frames, out):
        frames = frames.clone()
    return _align(frames, shifts, frames.new_empty(frames.shape) if out is None else out)


def covered_blocks(shifts: Tensor, *, height: int, width: int, block_size: int = 8) -> Tensor:
    """Mark the blocks of aligned frames that hold real pixels only.

    Returns:
        ``(T, height // block_size, width // block_size)`` bool.
    """

    def inside(shift: Tensor, length: int) -> Tensor:
        starts = torch.arange(length // block_size, device=shifts.device) * block_size
        starts = starts + shift[:, None]
        return (starts >= 0) & (starts + block_size <= length)

    return inside(shifts[:, 1], height)[:, :, None] & inside(shifts[:, 0], width)[:, None, :]


def _may_overlap(first: Tensor, second: Tensor) -> bool:
    low, high = sorted((t.untyped_storage() for t in (first, second)), key=lambda s: s.data_ptr())
    return high.data_ptr() < low.data_ptr() + low.nbytes()


def _grid(frames: Tensor, block_size: int, radius: int) -> tuple[int, int]:
    check_frames(frames)
    check_at_least("block_size", block_size, 1)
    check_at_least("radius", radius, 0)
    return frames.shape[1] // block_size, frames.shape[2] // block_size


@fusable
def _align(frames: Tensor, shifts: Tensor, out: Tensor) -> Tensor:
    _, height, width = frames.shape
    y = (torch.arange(height, device=frames.device) + shifts[:, 1:]).clamp_(0, height - 1)
    x = (torch.arange(width, device=frames.device) + shifts[:, :1]).clamp_(0, width - 1)
    rows = frames.gather(1, y[:, :, None].expand_as(frames))
    return torch.gather(rows, 2, x[:, None].expand_as(frames), out=out)


@fusable
def _search(frames: Tensor, rows: Tensor, columns: Tensor, block_size: int, radius: int) -> Tensor:
    """Return ``(T - 1, N, 2)`` vectors for the N blocks at the given places on the grid."""
    count, height, width = frames.shape
    span, side = 2 * radius + 1, block_size + 2 * radius
    vectors = rows.new_empty(max(count - 1, 0), len(rows), 2)
    if vectors.numel() == 0:
        return vectors

    steps = torch.arange(radius, -radius - 1, -1, device=frames.device)
    dy, dx = steps.repeat_interleave(span), steps.repeat(span)
    preference = ((dx * dx + dy * dy) * span + dy + radius) * span + dx + radius
    order = preference.argsort()
    by_rank, rank = torch.stack([dx, dy], 1)[order], order.argsort().int()

    reach = torch.arange(side, device=frames.device)[:, None] - radius
    flat = frames.flatten(1)
    pairs_at_once = max(1, piece_bytes(frames) // (2 * span * block_size**2))
    block_step = min(len(rows), pairs_at_once)
    frame_step = max(1, pairs_at_once // block_step)
    for start in range(0, len(rows), block_step):
        chosen = slice(start, start + block_step)
        y = (rows[chosen] * block_size + reach).clamp(0, height - 1)
        x = (columns[chosen] * block_size + reach).clamp(0, width - 1)
        index = (y[:, None] * width + x[None]).view(1, -1)
        carried = flat[:1].gather(1, index)
        for first in range(0, count - 1, frame_step):
            later = flat[first + 1 : first + 1 + frame_step]
            gathered = torch.cat([carried, later.gather(1, index.expand(len(later), -1))])
            carried = gathered[-1:]
            windows = gathered.view(len(gathered), side, side, -1)
            blocks = windows[1:, radius : side - radius, radius : side - radius]
            costs = _costs(windows[:-1], blocks)
            keys = costs.to(torch.int32 if block_size * span < 2048 else torch.int64)
            best = (keys * span**2 + rank[:, None]).amin(1) % span**2
            vectors[first : first + frame_step, chosen] = by_rank[best]
    return vectors


def _costs(windows: Tensor, blocks: Tensor) -> Tensor:
    """Return ``(T, span * span, N)`` sums of absolute differences, less a constant per block.

    The N blocks lie along the innermost axis, so every step is a long contiguous vector operation.
    It uses ``|a - b| = 2 max(a, b) - a - b``, in which the sum of b is the constant.
    """
    count, size, _, number = blocks.shape
    span = windows.shape[1] - size + 1
    # Half a 16x16 block of bytes is the most that int16 can sum.
    halves = 2 if size % 2 == 0 else 1
    wide = torch.int16 if size * size // halves <= 128 else torch.int32
    shifted = windows.unfold(2, size, 1).permute(0, 2, 1, 4, 3)  # T, dx, y, x, N
    larger = blocks.new_empty(count, span, size, size, number)
    widened = torch.empty_like(larger, dtype=wide)
    by_half = widened.view(count, span, halves, -1, number)
    sums = []
    for top in range(span):
        torch.maximum(shifted[:, :, top : top + size], blocks[:, None], out=larger)
        widened.copy_(larger)
        sums.append(by_half.sum(3, dtype=wide))
    largest = torch.stack(sums, 1).int().sum(3, dtype=torch.int32)
    totals = windows.int().unfold(1, size, 1).sum(-1, dtype=torch.int32)
    totals = totals.unfold(2, size, 1).sum(-1, dtype=torch.int32)
    return (2 * largest - totals).flatten(1, 2)
