"""Show miniatures in any order of frames, as the thumbnails of cameras that do not exist.

Everything is drawn on the device, anew for each batch: a few dozen scenes would be learnt by heart.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_ROWS, _COLUMNS = 48, 72
_SPAN = (0.55, 1.25)  # of a miniature. Beyond it, it is mirrored


class Take(NamedTuple):
    """For each sample, the clip that it comes from."""

    first: Tensor
    frames: Tensor


class Projector:
    def __init__(self, miniatures: Sequence[np.ndarray], device: torch.device, batch: int) -> None:
        self.device, self.batch = device, batch
        self._frames = torch.cat([torch.from_numpy(own).to(device) for own in miniatures])
        self._counts = torch.tensor([len(own) for own in miniatures], device=device)
        self._firsts = self._counts.cumsum(0) - self._counts
        self._y = torch.linspace(-1, 1, _ROWS, device=device)[:, None]
        self._x = torch.linspace(-1, 1, _COLUMNS, device=device)

    def uniform(self, low: float = 0, high: float = 1, dims: int = 2) -> Tensor:
        """One for each sample, shaped to broadcast."""
        return torch.empty(self.batch, *[1] * (dims - 1), device=self.device).uniform_(low, high)

    def log_uniform(self, low: float, high: float, dims: int = 2) -> Tensor:
        return self.uniform(math.log(low), math.log(high), dims).exp()

    def chance(self, share: float, dims: int = 2) -> Tensor:
        return self.uniform(dims=dims) < share

    def take(self) -> Take:
        chosen = torch.multinomial(self._counts**0.6, self.batch, replacement=True)[:, None]
        return Take(self._firsts[chosen], self._counts[chosen])

    def show(self, take: Take, frames: Tensor, since: Tensor) -> Tensor:
        """Return ``(B, T, H, W)`` for ``(B, T)`` frames of each take.

        ``since`` counts frames from a moment at which something innocent may happen.
        """
        pictures = self._view(take, frames, self._camera(frames, since))
        # Another scene's action in a part of the picture, over the same time.
        other = self.take()
        extent = frames - frames.amin(1, keepdim=True)
        room = other.frames - extent.amax(1, keepdim=True)
        second = self._view(other, extent + (self.uniform() * room.clamp(min=0)).long())
        region = (self._field(4) * 4 - self.uniform(0, 5, 4)).clamp(0, 1)
        mixed = self.chance(0.4, 4) & (room > 0)[..., None, None]
        pictures = torch.where(mixed & self.chance(0.3, 4), pictures[:, :1], pictures)
        pictures = pictures.lerp(second, region * mixed)
        pictures = 255 * (pictures / 255) ** self.log_uniform(0.7, 1.4, 4)
        pictures = torch.where(self.chance(0.15, 4), 255 - pictures, pictures)
        pictures = pictures * self.uniform(0.3, 1.3, 4).clamp(max=1.15)
        since = since[..., None, None]
        return self._recorded(
            self._overlaid(self._relit(pictures, second, since), second, since), since
        )

    def _view(self, take: Take, frames: Tensor, shifts: Tensor | None = None) -> Tensor:
        frames = frames.clamp(min=0).minimum(take.frames - 1)
        frames = torch.where(self.chance(0.3), take.frames - 1 - frames, frames)
        span, angle = self.log_uniform(*_SPAN, 3), self.uniform(-0.15, 0.15, 3)
        x, y = (
            own * span * self.uniform(0.85, 1.15, 3) * torch.where(self.chance(flip, 3), -1, 1)
            for own, flip in ((self._x, 0.5), (self._y, 0.15))
        )
        x, y = (
            own + self.uniform(-1, 1, 3) * (1.15 - span) for own in (x + angle * y, y - angle * x)
        )
        grid, source = torch.stack([x, y], -1), self._frames[take.first + frames].float()
        if shifts is not None:
            grid = (grid[:, None] + shifts[:, :, None, None]).flatten(0, 1)
            source = source.flatten(0, 1)[:, None]
        seen = functional.grid_sample(source, grid, padding_mode="reflection", align_corners=False)
        return seen.view(self.batch, -1, _ROWS, _COLUMNS)

    def _camera(self, frames: Tensor, since: Tensor) -> Tensor:
        """Return ``(B, T, 2)`` shifts: it may sway in the wind, or be knocked."""
        shifts = []
        sways, knocked = self.chance(0.1), self.chance(0.07)
        for _ in range(2):
            sway = torch.sin(frames * self.log_uniform(0.03, 1.5) + self.uniform(0, 7))
            ringing = torch.cos(since * self.uniform(0, 2.5)) * self._fading(since, 1, 12)
            knock = (since >= 0) * (ringing * self.uniform(-1, 1) + self.uniform(-1, 1))
            size = self.log_uniform(0.001, 0.03)
            shifts.append(size * (sways * sway / 2 + knocked * knock * 2))
        return torch.stack(shifts, -1)

    def _fading(self, since: Tensor, shortest: float, longest: float) -> Tensor:
        return torch.exp(-since.clamp(min=0) / self.log_uniform(shortest, longest, since.ndim))

    def _switch(self, since: Tensor) -> Tensor:
        """From 0 to 1 at the moment, or the reverse; for good, for a while, or again and again."""
        lasts = self.log_uniform(1, 30, 4).round()
        on = torch.where(self.chance(0.2, 4), since % (2 * lasts) < lasts, since >= 0)
        on &= self.chance(0.7, 4) | (since < lasts)
        level = on * torch.where(self.chance(0.25, 4), 1 - self._fading(since + 1, 0.5, 4), 1)
        return torch.where(self.chance(0.5, 4), level, 1 - level)

    def _field(self, cells: int) -> Tensor:
        coarse = torch.randn(self.batch, 1, cells, cells * 3 // 2, device=self.device)
        return functional.interpolate(coarse, (_ROWS, _COLUMNS), mode="bicubic")

    def _relit(self, pictures: Tensor, second: Tensor, since: Tensor) -> Tensor:
        """A lamp, the sun, the exposure, or a turn to infrared."""
        shapes = (second[:, :1] - second[:, :1].mean((2, 3), keepdim=True)) / 40
        pool = (self._field(3) + self.chance(0.4, 4) * shapes) * self.log_uniform(0.5, 8, 4)
        pool = torch.where(self.chance(0.3, 4), 1, (pool - self.uniform(0, 3, 4)).sigmoid())
        tones = torch.sin(pictures * self.uniform(0, 0.04, 4) + self.uniform(0, 7, 4))
        strength = self.log_uniform(0.03, 1.2, 4) * torch.where(self.chance(0.5, 4), 1, -1)
        gain = pool * strength * (1 + self.chance(0.3, 4) * tones) * self.chance(0.25, 4)
        gain = (
            gain * self._switch(since) * (1 + self.uniform(-0.7, 1, 4) * self._fading(since, 1, 9))
        )
        return (pictures * gain.exp()).clamp(0, 255)

    def _overlaid(self, pictures: Tensor, second: Tensor, since: Tensor) -> Tensor:
        """A screen that switches; a caption, a box or a damaged slice that comes or goes."""
        cell, skew = 2 / _ROWS, self.uniform(-0.2, 0.2, 4) * self.chance(0.3, 4)
        depth = torch.minimum(
            self.log_uniform(0.03, 1.2, 4) - (self._x - self.uniform(-1, 1, 4)).abs(),
            self.log_uniform(0.02, 0.4, 4)
            - (self._y + skew * self._x - self.uniform(-1, 1, 4)).abs(),
        )
        depth = torch.where(self.chance(0.15, 4), torch.minimum(depth, cell - depth), depth)
        box = (depth / cell + 0.5).clamp(0, 1) * self.chance(0.2, 4)
        shows = [second.flip(2), second.flip(3), pictures.roll(1, 0)[:, :1], pictures.roll(2, 2)]
        off = torch.where(self.chance(0.6, 4), pictures, shows[0])
        on = self.uniform(0, 255, 4) + self._field(_ROWS) * self.uniform(0, 40, 4)
        for shown in shows[1:]:
            on = torch.where(self.chance(0.3, 4), shown, on)
        return pictures.lerp(off.lerp(on, self._switch(since)), box)

    def _recorded(self, pictures: Tensor, since: Tensor) -> Tensor:
        """What a sensor and a further encoder add: noise, redrawn key frames and skipped blocks."""
        moved = pictures.diff(dim=1, prepend=pictures[:, :1]).abs().clamp(max=12)
        cycle = since % self.uniform(2, 5, 4).floor() == 0
        noise = self.log_uniform(0.02, 0.7, 4) + moved * self.uniform(0, 0.12, 4)
        pictures = pictures + noise * (1 + cycle * self.uniform(-0.5, 0.5, 4)) * torch.randn_like(
            moved
        )
        redrawn = (since + self.chance(0.5, 4) * self.uniform(-30, 30, 4)) >= 0
        drift = self._field(_ROWS) + self._field(8) * self.uniform(0, 1, 4) + self.uniform(-1, 1, 4)
        pictures = pictures + drift * self.log_uniform(0.1, 1.5, 4) * self.chance(0.4, 4) * redrawn
        skipped = (
            self.log_uniform(0.15, 1.5, 4)
            * self.chance(0.6, 4)
            * (1 + ~cycle * self.uniform(0, 1, 4))
        )
        skipped = skipped * (redrawn == redrawn.roll(1, 1))
        shown = [pictures[:, :1]]
        for picture, least in zip(
            pictures[:, 1:].split(1, 1), skipped[:, 1:].split(1, 1), strict=True
        ):
            changed = functional.avg_pool2d((picture - shown[-1]).abs(), 2) >= least
            changed = (
                changed[..., :, None, :, None].expand(-1, -1, -1, 2, -1, 2).reshape(picture.shape)
            )
            shown.append(torch.where(changed, picture, shown[-1]))
        return torch.cat(shown, 1).round().clamp(0, 255)
