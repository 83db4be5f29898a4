"""Trace what shows on one side of a step to its source: first the place, then the time."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import Offset
from lbp_torch.detectors.copy_move.second_look.footage import Clip, Footage
from lbp_torch.detectors.copy_move.slow_residual import STRIDE_FRAMES, compressed_detail
from lbp_torch.detectors.copy_move.windows import Window

_PEAK_FRAMES = 3  # on each side: the width of a slow residual's peak


class Place(NamedTuple):
    dx: int
    dy: int
    correlation: float
    """Of the fine detail."""


class Time(NamedTuple):
    offset: Offset
    z: float
    """How far the correlation there stands above that at the other offsets."""


def find_place(picture: Tensor, inside: Tensor, scene: Tensor, nearest: int) -> Place:
    """Find where, more than ``nearest`` pixels away, a scene shows part of a picture."""
    patch, scene = compressed_detail(torch.stack([picture, scene]))
    patch, size = patch * inside, (2 * scene.shape[0], 2 * scene.shape[1])

    def slide(kernel: Tensor, over: Tensor) -> Tensor:
        spectrum = torch.fft.rfft2(kernel, size).conj() * torch.fft.rfft2(over, size)
        sums: Tensor = torch.fft.irfft2(spectrum, size)
        return sums

    energy = patch.square().sum()
    theirs = slide(inside.float(), scene.square()).clamp(min=energy / 4)
    correlations = slide(patch, scene) / (energy * theirs + 1).sqrt()
    near = torch.arange(-nearest, nearest + 1)
    correlations[near[:, None], near] = 0
    dy, dx = (
        (int(at) + side // 2) % side - side // 2
        for at, side in zip(divmod(int(correlations.argmax()), size[1]), size, strict=True)
    )
    return Place(dx, dy, float(correlations.max()))


def at_full_size(footage: Footage, frame: int, window: Window, place: Place, scale: int) -> Place:
    """Make exact a place that was found in pictures reduced by ``scale``."""
    if scale == 1:
        return place
    dx, dy = place.dx * scale, place.dy * scale
    window = footage.within(window, dx, dy)
    picture = footage.read(range(frame, frame + 1), footage.overlap()._replace(scale=1)).levels
    detail = functional.pad(compressed_detail(picture)[0], (scale,) * 4)

    def part(dx: int, dy: int) -> Tensor:
        x, y = window.x + scale + dx, window.y + scale + dy
        return detail[y : y + window.height, x : x + window.width]

    near = range(-scale, scale + 1)
    shifts = [(dx + x, dy + y) for x in near for y in near]
    dx, dy = max(shifts, key=lambda shift: float((part(0, 0) * part(*shift)).sum()))
    return Place(dx, dy, place.correlation)


def find_time(own: Clip, theirs: Clip, place: Place) -> Time | None:
    """Find the offset at which two clips' slow residuals agree best. None if they leave no room."""
    mine, others = (clip.residual.vectors.flatten(1) for clip in (own, theirs))
    pairs, count = mine @ others.T, len(mine)
    lags = torch.arange(count)[:, None] - torch.arange(len(others)) + own.first - theirs.first

    def diagonals(values: Tensor) -> Tensor:
        both = torch.stack([values, -values.flip(0)])
        return functional.conv1d(both, torch.eye(count)[None])[:, 0]

    sums = diagonals(pairs * (lags.abs() > STRIDE_FRAMES + 1))
    # Backwards, a copy may come as near its source as it likes at one end.
    allowed = diagonals((lags.abs() >= thresholds.MIN_LAG_FRAMES).float()).abs() > count / 2
    if not allowed.any():
        return None
    backwards, at = divmod(int(sums.masked_fill(~allowed, -torch.inf).argmax()), sums.shape[1])
    peak = float(sums[backwards, at])
    sums[backwards, max(0, at - _PEAK_FRAMES) : at + _PEAK_FRAMES + 1] = 0
    z = peak / float(sums.square().mean().sqrt() + 0.1)
    offset = Offset(time=own.first - theirs.first - at, dx=place.dx, dy=place.dy)
    if backwards:
        time = own.first + theirs.first + at + count + STRIDE_FRAMES - 1
        offset = replace(offset, time=time, backwards=True)
    return Time(offset, z)
