"""Masks that users draw: bright means marked; dark or transparent does not."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from lbp_torch.core.errors import SettingsError


def read_mask(path: Path) -> Tensor:
    """Return an ``(H, W)`` bool tensor."""
    try:
        with Image.open(path) as image:
            has_palette = image.mode == "P"
            bands = ImageOps.exif_transpose(image).convert("RGBA").split()
    except OSError as error:
        cause = error.strerror or "it is not a picture, or is damaged"
        raise SettingsError(f"cannot read the mask {path}: {cause}") from error
    red, green, blue, alpha = map(np.asarray, bands)
    brightness = np.maximum(np.maximum(red, green), blue) * (alpha > 127)
    # Label images number their objects from 1, or give them palette colours, some of them dark.
    labelled = has_palette or brightness.max() < 64
    return torch.from_numpy(brightness > (0 if labelled else brightness.max() // 2))
