"""A decoded picture as RGB, the way a viewer shows it on an ordinary screen.

Matrices, transfers and primaries are numbered as in ITU-T H.273. The HDR formulas are those of
ITU-R BT.2100.
"""

from collections.abc import Sequence
from dataclasses import replace

import av
import numpy as np
import torch
from torch import Tensor

from lbp_torch.media.geometry import Crop, Geometry

_SWSCALE_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_YCGCO, _BT2020_CONSTANT, _ICTCP = 8, 10, 14
_MATRIX_OF_PRIMARIES = {5: "ITU601", 6: "ITU601", 7: "SMPTE240M", 9: "BT2020"}
_PQ, _HLG = 16, 18
_BT2020_PRIMARIES, _UNSPECIFIED = 9, 2
_FULL_RANGE = 2

_YCGCO_TO_RGB = [[1, -1, 1], [1, 1, 0], [1, -1, -1]]
_LMS_TO_ICTCP = {
    _PQ: [[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]],
    _HLG: [[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]],
}
_RGB_TO_LMS = [[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]
_BT2020_TO_BT709 = [
    [1.6605, -0.5876, -0.0728],
    [-0.1246, 1.1329, -0.0083],
    [-0.0182, -0.1006, 1.1187],
]
_BT2020_LUMINANCE = [[0.2627, 0.6780, 0.0593]]
_WHITE_NITS, _HLG_PEAK_NITS, _PQ_PEAK_NITS = 203, 1000, 10_000
_KNEE = 0.5  # of white; brighter light is rolled off
_DISPLAY_GAMMA = 2.4


def colour_of(
    picture: av.VideoFrame, geometry: Geometry, crop: Crop, *, stretched: bool = True
) -> Tensor:
    """Upright ``(H, W, 3)`` uint8 RGB."""
    if not stretched:
        upright = geometry.upright
        geometry = replace(geometry, width=upright.stored_width, height=upright.stored_height)
    rgb = crop.apply(rgb_of(picture))
    plain = geometry == Geometry.plain(rgb.shape[1], rgb.shape[0])
    return rgb if plain else geometry.to_display(rgb)


def rgb_of(picture: av.VideoFrame) -> Tensor:
    """``(H, W, 3)`` uint8 RGB, as stored."""
    hdr = picture.color_trc in (_PQ, _HLG)
    own_matrix = picture.colorspace == _YCGCO or (hdr and picture.colorspace == _ICTCP)
    if own_matrix and not picture.format.is_rgb and len(picture.format.components) > 1:
        signal = _channels(picture)
        if picture.colorspace == _ICTCP:
            lms = _light(_mix(signal, _inverse(_LMS_TO_ICTCP[picture.color_trc])), picture)
            return _tone_mapped(_mix(lms, _inverse(_RGB_TO_LMS)), picture)
        signal = _mix(signal, _YCGCO_TO_RGB)
    elif hdr:
        signal = _unit(convert(picture, "rgb48le").to_ndarray())
    else:
        return torch.from_numpy(convert(picture, "rgb24").to_ndarray())
    return _tone_mapped(_light(signal, picture), picture) if hdr else _bytes(signal)


def convert(picture: av.VideoFrame, layout: str) -> av.VideoFrame:
    """Change the pixel format. swscale refuses the rarer matrices, so it is given the nearest."""
    if picture.colorspace in _SWSCALE_MATRICES:
        return picture.reformat(format=layout, threads=1)
    nearest = _MATRIX_OF_PRIMARIES.get(picture.color_primaries, "ITU709")
    if picture.colorspace in (_BT2020_CONSTANT, _ICTCP):
        nearest = "BT2020"
    return picture.reformat(
        format=layout, src_colorspace=nearest, dst_colorspace=nearest, threads=1
    )


def _channels(picture: av.VideoFrame) -> Tensor:
    """``(H, W, 3)`` with no matrix applied: luma from 0 to 1, and chroma around 0."""
    full = picture.color_range == _FULL_RANGE
    planes = convert(picture, "yuv444p16le").planes
    rows = [np.frombuffer(memoryview(p), "<u2").reshape(p.height, -1)[:, : p.width] for p in planes]
    levels = torch.from_numpy(np.dstack(rows).astype(np.float32)) / 256
    zero, extent = ([0, 128, 128], [255] * 3) if full else ([16, 128, 128], [219, 224, 224])
    return (levels - torch.tensor(zero)) / torch.tensor(extent)


def _light(signal: Tensor, picture: av.VideoFrame) -> Tensor:
    """Undo the transfer function: display light for PQ and scene light for HLG, from 0 to 1."""
    signal = signal.clamp(0, 1)
    if picture.color_trc == _PQ:
        power = signal ** (32 / 2523)
        ratio = (power - 107 / 128).clamp(min=0) / (2413 / 128 - 2392 / 128 * power)
        return ratio ** (8192 / 1305)
    bright = (((signal - 0.55991073) / 0.17883277).exp() + 0.28466892) / 12
    return torch.where(signal <= 0.5, signal**2 / 3, bright)


def _tone_mapped(light: Tensor, picture: av.VideoFrame) -> Tensor:
    if picture.color_trc == _HLG:
        nits = _HLG_PEAK_NITS * light * _mix(light, _BT2020_LUMINANCE).clamp(min=0) ** 0.2
    else:
        nits = _PQ_PEAK_NITS * light
    if picture.color_primaries in (_BT2020_PRIMARIES, _UNSPECIFIED):
        nits = _mix(nits, _BT2020_TO_BT709)
    relative = nits.clamp(min=0) / _WHITE_NITS
    # All three channels are scaled alike, which keeps the hue.
    peak = relative.amax(-1, keepdim=True).clamp(min=_KNEE)
    rolled = 1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)
    return _bytes((relative * rolled / peak) ** (1 / _DISPLAY_GAMMA))


def _mix(channels: Tensor, matrix: Sequence[Sequence[float]]) -> Tensor:
    return channels @ torch.tensor(matrix, dtype=torch.float32).T


def _inverse(matrix: Sequence[Sequence[int]]) -> list[list[float]]:
    """Of a matrix in 4096ths."""
    inverse: list[list[float]] = np.linalg.inv(np.array(matrix) / 4096).tolist()
    return inverse


def _unit(samples: np.ndarray) -> Tensor:
    return torch.from_numpy(samples.astype(np.float32)) / 65535


def _bytes(signal: Tensor) -> Tensor:
    return (255 * signal.clamp(0, 1)).round().byte()
