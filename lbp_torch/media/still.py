"""Photos, upright and in sRGB, as a viewer shows them."""

import io
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import pi_heif
import PIL
import torch
from PIL import ExifTags, Image, ImageCms, ImageOps

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Status
from lbp_torch.media.array_reader import rgb_to_luma
from lbp_torch.media.container import TAG_LENGTH, open_container
from lbp_torch.media.frames import Frame, ReadLog
from lbp_torch.media.geometry import Geometry

MOST_PHOTO_PIXELS = 260_000_000
_MOST_EXAMINED_PIXELS = 26_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "JPEG2000", "PPM", "AVIF", "HEIF")
# Phones put previews and gain maps behind a JPEG; a Motion JPEG stream has many more pictures.
_LEAST_STREAM_PICTURES = 8


def is_still(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with _open(path) as image:
            kind, animated = image.format, getattr(image, "is_animated", False)
    except (OSError, ValueError, SyntaxError, EOFError):
        return False  # the video reader names the cause
    if kind != "JPEG":
        return not (animated and kind in ("PNG", "AVIF", "GIF"))
    try:
        with open_container(path) as container:
            return (
                len(list(islice(container.demux(), _LEAST_STREAM_PICTURES + 1)))
                <= _LEAST_STREAM_PICTURES
            )
    except (MediaError, av.FFmpegError):
        return True


class StillReader:
    def __init__(self, path: Path) -> None:
        self.log = ReadLog(decoder=f"pillow {PIL.__version__}", media="image")
        self._path = path

    def frames(self) -> Iterator[Frame]:
        rgb, (width, height) = self.read()
        colour = torch.from_numpy(rgb)
        yield Frame(
            luma=torch.cat([rgb_to_luma(band) for band in colour.split(256)]),
            colour=lambda: colour,
            still=True,
            seconds=0.0,
            geometry=Geometry(
                stored_width=rgb.shape[1], stored_height=rgb.shape[0], width=width, height=height
            ),
        )

    def read(self) -> tuple[np.ndarray, tuple[int, int]]:
        """Return ``(H, W, 3)`` uint8, reduced if it is huge, and the size as displayed."""
        try:
            with _open(self._path) as image:
                if image.width * image.height > MOST_PHOTO_PIXELS:
                    raise MediaError(
                        f"The picture is {image.width}x{image.height}; the limit is "
                        f"{MOST_PHOTO_PIXELS // 10**6} megapixels.",
                        Status.REFUSED,
                    )
                if image.format != "MPO" and (count := getattr(image, "n_frames", 1)) > 1:
                    self.log.problems.append(f"It holds {count} pictures; one was examined.")
                self.log.facts = _facts(image)
                ImageOps.exif_transpose(image, in_place=True)
                return np.array(
                    _in_srgb(_reduced(image), image.info.get("icc_profile"))
                ), image.size
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            raise MediaError(f"The picture is damaged or cut short ({error}).") from error


def _open(path: Path) -> Image.Image:
    pi_heif.register_heif_opener()
    Image.init()
    # Pillow's own limit would turn down a phone's 200 megapixels, with no word of the size.
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        return Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN])
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def _facts(image: Image.Image) -> dict[str, Any]:
    exif, names = image.getexif(), ("Make", "Model", "Software", "DateTime", "Orientation")
    tags = {n: str(exif[ExifTags.Base[n]])[:TAG_LENGTH] for n in names if ExifTags.Base[n] in exif}
    size = f"{image.width}x{image.height}"
    return {
        "container": image.format,
        "pixel_format": image.mode,
        "stored_size": size,
        "tags": tags,
    }


def _reduced(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.has_transparency_data or image.mode in ("1", "P"):
        image = image.convert("RGBA")
    factor = math.ceil(math.sqrt(image.width * image.height / _MOST_EXAMINED_PIXELS))
    return image.reduce(factor) if factor > 1 else image


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode == "RGBA":  # what is transparent is not part of the picture
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if profile:
        try:
            target = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), target, outputMode="RGB"
            )  # type: ignore[arg-type, unused-ignore]
            image = converted or image
        except ImageCms.PyCMSError:
            pass  # viewers, too, show a picture with an unusable profile as it is
    return image.convert("RGB")
