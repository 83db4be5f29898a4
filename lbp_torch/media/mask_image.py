"""Masks that users draw: bright means marked; dark or transparent does not."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from lbp_torch.settings import SettingsError


def read_mask(path: Path) -> Tensor:
    """Return an ``(H, W)`` bool tensor."""
    try:
        with Image.open(path) as image:
            rgba = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
    except OSError as error:
        cause = error.strerror or "it is not a picture, or is damaged"
        raise SettingsError(f"cannot read the mask {path}: {cause}") from error
    brightness = rgba[..., :3].max(-1) * (rgba[..., 3] > 127)
    # Relative, because label images mark with 1 or with a dark palette colour.
    return torch.from_numpy(brightness > brightness.max() // 2)
