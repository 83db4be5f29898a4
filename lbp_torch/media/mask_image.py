"""Masks that users draw: bright means marked; dark or transparent does not."""

from pathlib import Path

import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor

from lbp_torch.core.errors import SettingsError
from lbp_torch.media.photo_decoders import DECODING_ERRORS, MAX_PHOTO_PIXELS, open_unlimited


def read_mask(path: Path) -> Tensor:
    """Return an ``(H, W)`` bool tensor."""
    try:
        with open_unlimited(path) as image:
            if image.width * image.height > MAX_PHOTO_PIXELS:
                raise SettingsError(
                    f"the mask {path} is {image.width}x{image.height}, and the limit is "
                    f"{MAX_PHOTO_PIXELS // 10**6} megapixels: scale it down"
                )
            has_palette = image.mode == "P"
            bands = ImageOps.exif_transpose(image).convert("RGBA").split()
    except SettingsError:
        raise
    except DECODING_ERRORS as error:
        cause = getattr(error, "strerror", None) or "it is not a picture, or is damaged"
        raise SettingsError(f"cannot read the mask {path}: {cause}") from error
    red, green, blue, alpha = map(np.asarray, bands)
    brightness = np.maximum(np.maximum(red, green), blue) * (alpha > 127)
    # Label images number their objects from 1, or give them palette colours, some of them dark.
    labelled = has_palette or brightness.max() < 64
    return torch.from_numpy(brightness > (0 if labelled else brightness.max() // 2))
