"""How each face looks: its light, colour and texture. Only the inner face is used."""

from collections.abc import Sequence
from statistics import median

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.core.results import Box
from lbp_torch.detectors.splice.faces import shrink
from lbp_torch.detectors.splice.paper import (
    FACE_SIDE,
    describe_faces,
    estimate_illuminant,
    extract_faces,
)
from lbp_torch.ops.illuminant import gaussian_blur

PAPER_GROUPS = ("iic_hog", "iic_iflt", "grey_hog", "grey_iflt")
LIGHTING_GROUPS = ("colour", "shading")
GROUPS = (*PAPER_GROUPS, *LIGHTING_GROUPS, "texture")

_SUPERPIXEL = 12
_CANVAS, _NATIVE_WIDTH = 96, 110
_TONES = (0.0, 0.03, 0.15, 0.4, 0.7, 0.92, 0.985, 1.0)
_BAND_SIGMAS = (0.6, 1.2, 2.4, 4.8)
_MIN_COLOUR_LEVELS = 1.2
_BLACK = 10.0  # added before a logarithm, so that shadows' noise has no colour

Features = dict[str, Tensor]
"""``(faces, values)`` by group; also each face's ``width``, and its skin's ``lightness`` as L*."""


def measure_faces(
    rgb: Tensor,
    boxes: Sequence[Box],
    device: torch.device | str = "cpu",
    *,
    still: bool = True,
    whole_maps: bool = True,
) -> Features:
    """Measure the boxed faces of ``(H, W, 3)`` uint8 on a device. The result is on the CPU."""
    crops = _crops(rgb, boxes).to(device)
    if whole_maps:
        whole = estimate_illuminant(rgb, still=still, only=boxes, device=device)
        maps = extract_faces(whole, boxes, rgb.shape[1])
    else:
        labels = ops.superpixels(crops, size=_SUPERPIXEL)
        maps = {
            "iic": ops.iic_map(crops, labels),
            "grey": ops.grey_world_map(crops, labels, sigma=1),
        }
    inner = _ellipse(FACE_SIDE, crops.new_full((1, 2), FACE_SIDE).float())[0]
    pixels = crops.float()[:, :, inner]
    lights = [
        _chroma(255 * lit[:, :, inner].mean(2, keepdim=True))[..., 0] for lit in maps.values()
    ]
    skin = _luma(pixels).quantile(0.6, 1, keepdim=True)
    features = describe_faces(maps) | {
        "colour": torch.cat([_colour(pixels), *lights], 1),
        "shading": torch.cat([_shading(pixels, inner), _patches(crops)], 1),
        "texture": _texture(rgb, boxes, device),
        "width": skin.new_tensor([box[2:3] for box in boxes]),
        "lightness": 116 * ((skin / 255 + 0.055) / 1.055) ** 0.8 - 16,
    }
    return {name: values.cpu() for name, values in features.items()}


def has_colour(rgb: Tensor, boxes: Sequence[Box]) -> bool:
    """Whether the faces hold more than one hue. A sepia print or a night camera's tint does not."""
    pixels = _crops(rgb, boxes).transpose(0, 1).flatten(1)[:, ::7].double()
    # In a toned picture, colour is a function of brightness.
    powers = torch.stack([(pixels.mean(0) / 128 - 1) ** power for power in range(6)], 1)
    tints = (pixels - pixels.mean(0)).T
    rest = tints - powers @ torch.linalg.lstsq(powers, tints, driver="gelsd").solution
    return bool(rest.square().mean().sqrt() > _MIN_COLOUR_LEVELS)


def _crops(rgb: Tensor, boxes: Sequence[Box]) -> Tensor:
    parts = (rgb[y : y + h, x : x + w].contiguous().permute(2, 0, 1) for x, y, w, h in boxes)
    return torch.stack([shrink(part, [FACE_SIDE, FACE_SIDE]) for part in parts])


def _colour(pixels: Tensor) -> Tensor:
    """Colour and brightness from the deepest shadow to the highlights, and how colour scatters."""
    luma, count = _luma(pixels), pixels.shape[2]
    ordered = pixels.gather(2, luma.argsort(dim=1, stable=True)[:, None].expand_as(pixels))
    bands = ordered.tensor_split([round(count * share) for share in _TONES[1:-1]], 2)
    tones = torch.stack([band.mean(2) for band in bands], 2)
    chroma = _chroma(pixels)
    # Teeth, the whites of the eyes and gloss are the least red, and show the light's own colour.
    palest = (chroma[:, 0] - 2 * (luma + _BLACK).log() / 8).topk(count // 50, largest=False).indices
    whites = pixels.gather(2, palest[:, None].expand(-1, 3, -1)).mean(2, keepdim=True)
    spread = chroma.quantile(chroma.new_tensor([0.05, 0.25, 0.75, 0.95]), 2).permute(1, 2, 0)
    centred = functional.normalize(chroma - chroma.mean(2, keepdim=True), dim=2)
    parts = [
        _chroma(torch.cat([tones, whites], 2)),
        (_luma(torch.cat([tones, whites], 2)) + _BLACK).log(),
        (spread[..., 2:] - spread[..., :2].flip(2) + 0.01).log(),
        spread[..., ::3],
        (centred[:, 0] * centred[:, 1]).sum(1, keepdim=True),
        (pixels.amax(1) > 250).float().mean(1, keepdim=True).sqrt(),
    ]
    return torch.cat([part.flatten(1) for part in parts], 1)


def _shading(pixels: Tensor, inner: Tensor) -> Tensor:
    """Where the light comes from, how hard it is, and how its colour varies across the face."""
    y, x = (2 * inner.nonzero().T + 1) / FACE_SIDE - 1
    terms = [torch.ones_like(x), x, y, x * x, x * y, y * y, x**3, x * x * y, x * y * y, y**3]
    basis = torch.linalg.qr(torch.stack(terms, 1).cpu().double()).Q
    basis = (basis * basis[0].sign()).float().to(pixels.device) / len(x) ** 0.5
    logs = (_luma(pixels) + _BLACK).log()
    fit = logs @ basis[:, 1:]
    smooth = fit.square().sum(1, keepdim=True)
    rough = (logs.var(1, correction=0, keepdim=True) - smooth).clamp(min=0)
    sizes = (torch.cat([smooth, rough], 1).sqrt() + 0.01).log()
    return torch.cat([fit, (_chroma(pixels) @ basis[:, 1:4]).flatten(1), sizes], 1)


def _patches(crops: Tensor) -> Tensor:
    """The brow, eyes, cheeks and chin against the face's middle, and the blackest spots."""
    rim = FACE_SIDE // 6
    cells = functional.adaptive_avg_pool2d(
        crops[:, :, rim // 2 : -rim // 2, rim:-rim].float(), (5, 2)
    )
    logs = torch.cat([(_luma(cells)[:, None] + _BLACK).log(), _chroma(cells)], 1)
    rows = logs.mean(3) - logs.mean((2, 3))[..., None]
    sides = (logs[..., 0] - logs[..., 1]).abs().mean(2)
    head = crops.float()[
        :, :, _ellipse(FACE_SIDE, crops.new_full((1, 2), 1.25 * FACE_SIDE).float())[0]
    ]
    darkest = _luma(head).topk(head.shape[2] // 100, largest=False).indices
    blacks = head.gather(2, darkest[:, None].expand(-1, 3, -1)).mean(2, keepdim=True)
    parts = [rows, (sides + 0.01).sqrt(), _chroma(blacks), (_luma(blacks) + _BLACK).log()]
    return torch.cat([part.flatten(1) for part in parts], 1)


def _texture(rgb: Tensor, boxes: Sequence[Box], device: torch.device | str = "cpu") -> Tensor:
    """Noise and sharpness by octave, in brightness and in colour, at the picture's own scale."""
    # One factor for all faces, so that they stay comparable.
    factor = max(1, round(median(box[2] for box in boxes) / _NATIVE_WIDTH))
    offsets = torch.arange(_CANVAS * factor) - _CANVAS * factor // 2
    patches = [
        rgb[(offsets + y + h // 2).clamp(y, y + h - 1)][
            :, (offsets + x + w // 2).clamp(x, x + w - 1)
        ]
        for x, y, w, h in boxes
    ]
    canvas = functional.avg_pool2d(
        torch.stack(patches).to(device).permute(0, 3, 1, 2).float(), factor
    )
    luma = _luma(canvas)
    planes = torch.stack([luma, canvas[:, 0] - luma, canvas[:, 2] - luma], 1)
    sizes = canvas.new_tensor([box[2:] for box in boxes]) / factor
    inner = _ellipse(_CANVAS, sizes)[:, None, None]
    levels = torch.stack([planes, *(gaussian_blur(planes, sigma) for sigma in _BAND_SIGMAS)], 2)
    bands = levels.diff(dim=2)
    energy = bands.square()

    def mean(values: Tensor) -> Tensor:
        return (values * inner).sum((3, 4)) / inner.sum((3, 4))

    # A low power follows the smooth skin, and so the noise; a high one, the sharpest edges.
    parts = [
        mean((energy + 1e-3).log()) / 2,
        (mean(energy) + 1e-3).log() / 2,
        (mean(energy[:, :1].square()) + 1e-6).log() / 4,
    ]
    # How colour follows brightness in fine detail: a camera's sharpening and chroma subsampling.
    parts.append(mean(bands[:, 1:] * bands[:, :1]) / (mean(energy[:, :1]) + 0.01))
    parts.append(mean(bands[:, :1] ** 3) / (mean(energy[:, :1]) + 0.01) ** 1.5)
    steps = [luma.diff(dim=axis, n=2, prepend=luma.narrow(axis, 0, 2)).abs() for axis in (1, 2)]
    directions = (mean(torch.stack(steps, 1)[:, None]) + 0.03).log()
    return torch.cat([part.flatten(1) for part in (*parts, directions, sizes[:, :1].log())], 1)


def _ellipse(side: int, sizes: Tensor) -> Tensor:
    """Mark the skin of centred faces of ``(N, 2)`` widths and heights: ``(N, side, side)``."""
    places = torch.arange(side, device=sizes.device) - (side - 1) / 2
    x, y = places / sizes[:, :1], places / sizes[:, 1:]
    return (x[:, None] / 0.38).square() + ((y[..., None] - 0.03) / 0.4).square() < 1


def _luma(rgb: Tensor) -> Tensor:
    return 0.299 * rgb[:, 0] + 0.587 * rgb[:, 1] + 0.114 * rgb[:, 2]


def _chroma(rgb: Tensor) -> Tensor:
    """Warm against cool, and magenta against green. A light's colour shifts both by a constant."""
    red, green, blue = (rgb + _BLACK).log().unbind(1)
    return torch.stack([red - blue, (red + blue) / 2 - green], 1)
