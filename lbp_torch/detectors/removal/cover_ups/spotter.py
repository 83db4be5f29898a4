"""A small U-Net over a chapter's blocks and bins: anomalies in, log-odds of a cover-up out.

It needs no step, so it also sees what fades in or follows someone.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lbp_torch.detectors.comparing import quantile
from lbp_torch.detectors.examined import GREY_LEVELS
from lbp_torch.detectors.layers import Layer
from lbp_torch.detectors.removal.cover_ups.anomalies import (
    BIN_FRAMES,
    LOG_CHANGE,
    LOG_DETAIL,
    Anomalies,
)
from lbp_torch.detectors.removal.cover_ups.spots import FLOOR

CHANNELS = 32
_STEPS_PER_UNIT = 24


def summarise(seen: Anomalies) -> np.ndarray:
    """Return ``(bins, rows, columns, CHANNELS)`` int8."""
    bins = len(seen.dullness)

    def binned(values: np.ndarray) -> np.ndarray:
        return values[: bins * BIN_FRAMES].reshape(bins, BIN_FRAMES, *values.shape[1:])

    change, short, drift, detail, level, coherence = np.moveaxis(binned(seen.values), 2, 0)
    excess, steps, pulse, keys = map(binned, (seen.excess, seen.steps, seen.pulse, seen.key_frames))
    # The file's own key frames redraw even a still.
    inter = change * ~(keys & ~keys.all(1, keepdims=True))[..., None, None]
    loudest = np.where(keys, -np.inf, pulse).argmax(1)
    details, levels = detail.mean(1, "f4") / 32, level.mean(1, "f4")
    drifts, coherences = drift.mean(1, "f4") / 32, coherence.mean(1, "f4") / 64
    # In a fade every pixel keeps going one way, so its changes add up to its drift.
    travelled = GREY_LEVELS[change].reshape(bins, 2, -1, *change.shape[2:]).sum(2)
    straight = LOG_CHANGE[short[:, 3::4]] - np.log(travelled + 0.3)
    maps = [
        steps.max(1),
        excess.mean(1),
        excess.max(1),
        excess.min(1),
        excess[np.arange(bins), loudest],
        inter.max(1) / 32 - 2,
        change.mean(1, "f4") / 32 - 1,
        short[:, 3] / 32 - 2,
        short[:, 7] / 32 - 2,
        drift.max(1) / 32 - 2,
        drift.min(1) / 32 - 2,
        *(2 * straight.swapaxes(0, 1) + 1),
        details - 3,
        2 * seen.dullness,
        seen.stillness,
        seen.peer_stillness,
        seen.strangeness - 1,
        2 * (LOG_DETAIL[detail[:, -1]] - LOG_DETAIL[detail[:, 0]]),
        np.log1p(np.ptp(detail, axis=1), dtype="f4") - 2,
        np.log1p(np.ptp(level, axis=1), dtype="f4") - 1,
        np.arcsinh(levels - quantile(levels, 0.5)) / 2,
        np.arcsinh(np.diff(levels, axis=0, prepend=levels[:1])) / 2,
        levels / 64 - 2,
        coherences - 3,
        coherences - coherences.mean((1, 2), keepdims=True),
        quantile(drifts, 0.5) - 2,
        quantile(drifts, 0.9) - 2,
        quantile(inter.max(1), 0.75) / 32 - 2,
        2 * (pulse[np.arange(bins), loudest] - quantile(seen.pulse, 0.5))[:, None, None],
        quantile(drifts.reshape(bins, -1), 0.5, 1)[:, None, None] - 2,
        keys.max(1)[:, None, None],
    ]
    planes = np.empty((CHANNELS, *details.shape), np.int8)
    for plane, own in zip(planes, maps, strict=True):
        plane[:] = (_STEPS_PER_UNIT * own).round().clip(-127, 127)
    return np.ascontiguousarray(np.moveaxis(planes, 0, -1))


class Spotter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(_layer(CHANNELS, 32, (1, 1, 1)), _layer(32, 16, (3, 1, 1))),
                nn.Sequential(_layer(16, 32, (1, 3, 3), (1, 2, 2)), _layer(32, 32, (3, 1, 1))),
                nn.Sequential(_layer(32, 48, (3, 3, 3), (2, 2, 2)), _Residual(48)),
                nn.Sequential(_layer(48, 64, (3, 3, 3), (2, 2, 2)), _Residual(64), _Residual(64)),
            ]
        )
        self.narrow = nn.ModuleList(
            _Convolution(*widths, 1) for widths in ((64, 48), (48, 32), (32, 16))
        )
        self.up = nn.ModuleList([_Residual(48), _Residual(32), _layer(16, 16, (1, 3, 3))])
        self.head = nn.Linear(16, 1)
        nn.init.constant_(self.head.bias, -3)
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, summaries: Tensor) -> Tensor:
        """Take a batch of ``summarise``'s results; return ``(B, bins, rows, columns)``."""
        x, skips = summaries.float().div_(_STEPS_PER_UNIT).permute(0, 4, 1, 2, 3), []
        for level in self.down:
            skips.append(x := level(x))
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = up(_enlarged(narrow(x), skip.shape[2:]).add_(skip))
        logits: Tensor = self.head(x.permute(0, 2, 3, 4, 1))
        return logits[..., 0].float()

    def spot(self, summary: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return np.asarray(self(torch.from_numpy(summary)[None])[0].clamp(min=FLOOR))


def _enlarged(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """To the nearest. In 3-D, ``interpolate`` takes several times as long."""
    places = torch.arange(math.prod(maps.shape[2:]), device=maps.device, dtype=torch.float32)
    nearest = functional.interpolate(places.view(1, 1, *maps.shape[2:]), size).flatten().long()
    cells = torch.index_select(maps.permute(0, 2, 3, 4, 1).flatten(1, 3), 1, nearest)
    return cells.view((len(maps), *size, -1)).permute(0, 4, 1, 2, 3)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _layer(width, width, (1, 3, 3)), _layer(width, width, (3, 1, 1))
        )

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = x + self.layers(x)
        return out


class _Convolution(nn.Conv3d):
    """On one thread a 3-D convolution misses PyTorch's fast path, so a flat kernel runs in 2-D."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        frames, side, _ = self.kernel_size
        if side == 1:
            flat = functional.conv2d(input.flatten(3), weight[..., 0], bias, 1, (frames // 2, 0))
            return torch.unflatten(flat, 3, input.shape[3:])
        if frames == 1:
            bins = input.transpose(1, 2).flatten(0, 1)
            flat = functional.conv2d(bins, weight[:, :, 0], bias, self.stride[1:], side // 2)
            return torch.unflatten(flat, 0, (len(input), -1)).transpose(1, 2)
        return functional.conv3d(input, weight, bias, self.stride, frames // 2)


def _layer(
    inputs: int,
    outputs: int,
    kernel: tuple[int, int, int],
    stride: tuple[int, int, int] = (1, 1, 1),
) -> nn.Module:
    padding = kernel[0] // 2, kernel[1] // 2, kernel[2] // 2
    return Layer(_Convolution(inputs, outputs, kernel, stride, padding, bias=False))
