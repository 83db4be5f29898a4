"""What the network sees of one moment: a frame, and what four aligned neighbours leave unexplained.

No plane depends on which way up the picture is.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.ops.blocks import box_sum
from lbp_torch.ops.flow import refine_flow, warp

REACH = 3
LAGS = (-REACH, -1, 0, 1, REACH)
"""An encoder copies much from the next frame, so a fill's drift shows only further away."""
CELL_SIZE = 8
PLANES = {
    "colour": slice(0, 3),
    "detail": slice(3, 6),
    "residual": slice(6, 10),
    "chroma_residual": slice(10, 12),
    "flicker": slice(12, 13),
    "coherence": slice(13, 14),
    "flow": slice(14, 16),
}
PLANE_COUNT = 16
_TO_YUV = [[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]]
_FINEST_LEVELS, _BYTES_PER_E = 0.5, 24


def planes_of(pictures: Tensor) -> Tensor:
    """Take ``(5, H, W, 3)`` uint8 RGB at ``LAGS``. Return int8 ``(16, H, W)``, in whole cells."""
    height, width = (side // CELL_SIZE * CELL_SIZE for side in pictures.shape[1:3])
    rgb = pictures[:, :height, :width].permute(0, 3, 1, 2).float().contiguous()
    # Filled, and below stacked, because a list would have to be uploaded.
    to_yuv = torch.stack([rgb.new_full((), weight) for row in _TO_YUV for weight in row])
    yuv = (to_yuv.view(3, 3) @ rgb.flatten(2)).view_as(rgb)
    luma = yuv[:, 0].round().byte()
    flow, now = _flow_to_middle(luma), yuv[2]
    aligned = warp(_others(yuv[:, :1]), flow, "bicubic")[:, 0]
    chroma = warp(yuv[::4, 1:].contiguous(), flow[::3].contiguous()).mean(0)
    codes = ops.spatial_lbp(torch.cat([aligned[1:3].round().clamp(0, 255).byte(), luma[2:3]]))
    wide = (flow[0] - flow[3]) / (2 * REACH)
    oddness = torch.stack([flow[1] + flow[2], wide - _box_mean(wide, 9)]).norm(dim=1)
    residuals = now[:1] - aligned
    exposure = residuals[:, ::4, ::4].flatten(1).median(1).values
    small = [
        now[:1] - _box_mean(now[:1], 3),
        now[1:] - _box_mean(now[1:], 5),
        residuals - exposure[:, None, None],
        now[1:] - chroma,
        now[:1] - (yuv[1, :1] + yuv[3, :1]) / 2,
    ]
    planes = [
        torch.cat([now[:1] - 128, now[1:]]).clamp_(-127, 127),
        _companded(torch.cat(small)),
        48.0 * (codes[:2] == codes[2]).sum(0, keepdim=True),
        functional.interpolate(_companded(4 * oddness)[None], (height, width), mode="bilinear")[0],
    ]
    return torch.cat([own.round_().to(torch.int8) for own in planes])


def _flow_to_middle(luma: Tensor) -> Tensor:
    near = torch.cat([ops.block_flow(torch.stack([luma[t], luma[2]])) for t in (1, 3)])
    rough = torch.stack([REACH * near[0], *near, REACH * near[1]])
    return refine_flow(_others(luma), luma[2].repeat(4, 1, 1), rough)


def _others(five: Tensor) -> Tensor:
    return torch.cat([five[:2], five[3:]])


def _box_mean(planes: Tensor, side: int) -> Tensor:
    padded = functional.pad(planes[None], (side // 2,) * 4, mode="replicate")
    return box_sum(padded, side)[0].div_(side**2)


def _companded(levels: Tensor) -> Tensor:
    """Half a grey level of noise matters as much as an edge of fifty."""
    sizes = levels.abs().div_(_FINEST_LEVELS).add_(1).log_().mul_(_BYTES_PER_E)
    return sizes.clamp_(max=127).copysign_(levels)
