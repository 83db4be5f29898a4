"""Motion block by block, for cameras that turn and zoom and for scenes with depth."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.ops._pieces import check_frames
from lbp_torch.ops.blocks import block_sum
from lbp_torch.ops.motion import camera_motion

_BLOCK = 8
# (pixels averaged per side, rounds of 3x3 smoothing over blocks), coarse to fine.
_PASSES = ((4, 2), (4, 1), (2, 1))
# In squared grey levels per pixel. Where the gradient is weaker, the coarser estimate stands.
_DAMPING = 1.0


def block_flow(frames: Tensor) -> Tensor:
    """Estimate how far each 8x8 block's content moved since the previous frame.

    The camera's mode vector at a quarter size (so up to 28 pixels) is the first guess, which
    coarse-to-fine Lucas-Kanade steps then refine.

    Args:
        frames: ``(T, H, W)`` uint8, with T at least 2 and sides of at least 16.

    Returns:
        ``(T - 1, 2, H // 8, W // 8)`` float32 (dx, dy) in pixels.
    """
    check_frames(frames)
    down, across = frames.shape[1] // _BLOCK, frames.shape[2] // _BLOCK
    sums, pyramid = frames[:, : down * _BLOCK, : across * _BLOCK].short(), {}
    for scale in (2, 4):
        sums = block_sum(sums, block_size=2)
        pyramid[scale] = sums.float().div_(scale**2)
    camera = 4 * camera_motion(pyramid[4].to(torch.uint8), block_size=8, sample=32)
    flow = camera.float()[:, :, None, None].expand(-1, -1, down, across)
    for scale, smoothing in _PASSES:
        flow = scale * _refine(pyramid[scale], flow / scale, smoothing)
    return flow


def gather_blocks(padded: Tensor, motion: Tensor | None = None) -> Tensor:
    """Cut out each 8x8 block with a one-pixel rim, from where it was before it moved.

    Args:
        padded: ``(T, H + 2, W + 2)``: frames with a one-pixel border.
        motion: ``(T, 2, H // 8, W // 8)`` whole pixels (dx, dy). Blocks stop at the edge.

    Returns:
        ``(T, 10, 10, blocks)``. With the blocks innermost, sums within a block are fast.
    """
    count, height, width = padded.shape
    side, padded = _BLOCK + 2, padded.contiguous()
    y = torch.arange(0, height - side + 1, _BLOCK, device=padded.device)[None, :, None]
    x = torch.arange(0, width - side + 1, _BLOCK, device=padded.device)[None, None, :]
    if motion is not None:
        y, x = (y - motion[:, 1]).clamp(0, height - side), (x - motion[:, 0]).clamp(0, width - side)
    corners = (y * width + x).flatten(1)[:, None, None].expand(count, side, side, -1)
    places = (height - side) * width + width - side + 1
    view = padded.as_strided((count, side, side, places), (height * width, width, 1, 1))
    return view.gather(3, corners)


def smooth_blocks(values: Tensor) -> Tensor:
    """Average ``(T, C, H, W)`` over 3x3 neighbourhoods, with replicated edges."""
    padded = functional.pad(values, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).div_(9)


def _refine(level: Tensor, flow: Tensor, smoothing: int) -> Tensor:
    """Return the flow after one Lucas-Kanade step, in the level's pixels."""
    _, height, width = level.shape
    per_block = height // flow.shape[2]
    to_grid = flow.new_full((2, 1, 1), 2 / height)
    to_grid[0] = 2 / width
    grid = functional.interpolate(flow * -to_grid, size=(height, width), mode="bilinear")
    grid[:, 0] += (2 * torch.arange(width, device=level.device) + 1) / width - 1
    grid[:, 1] += (2 * torch.arange(height, device=level.device)[:, None] + 1) / height - 1
    before = functional.grid_sample(
        level[:-1, None], grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False
    )
    both = functional.pad(before + level[1:, None], (1, 1, 1, 1), mode="replicate")[:, 0]
    # These are four times the gradient; the constants below allow for it.
    gx, gy = both[:, 1:-1, 2:] - both[:, 1:-1, :-2], both[:, 2:, 1:-1] - both[:, :-2, 1:-1]
    change = before[:, 0] - level[1:]
    pairs = ((gx, gx), (gx, gy), (gy, gy), (gx, change), (gy, change))
    xx, xy, yy, xt, yt = (block_sum(a * b, block_size=per_block) for a, b in pairs)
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
