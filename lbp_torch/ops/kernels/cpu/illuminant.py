"""The kernels of ``ops.illuminant``, and the sums over superpixels."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense


def highlights(rgb: Tensor, intensity: float, saturation: float, darkest: int) -> Any:
    if torch.is_tensor(intensity) or torch.is_tensor(saturation):
        return NotImplemented
    flags = rgb.new_empty(len(rgb), *rgb.shape[2:], dtype=torch.bool)
    shares = np.float32(intensity), np.float32(saturation)
    _highlights(dense(rgb.flatten(2)), *shares, darkest, flags.flatten(1).numpy())
    return flags


def edge_sizes(rgb: Tensor, sigma: float, brightest: int) -> Any:
    if torch.is_tensor(sigma) or not sigma > 0.01:
        return NotImplemented
    reach = math.ceil(3 * sigma)
    bell = np.exp((np.arange(-reach, reach + 1) ** 2 / (-2 * sigma**2)).clip(min=-20), dtype="f4")
    sizes = rgb.new_empty(rgb.shape, dtype=torch.float32)
    _edge_sizes(dense(rgb), bell, brightest, sizes.numpy())
    return sizes


def label_sums(values: Tensor, labels: Tensor, count: int) -> Any:
    fits = values.shape[:-1] == labels.shape and labels.dtype == torch.int64
    if not (fits and values.dtype == torch.float32 and 0 <= labels.min() <= labels.max() < count):
        return NotImplemented
    sums = values.new_zeros(len(values), count, values.shape[-1])
    _sum_by_label(values.flatten(1, -2).numpy(), dense(labels.flatten(1)), sums.numpy())
    return sums


@compiled
def _highlights(
    rgb: np.ndarray, intensity: float, saturation: float, darkest: int, flags: np.ndarray
) -> None:
    means, purities = np.empty((2, rgb.shape[2]), np.float32)
    # Floats that are not negative compare as their bits do, and only integers are vectorised.
    mean_bits, purity_bits = means.view(np.int32), purities.view(np.int32)
    for picture in range(len(rgb)):
        red, green, blue, out = rgb[picture, 0], rgb[picture, 1], rgb[picture, 2], flags[picture]
        for at in range(len(means)):
            mean = (
                np.float32(red[at]) + np.float32(green[at]) + np.float32(blue[at])
            ) / np.float32(3)
            least = np.float32(min(red[at], green[at], blue[at]))
            means[at], purities[at] = mean, (mean - least) / max(mean, np.float32(1))
        brightest = purest = np.int32(0)
        for at in range(len(means)):
            is_lit = min(red[at], green[at], blue[at]) >= darkest
            brightest = max(brightest, mean_bits[at])
            purest = max(purest, np.int32(purity_bits[at] * is_lit))
        bright = intensity * np.int32(brightest).view(np.float32)
        pure = saturation * np.int32(purest).view(np.float32)
        for at in range(len(means)):
            out[at] = (means[at] > bright) & (purities[at] < pure)


@compiled
def _edge_sizes(rgb: np.ndarray, bell: np.ndarray, brightest: int, sizes: np.ndarray) -> None:
    count, _, height, width = rgb.shape
    reach = len(bell) // 2
    line, smooth = (
        np.zeros(width + 2 * reach, np.float32),
        np.empty((height, width + 2), np.float32),
    )
    scales = (1 / np.convolve(np.ones(width, np.float32), bell)[reach:][:width]).astype(np.float32)
    for picture in range(count):
        for channel in range(3):
            for y in range(height):
                first, stop = max(reach - y, 0), min(len(bell), height + reach - y)
                inner, out, total = line[reach:], smooth[y, 1:], bell[first:stop].sum()
                inner[:], out[:] = 0, 0
                for tap in range(first, stop):
                    source, weight = rgb[picture, channel, y + tap - reach], bell[tap] / total
                    for x in range(width):
                        inner[x] += weight * np.float32(source[x])
                for tap in range(len(bell)):
                    shifted, weight = line[tap:], bell[tap]
                    for x in range(width):
                        out[x] += weight * shifted[x]
                for x in range(width):
                    out[x] *= scales[x]
                smooth[y, 0], smooth[y, -1] = smooth[y, 1], smooth[y, -2]
            for y in range(height):
                up, level, down = smooth[max(y - 1, 0)], smooth[y], smooth[min(y + 1, height - 1)]
                red, green, blue = rgb[picture, 0, y], rgb[picture, 1, y], rgb[picture, 2, y]
                out = sizes[picture, channel, y]
                for x in range(width):
                    dx, dy = level[x + 2] - level[x], down[x + 1] - up[x + 1]
                    is_usable = max(red[x], green[x], blue[x]) <= brightest
                    out[x] = np.sqrt(dx * dx + dy * dy) * np.float32(is_usable)


@compiled
def _sum_by_label(values: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for picture in range(len(values)):
        for at in range(values.shape[1]):
            label = np.uint64(labels[picture, at])
            for channel in range(values.shape[2]):
                sums[picture, label, channel] += values[picture, at, channel]
