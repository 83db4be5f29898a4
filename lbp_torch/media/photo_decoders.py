"""Open a photo's main picture with the library that can decode it."""

import io
import os
import struct
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import PIL
import pillow_heif
from PIL import ExifTags, Image

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Status
from lbp_torch.media import signatures
from lbp_torch.media.container import open_container
from lbp_torch.media.jpeg import END_MARKER, JpegStream
from lbp_torch.media.jpeg_xl import JpegXlHeader
from lbp_torch.media.srgb import from_linear
from lbp_torch.media.tiff import Tiff

MAX_PHOTO_PIXELS = 260_000_000
FACT_TAGS = [ExifTags.Base[n] for n in ("Make", "Model", "Software", "DateTime", "Orientation")]
DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, IndexError, TypeError, struct.error)
"""What Pillow's plugins raise on damaged data."""

_PILLOW_FORMATS = (
    *("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "JPEG2000", "PPM", "AVIF", "HEIF"),
    *("PSD", "QOI", "SUN", "PCX"),
)
_FFMPEG_OPTIONS = {
    "err_detect": "explode",  # or damage would be painted over
    "max_pixels": str(2 * MAX_PHOTO_PIXELS),
}


@dataclass(kw_only=True)
class Photo:
    image: Image.Image
    """As stored: its orientation and profile are still to be applied."""
    format: str
    decoder: str = f"pillow {PIL.__version__}"
    problems: list[str] = field(default_factory=list)


def open_photo(path: Path, file: BinaryIO) -> Photo:
    """Pillow decodes lazily, so ``file`` must stay open, and ``DECODING_ERRORS`` may come later."""
    head = file.read(signatures.HEAD_BYTES)
    if signatures.RAW_PHOTO.match(head):
        return _raw(file)
    if signatures.TIFF.match(head):
        return _tiff(path, file)
    if (image := open_with_pillow(path, file)) is None:
        return _by_ffmpeg(path, file)
    _check_size(*image.size)
    photo = Photo(image=image, format=str(image.format))
    if image.format in ("JPEG", "MPO"):  # an MPO's other pictures are previews and gain maps
        _check_jpeg(photo, file)
    elif image.format != "PSD":  # its frames are the layers of the one picture
        photo.problems += _other_pictures(getattr(image, "n_frames", 1))
    return photo


def open_with_pillow(path: Path, file: BinaryIO) -> Image.Image | None:
    """Read the header alone. None if the format is not one that is left to Pillow."""
    file.seek(0)
    head, size = file.read(signatures.HEAD_BYTES), file.seek(0, os.SEEK_END)
    # Pillow takes many other files for TGA, which has no signature.
    is_tga = path.suffix.lower() == ".tga" or signatures.is_tga(head, size)
    try:
        return open_unlimited(file, (*_PILLOW_FORMATS, "TGA") if is_tga else _PILLOW_FORMATS)
    except DECODING_ERRORS:
        return None


def open_unlimited(source: Path | BinaryIO, formats: tuple[str, ...] | None = None) -> Image.Image:
    """Open without Pillow's limit, which turns down 200 megapixels with no word of the size."""
    pillow_heif.register_heif_opener()
    Image.init()
    known = formats and [name for name in formats if name in Image.OPEN]
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        return Image.open(source, formats=known)
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PHOTO_PIXELS:
        limit = f"the limit is {MAX_PHOTO_PIXELS // 10**6} megapixels"
        raise MediaError(f"The picture is {width}x{height}; {limit}.", Status.REFUSED)


def _other_pictures(count: int) -> list[str]:
    return [f"It holds {count} pictures; one was examined."] if count > 1 else []


def _check_jpeg(photo: Photo, file: BinaryIO) -> None:
    file.seek(0)
    stream = JpegStream.parse(file.read())
    is_whole = stream.is_whole()
    if not stream.has_end_marker:
        if not is_whole:
            raise EOFError("the JPEG data ends before the picture does")
        photo.image = open_unlimited(io.BytesIO(stream.data + END_MARKER), ("JPEG",))
    elif not is_whole:
        photo.problems.append(
            "The JPEG data is damaged or cut short: the picture's end is missing."
        )


def _tiff(path: Path, file: BinaryIO) -> Photo:
    tiff = Tiff(file)
    main, first = tiff.main(), tiff.directories[0]
    _check_size(*main.size)
    if any(directory.is_sensor_data for directory in tiff.directories):
        return _raw(file)
    if main is not first:
        photo = Photo(image=open_unlimited(tiff.starting_at(main), ("TIFF",)), format="TIFF")
        if not first.is_page:  # a thumbnail in front carries the tags of the whole file
            for tag in first.tags.keys() & FACT_TAGS:
                photo.image.getexif().setdefault(tag, first.tags[tag])
    elif image := open_with_pillow(path, file):
        photo = Photo(image=image, format="TIFF")
    else:
        photo = _by_ffmpeg(path, file)
    photo.problems += _other_pictures(len(tiff.pages))
    if tiff.is_broken:
        photo.problems.append("The file is damaged or cut short: one of its pictures is missing.")
    if not main.is_page:
        photo.problems.append("Only a thumbnail was found and examined, and no main picture.")
    return photo


def _raw(file: BinaryIO) -> Photo:
    """Develop the sensor's data. A preview is never used: it may show something else."""
    import rawpy

    file.seek(0)
    try:
        with rawpy.imread(file) as raw:
            _check_size(raw.sizes.width, raw.sizes.height)
            rgb = raw.postprocess(use_camera_wb=True)
    except rawpy.LibRawError as error:
        raise MediaError(
            "It is a raw photo that is damaged, or of a kind that LibRaw cannot decode. Its "
            "thumbnail was not examined. Develop it to TIFF with the camera's software, and scan "
            "that."
        ) from error
    return Photo(image=Image.fromarray(rgb), format="RAW", decoder=f"rawpy {version('rawpy')}")


def _by_ffmpeg(path: Path, file: BinaryIO) -> Photo:
    with open_container(path) as container:
        name = container.format.name
        if name.startswith("jpegxl"):
            return _jpeg_xl(file)
        streams = [stream for stream in container.streams.video if stream.codec_context]
        if not streams:
            raise MediaError("FFmpeg has no decoder for this kind of picture.")
        # An icon has several sizes.
        stream = max(streams, key=lambda one: one.codec_context.width * one.codec_context.height)
        decoder = stream.codec_context
        _check_size(decoder.width, decoder.height)
        decoder.options, decoder.thread_count = dict(_FFMPEG_OPTIONS), 1
        try:
            picture = next(container.decode(stream), None)
        except av.FFmpegError:
            picture = None
        if picture is None or picture.is_corrupt:
            raise MediaError("The picture is damaged, cut short, or of a kind that has no decoder.")
        _check_size(picture.width, picture.height)
        layout = picture.format
        has_alpha = layout.has_palette or any(part.is_alpha for part in layout.components)
        if decoder.name == "exr":  # DPX files claim linear light too, and seldom hold it
            pixels = from_linear(picture.to_ndarray(format="rgba64le", threads=1))
        else:
            pixels = picture.to_ndarray(format="rgba" if has_alpha else "rgb24", threads=1)
        return Photo(
            image=Image.fromarray(pixels),
            format=name.removesuffix("_pipe").upper(),
            decoder=f"pyav {av.__version__}",
        )


def _jpeg_xl(file: BinaryIO) -> Photo:
    """PyAV's FFmpeg recognises JPEG XL, but is built without a decoder for it."""
    import imagecodecs

    file.seek(0)
    data = file.read()
    header = JpegXlHeader.parse(data)
    _check_size(header.width, header.height)
    try:
        pixels = imagecodecs.jpegxl_decode(data, index=0, numthreads=1)
    except RuntimeError as error:
        raise ValueError("libjxl could not decode it") from error
    if header.white != 255:
        pixels = (pixels * np.float32(255 / header.white)).clip(0, 255).round().astype(np.uint8)
    return Photo(
        image=Image.fromarray(pixels),
        format="JPEGXL",
        decoder=f"imagecodecs {imagecodecs.__version__}",
        problems=["It is animated; one picture was examined."] if header.is_animated else [],
    )
