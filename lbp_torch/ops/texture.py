"""Exact sums over 8x8 blocks: of their texture, and of how it changes along their motion.

Edge pixels are replicated. *Detail* is the 4-neighbour Laplacian. A pixel adds at most 511 to a sum
of detail, so that no one edge outweighs a block.
"""

import torch
from torch import Tensor

from lbp_torch.ops._pieces import check_frames, piece_bytes
from lbp_torch.ops.kernels import fusable

_BLOCK, _CAP = 8, 511


def block_texture(frames: Tensor) -> Tensor:
    """Sum each block's level, gradients and detail.

    Args:
        frames: ``(T, H, W)`` uint8.

    Returns:
        ``(T, 7, H // 8, W // 8)`` int32: the sums of level, ``|gx|``, ``|gy|`` and ``|detail|``;
        the largest ``|detail|``; the sum of the second difference along both axes, in size; and
        the number of pixels with no detail.

    Example:
        >>> block_texture(torch.ones(1, 8, 8, dtype=torch.uint8)).flatten().tolist()
        [64, 0, 0, 0, 0, 0, 64]
    """
    _check(frames)
    return _block_texture(frames)


@fusable
def block_detail(frames: Tensor) -> Tensor:
    """Of ``block_texture``'s sums, only those of detail and of level, in that order."""
    sums = block_texture(frames)
    return torch.stack([sums[:, 3], sums[:, 0]], 1)


def block_change(
    frames: Tensor, codes: Tensor, now: Tensor, then: Tensor, motion: Tensor
) -> Tensor:
    """Compare the blocks of frames ``now`` with where they were in frames ``then``.

    Args:
        frames: ``(T, H, W)`` uint8.
        codes: Their S-LBP codes.
        now: ``(N,)`` int64 frame numbers.
        then: The same.
        motion: ``(N, 2, H // 8, W // 8)`` int64 (dx, dy). Blocks stop at the picture's edge.

    Returns:
        ``(N, 10, H // 8, W // 8)`` int32 sums. With d the difference, c the same less its block's
        mean, and g the two blocks' gradients added, they are of: d; gx gx, gx gy and gy gy; 64
        times gx c, gy c and c c; the change in detail; both blocks' detail; and equal codes.

    Example:
        >>> frames = torch.tensor([3, 5], dtype=torch.uint8).view(2, 1, 1).expand(2, 8, 8)
        >>> first, still = torch.tensor([0]), torch.zeros(1, 2, 1, 1, dtype=torch.int64)
        >>> block_change(frames, frames * 0, first + 1, first, still).flatten().tolist()
        [128, 0, 0, 0, 0, 0, 0, 0, 0, 64]
    """
    _check(frames)
    check_frames(codes, "codes")
    grid = (len(now), 2, frames.shape[1] // _BLOCK, frames.shape[2] // _BLOCK)
    shapes = [tuple(tensor.shape) for tensor in (codes, now, then, motion)]
    if shapes != [tuple(frames.shape), grid[:1], grid[:1], grid]:
        raise ValueError(f"codes, now, then and motion do not fit {tuple(frames.shape)}: {shapes}")
    return _block_change(frames, codes, now.long(), then.long(), motion.long())


@fusable
def _block_texture(frames: Tensor) -> Tensor:
    parts = []
    for some in frames.split(_frames_at_once(frames)):
        rimmed = _blocks(some)
        luma, gx, gy, detail = _derivatives(rimmed)
        curvature = (rimmed[:, :, 2:] + rimmed[:, :, :-2]).sub_(rimmed[:, :, 1:-1], alpha=2)
        finest = (curvature[:, 2:] + curvature[:, :-2]).sub_(curvature[:, 1:-1], alpha=2)
        sums = [
            *map(_total, (luma, gx.abs_(), gy.abs_())),
            _capped_total(detail),
            detail.abs().amax((1, 2)).int(),
            _capped_total(finest),
            _total(detail == 0),
        ]
        parts.append(torch.stack(sums, 1))
    return torch.unflatten(torch.cat(parts), 2, (frames.shape[1] // _BLOCK, -1))


@fusable
def _block_change(
    frames: Tensor, codes: Tensor, now: Tensor, then: Tensor, motion: Tensor
) -> Tensor:
    parts, step = [], _frames_at_once(frames)
    for mine, theirs, moved in zip(*(t.split(step) for t in (now, then, motion)), strict=True):
        luma, gx, gy, detail = _derivatives(_blocks(frames[mine]))
        old, old_gx, old_gy, old_detail = _derivatives(_blocks(frames[theirs], moved))
        gx, gy, change = (gx + old_gx).int(), (gy + old_gy).int(), (luma - old).int()
        level = _total(change)
        equal = _blocks(codes[mine]) == _blocks(codes[theirs], moved)
        sums = [
            level,
            *(_total(a * b) for a, b in ((gx, gx), (gx, gy), (gy, gy))),
            *(64 * _total(a * change) - level * _total(a) for a in (gx, gy, change)),
            _capped_total(detail - old_detail),
            _capped_total(detail) + _capped_total(old_detail),
            _total(equal[:, 1:-1, 1:-1]),
        ]
        parts.append(torch.stack(sums, 1))
    return torch.unflatten(torch.cat(parts), 2, motion.shape[2:])


def _blocks(frames: Tensor, motion: Tensor | None = None) -> Tensor:
    """Cut out each block with a one-pixel rim, as ``(T, 10, 10, blocks)`` int16.

    With the blocks innermost, sums within a block are fast.
    """
    count, height, width = frames.shape
    padded = torch.cat([frames[:, :1], frames, frames[:, -1:]], 1)
    padded = torch.cat([padded[..., :1], padded, padded[..., -1:]], 2).contiguous()
    y = torch.arange(0, height - _BLOCK + 1, _BLOCK, device=frames.device)[None, :, None]
    x = torch.arange(0, width - _BLOCK + 1, _BLOCK, device=frames.device)[None, None, :]
    if motion is not None:
        y = (y - motion[:, 1]).clamp(0, height - _BLOCK)
        x = (x - motion[:, 0]).clamp(0, width - _BLOCK)
    side, pitch = _BLOCK + 2, width + 2
    corners = (y * pitch + x).flatten(1)[:, None, None].expand(count, side, side, -1)
    places = (height - _BLOCK) * pitch + width - _BLOCK + 1
    view = padded.as_strided((count, side, side, places), ((height + 2) * pitch, pitch, 1, 1))
    return view.gather(3, corners).short()


def _derivatives(rimmed: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    luma = rimmed[:, 1:-1, 1:-1]
    left, right = rimmed[:, 1:-1, :-2], rimmed[:, 1:-1, 2:]
    up, down = rimmed[:, :-2, 1:-1], rimmed[:, 2:, 1:-1]
    return luma, right - left, down - up, (left + right).add_(up).add_(down).sub_(luma, alpha=4)


def _total(planes: Tensor) -> Tensor:
    return planes.sum((1, 2), dtype=torch.int32)


def _capped_total(planes: Tensor) -> Tensor:
    return _total(planes.abs().clamp_(max=_CAP))


def _frames_at_once(frames: Tensor) -> int:
    return max(1, piece_bytes(frames) // (32 * frames.shape[1] * frames.shape[2]))


def _check(frames: Tensor) -> None:
    check_frames(frames)
    if min(frames.shape[1:]) < _BLOCK:
        raise ValueError(f"frames must be at least 8x8, got shape {tuple(frames.shape)}")
