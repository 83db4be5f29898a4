"""Any Pillow image into 8-bit sRGB, as a viewer shows it."""

import io
import math

import numpy as np
from PIL import Image, ImageCms


def to_srgb(image: Image.Image, *, max_pixels: int | None = None) -> np.ndarray:
    """Return ``(H, W, 3)`` uint8, averaged down by a whole factor if it has over ``max_pixels``."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.has_transparency_data or image.mode in ("1", "P"):
        image = image.convert("RGBA")
    if max_pixels and (factor := math.ceil(math.sqrt(image.width * image.height / max_pixels))) > 1:
        image = image.reduce(factor)
    if image.mode == "RGBA":  # what is transparent is not part of the picture
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return np.array((_converted(image, profile) if profile else image).convert("RGB"))


def from_linear(rgba: np.ndarray) -> np.ndarray:
    """Take ``(H, W, 4)`` uint16 in proportion to the light. Return it as uint8 sRGB, with alpha."""
    light = np.linspace(0, 1, 2**16)
    curve = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    pixels: np.ndarray = (255 * curve).round().astype(np.uint8)[rgba]
    pixels[..., 3] = rgba[..., 3] >> 8
    return pixels


def _converted(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        target = ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(image, io.BytesIO(profile), target, outputMode="RGB")  # type: ignore[arg-type, unused-ignore]
    except ImageCms.PyCMSError:
        return image  # viewers, too, show a picture with an unusable profile as it is
    return converted or image
