"""MTCNN (Zhang et al. 2016): one network proposes faces at every scale, and two refine them."""

import math
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from lbp_torch.detectors import offload

MIN_FACE = 20
_WEIGHTS = Path(__file__).parent / "trained" / "mtcnn.safetensors"
# Each layer's width, its kernel, and the window of its pooling if it has one.
_LAYERS = {
    12: ((10, 3, 2), (16, 3, 0), (32, 3, 0)),
    24: ((28, 3, 3), (48, 3, 3), (64, 2, 0), (128, 3, 0)),
    48: ((32, 3, 3), (64, 3, 3), (64, 3, 2), (128, 2, 0), (256, 3, 0)),
}
_MIN_CHANCES = {12: 0.7, 24: 0.8, 48: 0.8}
_PYRAMID_STEP = 0.709
_MAX_PROPOSALS = 2000  # at each scale


@cache
def networks() -> nn.ModuleDict:
    """By the side of the window that each sees. Each gives a logit, and four corrections."""
    stages = nn.ModuleDict()
    for side, layers in _LAYERS.items():
        stage, inputs = nn.Sequential(), 3
        for width, kernel, pooling in layers:
            stage.append(nn.Conv2d(inputs, width, kernel, device="meta"))
            stage.append(nn.PReLU(inputs := width, device="meta"))
            stage.append(nn.MaxPool2d(pooling, 2, ceil_mode=True) if pooling else nn.Identity())
        stages[str(side)] = stage.append(nn.Conv2d(inputs, 5, 1, device="meta"))
    stages.load_state_dict(load_file(_WEIGHTS), assign=True)
    # A CPU pools far faster with the channels last.
    stages.float().to(memory_format=torch.channels_last)
    return stages.requires_grad_(False)


def detect(picture: Tensor) -> tuple[Tensor, Tensor]:
    """Take ``(3, H, W)`` uint8. Return ``(N, 4)`` left, top, right, bottom, and their chances.

    Only the networks run on a GPU: the bookkeeping would wait for it at every step.
    """
    corners = _propose(picture)
    logits = corners[:, 0]
    sums = functional.pad(picture.permute(1, 2, 0).int(), (0, 0, 1, 0, 1, 0))
    for axis in (1, 0):  # it may wrap round, which the differences undo
        np.cumsum(sums.numpy(), axis, out=sums.numpy())
    for side in (24, 48):
        if not len(corners):
            return corners, logits[:0]
        centres, half = (corners[:, 2:] + corners[:, :2]) / 2, _sizes(corners).amax(1)[:, None] / 2
        corners = torch.cat([centres - half, centres + half], 1)
        answers = _refinements(side, _windows(sums, corners, side))
        likely = answers[:, 0].sigmoid() > _MIN_CHANCES[side]
        corners, logits = corners[likely], answers[likely, 0]
        better = corners + answers[likely, 1:] * _sizes(corners).repeat(1, 2)
        kept = _distinct(better if side == 48 else corners, logits, 0.7, nested=side == 48)
        corners, logits = better[kept], logits[kept]
    return corners, logits.sigmoid()


def _propose(picture: Tensor) -> Tensor:
    scales, pyramid, found = [12 / MIN_FACE], [], [torch.zeros(0, 9)]
    while min(picture.shape[1:]) * scales[-1] >= 12:
        size = [int(side * scales[-1]) + 1 for side in picture.shape[1:]]
        pyramid.append(functional.interpolate(picture[None], size, mode="bilinear", antialias=True))
        scales.append(scales[-1] * _PYRAMID_STEP)
    for scale, (answers,) in zip(
        scales, offload.run(_ask, networks()["12"], *pyramid), strict=False
    ):
        y, x = (answers[0].sigmoid() > _MIN_CHANCES[12]).nonzero().T
        starts = 2 * torch.stack([x, y], 1)
        own = torch.cat([starts / scale, (starts + 12) / scale, answers[:, y, x].T], 1)
        own = own[own[:, 4].argsort(descending=True, stable=True)[:_MAX_PROPOSALS]]
        found.append(own[_distinct(own[:, :4], own[:, 4], 0.5)])
    corners, logits, corrections = torch.cat(found).split([4, 1, 4], 1)
    better = corners + corrections * _sizes(corners).repeat(1, 2)
    return torch.index_select(better, 0, _distinct(corners, logits[:, 0], 0.7))


def _refinements(side: int, windows: Tensor) -> Tensor:
    count = len(windows)
    if offload.has_gpu():  # in few shapes, each of which can be replayed
        windows = windows[torch.arange(4 ** math.ceil(math.log(max(count, 16), 4))) % count]
    return offload.run(_ask, networks()[str(side)], windows)[0][:count].flatten(1)


def _ask(network: nn.Module, *batches: Tensor) -> tuple[Tensor, ...]:
    """A step."""
    return tuple(
        network((own.contiguous(memory_format=torch.channels_last) - 127.5) / 128)
        for own in batches
    )


def _windows(sums: Tensor, corners: Tensor, side: int) -> Tensor:
    """Average each box down to a square, from the picture's integral image."""
    edges = []
    for axis, limit in ((1, len(sums) - 1), (0, sums.shape[1] - 1)):
        first, last = (corners[:, end, None].clamp(0, limit) for end in (axis, axis + 2))
        places = first + (last - first) * torch.linspace(0, 1, side + 1)
        starts = places[:, :-1].round().long().clamp(max=limit - 1)
        edges.append((starts, places[:, 1:].round().long().maximum(starts + 1)))
    (top, bottom), (left, right) = (
        [own[:, :, None] for own in edges[0]],
        [own[:, None] for own in edges[1]],
    )

    def at(y: Tensor, x: Tensor) -> Tensor:
        return torch.from_numpy(sums.flatten(0, 1).numpy().take((y * sums.shape[1] + x).numpy(), 0))

    totals = at(bottom, right) - at(top, right) - at(bottom, left) + at(top, left)
    return (totals / ((bottom - top) * (right - left))[..., None]).permute(0, 3, 1, 2)


def _sizes(corners: Tensor) -> Tensor:
    return corners[:, 2:] - corners[:, :2]


def _distinct(corners: Tensor, logits: Tensor, overlap: float, *, nested: bool = False) -> Tensor:
    """Non-maximum suppression. ``nested`` measures an overlap against the smaller box."""
    order = logits.argsort(descending=True, stable=True)
    boxes, kept = corners[order].numpy(), list[int]()
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    free = areas > 0
    while free.any():
        kept.append(best := int(free.argmax()))
        sides = boxes[:, 2:].clip(max=boxes[best, 2:]) - boxes[:, :2].clip(min=boxes[best, :2])
        shared = sides.clip(min=0).prod(1)
        free &= shared <= overlap * (
            areas.clip(max=areas[best]) if nested else areas + areas[best] - shared
        )
    return order[kept]
