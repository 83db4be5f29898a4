"""The steps of Greeshma and Anish's method, by the numbers of their section 3."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.core.results import Box
from lbp_torch.detectors.splice.faces import shrink

FACE_SIDE = 60
_PHOTO_PIXELS, _FRAME_PIXELS = 310_000, 80_000  # a map's; a video has many frames
_SUPERPIXEL = 5  # in a picture of half the map's size

Maps = dict[str, Tensor]
"""``(B, 3, H, W)`` chromaticities, by estimator: ``iic``, and Carvalho's second, ``grey``."""


def estimate_illuminant(
    rgb: Tensor, *, still: bool, only: Sequence[Box] = (), device: torch.device | str = "cpu"
) -> Maps:
    """Step 1: paint the whole of ``(H, W, 3)`` uint8 with the colour of its light.

    Highlights (Eq. 1 and 2) count most in the inverse-intensity lines (Eq. 3). With ``only``, the
    lines are fitted just in the superpixels that those boxes touch, which gives them the same.
    """
    scale = min((_PHOTO_PIXELS if still else _FRAME_PIXELS) / rgb[..., 0].numel(), 1) ** 0.5
    size = [max(round(side * scale), 2) for side in rgb.shape[:2]]
    picture = shrink(rgb.permute(2, 0, 1), size)
    half = shrink(picture, [side // 2 for side in size])[None].to(device)
    labels = ops.superpixels(half, size=_SUPERPIXEL)[None].float()
    labels, picture = functional.interpolate(labels, size)[0].long(), picture[None].to(device)
    wanted = None
    if only:
        touched = [_within(labels, box, rgb.shape[1]).flatten() for box in only]
        flags = labels.new_zeros(int(labels.max()) + 1, dtype=torch.bool)
        wanted = flags.index_fill_(0, torch.cat(touched), True)[labels]
    return {
        "iic": ops.iic_map(picture, labels, mask=wanted, glossy=ops.highlights(picture)),
        "grey": ops.grey_world_map(picture, labels, sigma=1),
    }


def extract_faces(maps: Maps, boxes: Sequence[Box], width: int) -> Maps:
    """Step 2: crop each face from the maps of a picture that is so wide."""
    size = FACE_SIDE, FACE_SIDE
    return {
        name: torch.cat([functional.interpolate(_within(own, box, width), size) for box in boxes])
        for name, own in maps.items()
    }


def _within(maps: Tensor, box: Box, width: int) -> Tensor:
    x, y, across, down = (int(value * maps.shape[-1] / width) for value in box)
    y = min(y, maps.shape[-2] - 1)
    return maps[..., y : y + down + 1, x : x + across + 1]


def describe_faces(faces: Maps) -> dict[str, Tensor]:
    """Step 3: HOG's 81 values and IFLT's 200, of each face's maps in grey."""
    features = {}
    for name, (red, green, blue) in ((name, own.unbind(1)) for name, own in faces.items()):
        grey = ((0.299 * red + 0.587 * green + 0.114 * blue) * 255).round().byte()
        features[f"{name}_hog"], features[f"{name}_iflt"] = ops.hog(grey), ops.iflt(grey)
    return features


def pair_faces(first: Tensor, second: Tensor) -> Tensor:
    """Step 4: join two faces' descriptors, each value's lesser first, so that order is no cue."""
    return torch.cat([torch.minimum(first, second), torch.maximum(first, second)], 1).sqrt()


def worst_pair(margins: Tensor, pairs: Tensor) -> Tensor:
    """Step 5's rule: one inconsistent pair flags the image. Return each face's greatest margin."""
    worst = margins.new_full((int(pairs.max()) + 1,), -torch.inf)
    return worst.scatter_reduce_(0, pairs.flatten(), margins.repeat(2), "amax")
