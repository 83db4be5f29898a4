"""The map between a picture as it is stored and as a player shows it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from lbp_torch.core.results import Box


class Crop(NamedTuple):
    """The pixels that a container tells a player to cut off each side."""

    left: int = 0
    right: int = 0
    top: int = 0
    bottom: int = 0

    def fitted(self, width: int, height: int) -> "Crop":
        """Players ignore a crop that would leave nothing."""
        fits = self.left + self.right < width and self.top + self.bottom < height
        return self if fits else Crop()

    def size_of(self, width: int, height: int) -> tuple[int, int]:
        left, right, top, bottom = self.fitted(width, height)
        return width - left - right, height - top - bottom

    def apply(self, picture: Tensor) -> Tensor:
        """Cut ``(H, W, ...)`` down, as a view."""
        if not any(self):
            return picture
        height, width = picture.shape[:2]
        left, right, top, bottom = self.fitted(width, height)
        return picture[top : height - bottom, left : width - right]


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """To show a stored picture: transpose it, mirror it, and stretch it to the displayed size.

    Readers apply a ``Crop`` first, so the stored picture is what that leaves.
    """

    stored_width: int
    stored_height: int
    width: int
    height: int
    transposed: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    @classmethod
    def plain(cls, width: int, height: int) -> "Geometry":
        return cls(stored_width=width, stored_height=height, width=width, height=height)

    @property
    def upright(self) -> "Geometry":
        """That of the picture once it is turned, but not yet stretched."""
        width, height = (self.stored_width, self.stored_height)[:: -1 if self.transposed else 1]
        return Geometry(
            stored_width=width, stored_height=height, width=self.width, height=self.height
        )

    def to_display(self, picture: Tensor) -> Tensor:
        """Map ``(stored_height, stored_width, ...)`` to ``(height, width, ...)``."""
        turned = picture.transpose(0, 1) if self.transposed else picture
        return stretch(turned.flip(self._mirrored_axes), self.height, self.width)

    def to_stored(self, picture: Tensor) -> Tensor:
        """Map a picture as displayed, at any scale, to ``(stored_height, stored_width, ...)``."""
        unmirrored = picture.flip(self._mirrored_axes)
        turned = unmirrored.transpose(0, 1) if self.transposed else unmirrored
        return stretch(turned, self.stored_height, self.stored_width)

    def display_box(self, left: int, top: int, right: int, bottom: int) -> Box:
        """Map stored pixel edges (right and bottom exclusive) to a displayed box."""
        across = (max(left, 0), min(right, self.stored_width), self.stored_width)
        down = (max(top, 0), min(bottom, self.stored_height), self.stored_height)
        if self.transposed:
            across, down = down, across
        x, width = _span(*across, self.mirror_x, self.width)
        y, height = _span(*down, self.mirror_y, self.height)
        return x, y, width, height

    @property
    def _mirrored_axes(self) -> list[int]:
        return [axis for axis, mirrored in enumerate((self.mirror_y, self.mirror_x)) if mirrored]


def stretch(picture: Tensor, height: int, width: int) -> Tensor:
    """Resize ``(H, W, ...)`` of any dtype by taking the nearest pixel."""
    for axis, size in enumerate((height, width)):
        if picture.shape[axis] != size:
            centres = 2 * torch.arange(size, device=picture.device) + 1
            picture = picture.index_select(axis, centres * picture.shape[axis] // (2 * size))
    return picture


def _span(start: int, stop: int, length: int, mirrored: bool, shown: int) -> tuple[int, int]:
    if mirrored:
        start, stop = length - stop, length - start
    first = math.floor(start * shown / length)
    return first, math.ceil(stop * shown / length) - first
