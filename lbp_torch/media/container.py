"""Open one file with FFmpeg, and nothing but that file."""

import logging
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.logging
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.video.stream import VideoStream

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Status
from lbp_torch.media.geometry import Crop
from lbp_torch.media.recognition import TEXT_FORMATS, check_head, diagnose, lenient_tags

_OPTIONS = {
    # Without this, a playlist named .mp4 makes FFmpeg read the files that it lists.
    "protocol_whitelist": "none",
    # Generated timestamps are scrambled on AVI with B-frames.
    "fflags": "-genpts",
}
MAX_VIDEO_PIXELS = 70_000_000
TAG_LENGTH, _MAX_TAGS = 200, 24
_INVALID_SIZE = re.compile(r"Picture size (\d+)x(\d+) is invalid")
_CROP = re.compile(r"^ +Frame cropping: (\d+)/(\d+)/(\d+)/(\d+)$", re.IGNORECASE | re.MULTILINE)

Message = tuple[int, str, str]
"""A line of FFmpeg's log: its level, its source and its text."""


@contextmanager
def open_container(path: Path, accelerator: HWAccel | None = None) -> Iterator[InputContainer]:
    """Open a file by its content alone. Raises ``MediaError`` with the cause."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise MediaError("It is not a regular file.")
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    except OSError as error:
        raise MediaError(f"The file could not be opened: {error.strerror}.") from error
    # A descriptor has no name for FFmpeg to read a protocol or a format into.
    with os.fdopen(descriptor, "rb") as file:
        head = file.read(1024)
        check_head(path, head)
        file.seek(0)
        _listen_to_ffmpeg()
        with av.logging.Capture() as messages:
            try:
                container = av.open(
                    file, "r", container_options=_OPTIONS, hwaccel=accelerator, **lenient_tags()
                )
            except (av.FFmpegError, OSError) as error:
                _check_logged_size(messages)
                raise MediaError(diagnose(path, head, error.strerror)) from error
        with container:
            if not any(s.codec_context and s.codec_context.width for s in video_streams(container)):
                _check_logged_size(messages)
            yield container


def _listen_to_ffmpeg() -> None:
    """Much damage shows only in FFmpeg's log, and concealment only at this level."""
    av.logging.set_level(max(av.logging.get_level() or 0, av.logging.INFO))
    av.logging.set_skip_repeated(False)
    logger = logging.getLogger("libav")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())  # or Python would print each message


def check_size(width: int, height: int) -> None:
    if width * height > MAX_VIDEO_PIXELS:
        limit = f"the limit for video is {MAX_VIDEO_PIXELS // 10**6} megapixels"
        raise MediaError(f"The picture is {width}x{height}; {limit}.", Status.REFUSED)


def _check_logged_size(messages: Sequence[Message]) -> None:
    """FFmpeg turns the largest pictures down itself, and gives their size only in its log."""
    for _, _, text in messages:
        if size := _INVALID_SIZE.match(text):
            check_size(int(size[1]), int(size[2]))


def video_streams(container: InputContainer) -> list[VideoStream]:
    return [] if container.format.name in TEXT_FORMATS else list(container.streams.video)


def codec_of(stream: VideoStream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"


def crops_of(container: InputContainer) -> dict[int, Crop]:
    """By stream, what a player cuts off: MP4's clean aperture, or Matroska's pixel crop."""
    # PyAV 18 shows a stream's side data nowhere else.
    description: str = container.dumps_format()  # type: ignore[attr-defined, unused-ignore]
    _, *parts = re.split(r"^ +Stream #0:(\d+)", description, flags=re.MULTILINE)
    return {
        int(index): Crop(*map(int, crop.groups()))
        for index, text in zip(parts[::2], parts[1::2], strict=True)
        if (crop := _CROP.search(text))
    }


def facts_of(container: InputContainer, stream: VideoStream) -> dict[str, Any]:
    codec, sound = stream.codec_context, container.streams.audio
    tags = list({**stream.metadata, **container.metadata}.items())[:_MAX_TAGS]
    aspect = stream.sample_aspect_ratio
    facts = {
        "container": container.format.long_name,
        "codec": codec.codec.long_name,
        "profile": codec.profile,
        "pixel_format": codec.pix_fmt,
        "stored_size": f"{codec.width}x{codec.height}",
        "pixel_aspect": aspect and str(Fraction(aspect.numerator, aspect.denominator)),
        "frame_rate": stream.average_rate and round(float(stream.average_rate), 3),
        "bit_rate": codec.bit_rate or container.bit_rate,
        "sound": sound[0].codec_context.name if sound and sound[0].codec_context else None,
        "tags": {_printable(name): _printable(value) for name, value in tags},
    }
    return {name: value for name, value in facts.items() if value}


def _printable(tag: str) -> str:
    return tag.encode(errors="surrogateescape").decode(errors="replace")[:TAG_LENGTH]
