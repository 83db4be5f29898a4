"""Pictures as the second look takes them: cut to a window, and reduced as the cost demands."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry

_MAX_PIXELS = 128_000
_MAX_SHORT_SCALE = 11  # whose sums fit 16 bits


class Window(NamedTuple):
    """Stored pixels, of which ``scale`` by ``scale`` are averaged into one."""

    x: int
    y: int
    width: int
    height: int
    scale: int

    @classmethod
    def of(cls, left: int, top: int, right: int, bottom: int) -> "Window":
        width, height = max(right - left, 0), max(bottom - top, 0)
        scale = max(math.ceil(math.sqrt(width * height / _MAX_PIXELS)), 1)
        return cls(left, top, width, height, scale)

    def moved(self, dx: int, dy: int) -> "Window":
        return self._replace(x=self.x + dx, y=self.y + dy)

    def sums(self, pictures: Tensor) -> Tensor:
        """Take ``(T, H, W)`` uint8."""
        part = pictures[:, self.y : self.y + self.height, self.x : self.x + self.width]
        return part if self.scale == 1 else ops.cell_sums(part, cell_size=self.scale)

    def cut(self, picture: Tensor) -> Tensor:
        """Return the window's mean levels in ``(H, W)`` uint8."""
        return self.sums(picture[None])[0] / self.scale**2

    def flagged(self, flags: Tensor) -> Tensor:
        """Reduce the flags of stored pixels, which may stop short of the picture's edge."""
        right, bottom = self.x + self.width, self.y + self.height
        padded = functional.pad(flags, (0, right - flags.shape[1], 0, bottom - flags.shape[0]))
        return self.cut(padded.byte()) > 0.5


@dataclass(frozen=True, kw_only=True)
class Still:
    number: int
    seconds: float
    intra: bool
    geometry: Geometry
    sums: Tensor | None
    """None if the frame cannot be compared."""


def stills_of(batch: FrameBatch) -> list[Still]:
    """Of the whole picture. A short clip keeps them, or its second look would decode it again."""
    window = Window.of(0, 0, batch.geometry.stored_width, batch.geometry.stored_height)
    sums = window.sums(batch.luma)
    sums = (sums.short() if window.scale <= _MAX_SHORT_SCALE else sums).cpu()
    return [
        Still(
            number=batch.start_frame + index,
            seconds=batch.seconds[index],
            intra=coding.picture_type == "I",
            geometry=batch.geometry,
            sums=sums[index],
        )
        for index, coding in enumerate(batch.codings)
    ]
