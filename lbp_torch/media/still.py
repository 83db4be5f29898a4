"""Photos, upright and in sRGB, as a viewer shows them."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
import PIL
import torch
from av.container import InputContainer
from PIL import ImageOps

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Note
from lbp_torch.media import signatures
from lbp_torch.media.array_reader import rgb_to_luma
from lbp_torch.media.container import TAG_LENGTH, open_container
from lbp_torch.media.frames import Frame, ReadLog
from lbp_torch.media.geometry import Geometry
from lbp_torch.media.photo_decoders import (
    DECODING_ERRORS,
    FACT_TAGS,
    Photo,
    open_photo,
    open_with_pillow,
)
from lbp_torch.media.recognition import TEXT_FORMATS
from lbp_torch.media.srgb import to_srgb

_MAX_EXAMINED_PIXELS = 26_000_000
# Phones put previews and gain maps behind a JPEG; a Motion JPEG stream has many more pictures.
_MIN_STREAM_PICTURES = 8
_FFMPEG_STILLS = ("_pipe", "fits", "alias_pix", "brender_pix", "msp")
# An MP4's first box, and the name of its second. A HEIF's second is "meta".
_MP4_START = re.compile(
    rb"ftyp(?<=\0\0\0.ftyp)[ -~]{4}.{8,64}?(moov|mdat|moof|free|wide|skip|uuid)", re.DOTALL
)
_MAX_SEARCHED_BYTES = 2**26


def is_still(path: Path) -> bool:
    """Whether a file is a photo, even a damaged one. If not, the video reader names any fault."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(signatures.HEAD_BYTES)
            if signatures.TIFF.match(head) or signatures.RAW_PHOTO.match(head):
                return True
            if (image := open_with_pillow(path, file)) is None:
                return not signatures.VIDEO.match(head) and _is_still_to_ffmpeg(path)
            if image.format == "JPEG":
                return not _is_jpeg_stream(path) or _embedded_video_offset(file) is not None
            is_animated = getattr(image, "is_animated", False)
            return not (is_animated and image.format in ("PNG", "AVIF", "GIF"))
    except DECODING_ERRORS:
        return False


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
            with self._path.open("rb") as file:
                photo = open_photo(self._path, file)
                self.log.decoder, self.log.problems = photo.decoder, photo.problems
                self.log.facts, image = _facts(photo), photo.image
                ImageOps.exif_transpose(image, in_place=True)
                rgb = to_srgb(image, max_pixels=_MAX_EXAMINED_PIXELS)
                self.log.notes = _notes(file)
                return rgb, image.size
        except DECODING_ERRORS as error:
            raise MediaError(f"The picture is damaged or cut short ({error}).") from error


def _is_still_to_ffmpeg(path: Path) -> bool:
    try:
        with open_container(path) as container:
            name = container.format.name
            if name == "ico" or name.startswith("jpegxl"):
                return True
            is_picture = name.endswith(_FFMPEG_STILLS) and name not in TEXT_FORMATS
            return is_picture and not _has_packets(container, 2)
    except (MediaError, av.FFmpegError):
        return False


def _is_jpeg_stream(path: Path) -> bool:
    try:
        with open_container(path) as container:
            return _has_packets(container, _MIN_STREAM_PICTURES)
    except (MediaError, av.FFmpegError):
        return False


def _has_packets(container: InputContainer, count: int) -> bool:
    packets = (packet for packet in container.demux() if packet.size)
    return next(islice(packets, count - 1, None), None) is not None


def _embedded_video_offset(file: BinaryIO) -> int | None:
    """Find a motion photo's MP4 by its own header: each maker points to it in another way."""
    file.seek(0)
    match = _MP4_START.search(file.read(_MAX_SEARCHED_BYTES), 32)  # past the photo's own ftyp
    return match.start() - 4 if match else None


def _notes(file: BinaryIO) -> list[Note]:
    if (offset := _embedded_video_offset(file)) is None:
        return []
    text = (
        f"It is a motion photo. Its embedded video, from byte {offset}, was not examined: "
        "extract it and scan it separately."
    )
    return [Note.at(0, 0.0, kind="embedded_video", text=text)]


def _facts(photo: Photo) -> dict[str, Any]:
    image, exif = photo.image, photo.image.getexif()
    return {
        "container": photo.format,
        "pixel_format": image.mode,
        "stored_size": f"{image.width}x{image.height}",
        "tags": {tag.name: str(exif[tag])[:TAG_LENGTH] for tag in FACT_TAGS if tag in exif},
    }
