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
from lbp_torch.ops.flow import block_flow, gather_blocks, smooth_blocks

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
    at_once = max(1, piece_bytes(luma) // (4 * luma[0].numel()))
    flow = torch.cat(
        [block_flow(luma[t : t + 4 * at_once + 1]) for t in range(0, count - 1, 4 * at_once)]
    )
    pictures = _Pictures(luma)

    fast = luma.new_empty(count, rows, columns, len(FRAME_STATISTICS))
    motion, whole_pixels = _motion(flow), flow.round().long()
    for t in range(1, count, at_once):
        now, before = slice(t, min(t + at_once, count)), slice(t - 1, min(t + at_once, count) - 1)
        current = pictures.blocks(now)
        # Frame 1 has none two back, and meets itself; the networks were trained with that.
        two_back = luma[(torch.arange(now.start, now.stop, device=luma.device) - 2).abs()]
        values = [
            *_texture(current),
            *_compare(current, pictures.blocks(before, whole_pixels[before])),
            count_to_byte(ops.count_equal(pictures.codes[now], pictures.codes[before])),
            count_to_byte(ops.count_equal(luma[now], luma[before])),
            _distance(luma[now], luma[before]),
            _distance(luma[now], two_back),
            *motion[before].unbind(1),
        ]
        fast[now] = _to_bytes(values, rows, columns)
    fast[0] = fast[1]

    times = torch.arange(-(-count // STEP_FRAMES) * STEP_FRAMES, device=luma.device)
    times = times.clamp(max=count - 1)
    slow = _slow_statistics(pictures, flow, times[1::STEP_FRAMES], at_once)
    return Statistics(fast[times], slow)


class _Blocks:
    """A frame's blocks, as ``(T, y, x, blocks)`` planes."""

    def __init__(self, packed: Tensor) -> None:
        self.codes = packed[:, 1:-1, 1:-1] >> 8
        rimmed = packed & 255
        self.luma = rimmed[:, 1:-1, 1:-1]
        self.gx = rimmed[:, 1:-1, 2:] - rimmed[:, 1:-1, :-2]
        self.gy = rimmed[:, 2:, 1:-1] - rimmed[:, :-2, 1:-1]
        self.curvature = (rimmed[:, :, 2:] + rimmed[:, :, :-2]).sub_(rimmed[:, :, 1:-1], alpha=2)
        laplacian = (rimmed[:, 2:, 1:-1] + rimmed[:, :-2, 1:-1]).sub_(self.luma, alpha=2)
        self.laplacian = laplacian.add_(self.curvature[:, 1:-1])
        self.magnitude = self.laplacian.abs()
        self.detail = _total(self.magnitude.clamp(max=511))


class _Pictures:
    def __init__(self, luma: Tensor) -> None:
        self.luma, self.codes = luma, ops.spatial_lbp(luma)
        # A pixel and its code share 16 bits, so that one gather moves both.
        count, height, width = luma.shape
        self._packed = luma.new_empty(count, height + 2, width + 2, dtype=torch.int16)
        inner = self._packed[:, 1:-1, 1:-1]
        for t in range(0, count, STEP_FRAMES):
            part = slice(t, t + STEP_FRAMES)
            torch.add(luma[part].short(), self.codes[part].short(), alpha=256, out=inner[part])
        self._packed[:, 0], self._packed[:, -1] = self._packed[:, 1], self._packed[:, -2]
        self._packed[..., 0], self._packed[..., -1] = self._packed[..., 1], self._packed[..., -2]

    def blocks(self, times: slice | Tensor, motion: Tensor | None = None) -> _Blocks:
        return _Blocks(gather_blocks(self._packed[times], motion))


def _texture(blocks: _Blocks) -> list[Tensor]:
    across, down = _total(blocks.gx.abs()), _total(blocks.gy.abs())
    curvature = blocks.curvature
    finest = (curvature[:, 2:] + curvature[:, :-2]).sub_(curvature[:, 1:-1], alpha=2)
    return [
        _total(blocks.luma) / 64,
        _log((across + down) / 64),
        _log(torch.minimum(across, down) / 64),
        _log(blocks.detail / 64),
        _log(blocks.magnitude.flatten(1, 2).amax(1).float()),
        _log(_total(finest.abs_().clamp_(max=511)) / 64),
        count_to_byte(64 - _total(blocks.magnitude.clamp(max=1))),
    ]


def _compare(now: _Blocks, before: _Blocks) -> list[Tensor]:
    """Compare blocks that have been matched to the nearest pixel."""
    difference = now.luma - before.luma
    mean = _total(difference) / 64
    change = difference.float().sub_(mean[:, None, None])
    gx, gy = (now.gx + before.gx).float(), (now.gy + before.gy).float()
    xx, xy, yy, xt, yt, tt = (
        (a * b).flatten(1, 2).sum(1)
        for a, b in ((gx, gx), (gx, gy), (gy, gy), (gx, change), (gy, change), (change, change))
    )
    # What a shift of under a pixel explains is motion, not evidence.
    damping = 16 + 0.002 * (xx + yy)
    xx, yy = xx + damping, yy + damping
    determinant = xx * yy - xy * xy
    u, v = (yy * xt - xy * yt) / determinant, (xx * yt - xy * xt) / determinant
    residual = (tt - u * xt - v * yt).clamp_(min=0)
    detail_change = _total((now.laplacian - before.laplacian).abs_().clamp_(max=511))
    return [
        count_to_byte(64 - _total((now.codes ^ before.codes).abs_().clamp_(max=1))),
        _log((tt / 64).sqrt_()),
        _log((residual / 64).sqrt_()),
        _log(mean.abs_()),
        _log(detail_change / 64),
        255 * (detail_change / (now.detail + before.detail + 8)).sqrt_(),
        _log(16 * torch.hypot(u, v)),
    ]


def _motion(flow: Tensor) -> Tensor:
    camera = flow[..., ::2, ::2].flatten(2).median(2).values[..., None, None]
    acceleration = flow.diff(dim=0, prepend=flow[1:2])
    vectors = torch.stack([flow, flow - smooth_blocks(flow), flow - camera, acceleration], 1)
    return _log(4 * torch.hypot(vectors[:, :, 0], vectors[:, :, 1]))


def _slow_statistics(pictures: _Pictures, flow: Tensor, centres: Tensor, at_once: int) -> Tensor:
    """Compare frames further apart: real scenes drift even where an encoder skips most frames."""
    luma, (rows, columns) = pictures.luma, flow.shape[2:]
    last = len(luma) - 1
    travelled = functional.pad(flow.cumsum(0), (0, 0, 0, 0, 0, 0, 1, 0))
    mean = (luma[centres].short().sum(0, dtype=torch.int16) / len(centres)).round().to(torch.uint8)
    # T-LBP needs eight frames on each side, which the window's ends borrow from further in.
    temporal = ops.temporal_lbp(luma)
    stability = ops.count_unchanged(temporal)[(centres - 8).clamp(0, len(temporal) - 2)]
    parts = []
    for start in range(0, len(centres), at_once):
        now = centres[start : start + at_once]
        current, values = pictures.blocks(now), []
        for lag in _LAGS:
            outside = (now + lag < 0) | (now + lag > last)
            then = torch.where(outside, now - lag, now + lag).clamp(0, last)
            motion = (travelled[now] - travelled[then]).round().long()
            values += _compare(current, pictures.blocks(then, motion))
            values.append(_distance(luma[now], luma[then]))
        values += [
            count_to_byte(stability[start : start + at_once]),
            _distance(luma[now], mean[None]),
        ]
        parts.append(_to_bytes(values, rows, columns))
    return torch.cat(parts)


def _distance(first: Tensor, second: Tensor) -> Tensor:
    apart = torch.maximum(first, second).sub_(torch.minimum(first, second))
    return _log(ops.block_sum(apart.short()) / 64)


def _total(planes: Tensor) -> Tensor:
    return planes.sum((1, 2), dtype=torch.int16).float()


def count_to_byte(pixels: Tensor) -> Tensor:
    """Spread 0 to 64 over a byte, most finely near 64, where a paste parts from a quiet scene."""
    return 255 - 255 * (1 - pixels / 64).sqrt()


def _log(levels: Tensor) -> Tensor:
    """Spread 0 to 300 grey levels over a byte, with a sixteenth of a level well clear of 0."""
    return levels.mul(16).add_(1).log_().mul_(30)


def _to_bytes(values: list[Tensor], rows: int, columns: int) -> Tensor:
    stacked = torch.stack([value.reshape(-1, rows, columns) for value in values], 1)
    return stacked.add_(0.5).clamp_(0, 255).to(torch.uint8).permute(0, 2, 3, 1)
