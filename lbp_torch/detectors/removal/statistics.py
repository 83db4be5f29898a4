"""The block statistics that the calibrated decision rests on.

Each is a number per 8x8 block, stored in a byte: energies as logarithms, so that comparing a block
with its surroundings is a subtraction. None depends on which way up the picture is.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.ops._pieces import piece_bytes
from lbp_torch.ops.flow import smooth_blocks

BLOCK_SIZE = 8
STEP_FRAMES = 4
_LAGS = (-4, -12, 12)

_TEXTURE = ("level", "gradient", "corner", "detail", "peak_detail", "grain", "ties")
_PAIR = ("q", "change", "residual", "level_change", "detail_change", "decorrelation", "subpixel")
_IN_PLACE = ("q_in_place", "equal_pixels", "change_in_place", "change_over_two")
_MOTION = ("speed", "speed_against_neighbours", "speed_against_camera", "acceleration")
FRAME_STATISTICS = (*_TEXTURE, *_PAIR, *_IN_PLACE, *_MOTION)
STEP_STATISTICS = (
    *(f"{name}{lag:+}" for lag in _LAGS for name in (*_PAIR, "change_in_place")),
    "t_lbp_stability",
    "distance_from_mean",
)


@dataclass(frozen=True)
class Statistics:
    frames: Tensor
    """``(steps * STEP_FRAMES, rows, columns, len(FRAME_STATISTICS))`` uint8."""
    steps: Tensor
    """``(steps, rows, columns, len(STEP_STATISTICS))`` uint8: the slower ones."""


def measure(luma: Tensor) -> Statistics:
    """Measure a ``(T, H, W)`` window. Its last frame is repeated to fill the last step."""
    count = len(luma)
    rows, columns = luma.shape[1] // BLOCK_SIZE, luma.shape[2] // BLOCK_SIZE
    luma = luma[:, : rows * BLOCK_SIZE, : columns * BLOCK_SIZE].contiguous()
    at_once = max(1, 2 * piece_bytes(luma) // luma[0].numel())
    flow = torch.cat(
        [ops.block_flow(luma[t : t + at_once + 1]) for t in range(0, count - 1, at_once)]
    )
    codes = ops.spatial_lbp(luma)

    now = torch.arange(1, count, device=luma.device)
    # Frame 1 has none two back, and meets itself; the networks were trained with that.
    two_back = luma.index_select(0, (now - 2).abs())
    fast = [
        *_texture(ops.block_texture(luma[1:])),
        *_compare(ops.block_change(luma, codes, now, now - 1, flow.round())),
        count_to_byte(ops.count_unchanged(codes)),
        count_to_byte(ops.count_unchanged(luma)),
        _distance(luma[1:], luma[:-1]),
        _distance(luma[1:], two_back),
        *_motion(flow).unbind(1),
    ]
    times = torch.arange(-(-count // STEP_FRAMES) * STEP_FRAMES, device=luma.device)
    times = times.clamp(max=count - 1)
    slow = _slow_statistics(luma, codes, flow, times[1::STEP_FRAMES])
    return Statistics(_to_bytes(fast).index_select(0, (times - 1).clamp(min=0)), _to_bytes(slow))


def _texture(sums: Tensor) -> list[Tensor]:
    level, across, down, detail, peak, finest, ties = sums.float().unbind(1)
    return [
        level / 64,
        _log((across + down) / 64),
        _log(torch.minimum(across, down) / 64),
        _log(detail / 64),
        _log(peak),
        _log(finest / 64),
        count_to_byte(ties),
    ]


def _compare(sums: Tensor) -> list[Tensor]:
    """Describe the change in blocks that have been matched to the nearest pixel."""
    level, xx, xy, yy, xt, yt, tt, detail_change, detail, equal = sums.float().unbind(1)
    xt, yt, tt = xt / 64, yt / 64, tt / 64
    # What a shift of under a pixel explains is motion, not evidence.
    damping = 16 + 0.002 * (xx + yy)
    xx, yy = xx + damping, yy + damping
    determinant = xx * yy - xy * xy
    u, v = (yy * xt - xy * yt) / determinant, (xx * yt - xy * xt) / determinant
    residual = (tt - u * xt - v * yt).clamp_(min=0)
    return [
        count_to_byte(equal),
        _log((tt / 64).sqrt_()),
        _log((residual / 64).sqrt_()),
        _log(level.abs() / 64),
        _log(detail_change / 64),
        255 * (detail_change / (detail + 8)).sqrt_(),
        _log(16 * torch.hypot(u, v)),
    ]


def _motion(flow: Tensor) -> Tensor:
    camera = flow[..., ::2, ::2].flatten(2).median(2).values[..., None, None]
    acceleration = flow.diff(dim=0, prepend=flow[1:2])
    vectors = torch.stack([flow, flow - smooth_blocks(flow), flow - camera, acceleration], 1)
    return _log(4 * torch.hypot(vectors[:, :, 0], vectors[:, :, 1]))


def _slow_statistics(luma: Tensor, codes: Tensor, flow: Tensor, now: Tensor) -> list[Tensor]:
    """Compare frames further apart: real scenes drift even where an encoder skips most frames."""
    last, current, values = len(luma) - 1, luma.index_select(0, now), []
    travelled = functional.pad(flow.cumsum(0), (0, 0, 0, 0, 0, 0, 1, 0))
    for lag in _LAGS:
        outside = (now + lag < 0) | (now + lag > last)
        then = torch.where(outside, now - lag, now + lag).clamp(0, last)
        motion = (travelled[now] - travelled[then]).round()
        values += _compare(ops.block_change(luma, codes, now, then, motion))
        values.append(_distance(current, luma.index_select(0, then)))
    # T-LBP needs eight frames on each side, which the window's ends borrow from further in.
    temporal = ops.temporal_lbp(luma)
    stability = ops.count_unchanged(temporal)[(now - 8).clamp(0, len(temporal) - 2)]
    # A GPU divides by a plain number through its reciprocal, which would round halves differently.
    total = current.short().sum(0, dtype=torch.int16).float()
    mean = total.div_(total.new_full((), len(now))).round_().to(torch.uint8)
    return [*values, count_to_byte(stability), _distance(current, mean[None])]


def _distance(first: Tensor, second: Tensor) -> Tensor:
    return _log(ops.block_distance(first, second) / 64)


def count_to_byte(pixels: Tensor) -> Tensor:
    """Spread 0 to 64 over a byte, most finely near 64, where a paste parts from a quiet scene."""
    return 255 - 255 * (1 - pixels / 64).sqrt()


def _log(levels: Tensor) -> Tensor:
    """Spread 0 to 300 grey levels over a byte, with a sixteenth of a level well clear of 0."""
    return levels.mul(16).add_(1).log_().mul_(30)


def _to_bytes(values: list[Tensor]) -> Tensor:
    planes = [value.add(0.5).clamp_(0, 255).to(torch.uint8) for value in values]
    return torch.stack(planes, 1).permute(0, 2, 3, 1).contiguous()
