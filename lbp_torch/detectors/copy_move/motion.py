"""What moves during a match: parts of the scene, or the camera."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.history import History

_PAN_FRAMES = 4


def moving_blocks(history: History, frames: Tensor) -> Tensor:
    """Flag the blocks in which more than noise changes."""
    steps = functional.max_pool2d(history.levels(frames).diff(dim=0).abs(), 2)
    change = history.change(frames)[1:]
    noisier = 2 if history.cell_size == 1 else 1
    change, steps = change / noisier, steps / noisier
    slight = (change > thresholds.NOISE_LEVELS) & (steps > thresholds.TILE_MOTION_LEVELS)
    moving = (change > thresholds.MOTION_LEVELS) | slight
    return moving.sum(0) >= thresholds.MIN_MOVING_FRAMES


class Camera(NamedTuple):
    moves: bool
    pans: bool
    """It turns along a straight line, as a motor does and a hand seldom can."""


def follow_camera(pictures: Tensor, cell_side: float = 1) -> Camera:
    """Judge by ``(T, H, W)`` levels, in which a cell is ``cell_side`` pixels wide."""
    levels = pictures.round().byte()
    across, down = (ops.block_distance(levels, levels.roll(1, axis)) for axis in (2, 1))
    texture = torch.minimum(across, down)[1:].flatten(1)
    best = texture.topk(texture.shape[1] // 3).indices[:, None].expand(-1, 2, -1)
    flow = ops.block_flow(levels).flatten(2).gather(2, best) / cell_side
    steady = flow.median(2).values.unfold(0, _PAN_FRAMES, 1).mean(2)
    early, late, speed = steady[:-_PAN_FRAMES], steady[_PAN_FRAMES:], steady.norm(dim=1)
    sideways = (early[:, 0] * late[:, 1] - early[:, 1] * late[:, 0]).abs().sum()
    onwards = speed[:-_PAN_FRAMES] @ speed[_PAN_FRAMES:]
    turns = bool(speed.mean() > thresholds.MIN_PAN_SPEED)
    # A camera that is carried forwards moves every block, each in its own direction.
    travels = bool(flow.norm(dim=1).median() > thresholds.MIN_TRAVEL_SPEED)
    return Camera(turns or travels, turns and bool(sideways < thresholds.MAX_PAN_BEND * onwards))
