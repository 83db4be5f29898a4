"""Motion block by block, for cameras that turn and zoom and for scenes with depth."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.ops._pieces import check_frames
from lbp_torch.ops.blocks import block_sum, box_sum, cell_sums
from lbp_torch.ops.kernels import fusable
from lbp_torch.ops.motion import camera_motion

_BLOCK = 8
# (pixels averaged per side, rounds of 3x3 smoothing over blocks), coarse to fine.
_PASSES = ((4, 2), (4, 1), (2, 1))
# In squared grey levels per pixel. Where the gradient is weaker, the coarser estimate stands.
_DAMPING = 1.0


def block_flow(frames: Tensor) -> Tensor:
    """Estimate how far each 8x8 block's content moved since the previous frame.

    The camera's mode vector at a quarter size (so up to 28 pixels) is the first estimate, which
    coarse-to-fine Lucas-Kanade steps then refine.

    Args:
        frames: ``(T, H, W)`` uint8, with T at least 2 and sides of at least 16.

    Returns:
        ``(T - 1, 2, H // 8, W // 8)`` float32 (dx, dy) in pixels.
    """
    check_frames(frames)
    pyramid = _pyramid(frames, (2, 4))
    camera = 4 * camera_motion(pyramid[4].to(torch.uint8), block_size=8, sample=32)
    flow = camera.float()[:, :, None, None].expand(-1, -1, *(n // _BLOCK for n in frames.shape[1:]))
    for scale, smoothing in _PASSES:
        level = pyramid[scale]
        flow = scale * _refine(level[:-1], level[1:], flow / scale, smoothing)
    return flow


def refine_flow(before: Tensor, after: Tensor, flow: Tensor) -> Tensor:
    """Take a rough flow between any two pictures to a fraction of a pixel.

    Args:
        before: ``(T, H, W)`` uint8, as is ``after``.
        flow: ``(T, 2, H // 8, W // 8)``, as from ``block_flow``, and right to a few pixels.
    """
    firsts, seconds = (_pyramid(own, (1, 2, 4)) for own in (before, after))
    for scale in (4, 2, 1):
        flow = scale * _refine(firsts[scale], seconds[scale], flow / scale, 1)
    return flow


@fusable
def warp(pictures: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """Move ``(T, C, H, W)`` floats along a ``(T, 2, rows, columns)`` flow, in their pixels."""
    height, width = pictures.shape[2:]
    to_grid = flow.new_full((2, 1, 1), 2 / height)
    to_grid[0].fill_(2 / width)
    grid = functional.interpolate(flow * -to_grid, size=(height, width), mode="bilinear")
    grid[:, 0] += (2 * torch.arange(width, device=flow.device) + 1) / width - 1
    grid[:, 1] += (2 * torch.arange(height, device=flow.device)[:, None] + 1) / height - 1
    return functional.grid_sample(
        pictures, grid.permute(0, 2, 3, 1), mode, padding_mode="border", align_corners=False
    )


def _pyramid(frames: Tensor, scales: tuple[int, ...]) -> dict[int, Tensor]:
    height, width = (side // _BLOCK * _BLOCK for side in frames.shape[1:])
    whole = frames[:, :height, :width]
    return {n: cell_sums(whole, cell_size=n) / n**2 if n > 1 else whole.float() for n in scales}


def smooth_blocks(values: Tensor) -> Tensor:
    """Average ``(T, C, H, W)`` over 3x3 neighbourhoods, with replicated edges."""
    return box_sum(functional.pad(values, (1, 1, 1, 1), mode="replicate"), 3).div_(9)


def _refine(before: Tensor, after: Tensor, flow: Tensor, smoothing: int) -> Tensor:
    """Return the flow after one Lucas-Kanade step, in the pictures' pixels."""
    per_block = after.shape[1] // flow.shape[2]
    moved = warp(before[:, None], flow)[:, 0]
    xx, xy, yy, xt, yt = _flow_moments(moved, after, per_block).unbind(1)
    # Each block votes for a whole vector, not a correction, so that neighbours' errors die out.
    # The damping is a weak vote to stay, which lets flat blocks follow textured neighbours.
    u, v = flow.unbind(1)
    damping = 16 * _DAMPING * per_block**2 + 0.01 * (xx + yy)
    xx, yy = xx + damping, yy + damping
    moments = torch.stack([xx, xy, yy, 4 * xt + xx * u + xy * v, 4 * yt + xy * u + yy * v], 1)
    for _ in range(smoothing):
        moments = smooth_blocks(moments)
    xx, xy, yy, xt, yt = moments.unbind(1)
    return torch.stack([yy * xt - xy * yt, xx * yt - xy * xt], 1).div_((xx * yy - xy * xy)[:, None])


@fusable
def _flow_moments(before: Tensor, after: Tensor, block_size: int) -> Tensor:
    """Return ``(T, 5, rows, columns)`` sums of products of the gradients and the change."""
    both = functional.pad((before + after)[:, None], (1, 1, 1, 1), mode="replicate")[:, 0]
    # These are four times the gradient; the constants in `_refine` allow for it.
    gx, gy = both[:, 1:-1, 2:] - both[:, 1:-1, :-2], both[:, 2:, 1:-1] - both[:, :-2, 1:-1]
    change = before - after
    pairs = ((gx, gx), (gx, gy), (gy, gy), (gx, change), (gy, change))
    return torch.stack([block_sum(a * b, block_size=block_size) for a, b in pairs], 1)
