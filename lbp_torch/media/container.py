"""Open one file with FFmpeg, and nothing but that file."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Status
from lbp_torch.media.recognition import check_head, diagnose

_OPTIONS = {
    # Without this, a playlist named .mp4 makes FFmpeg read the files that it lists.
    "protocol_whitelist": "none",
    # Generated timestamps are scrambled on AVI with B-frames.
    "fflags": "-genpts",
}
TAG_LENGTH, _MOST_TAGS = 200, 24
# Demuxers that draw text files as video.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf", "svg_pipe"}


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
        try:
            container = av.open(
                file,
                "r",
                container_options=_OPTIONS,
                metadata_errors="replace",
                hwaccel=accelerator,
            )
        except (av.FFmpegError, OSError) as error:
            raise MediaError(diagnose(path, head, error.strerror)) from error
        with container:
            yield container


def video_stream(container: InputContainer) -> VideoStream:
    """Choose the largest video stream, cover art aside."""
    streams = video_streams(container)
    if not streams:
        held = "sound but no video" if container.streams.audio else "no video stream"
        raise MediaError(f"The file holds {held}.", Status.NO_VIDEO)
    decodable = [stream for stream in streams if stream.codec_context is not None]
    if not decodable:
        raise MediaError("FFmpeg has no decoder for this file's video codec.")
    return max(decodable, key=lambda s: s.codec_context.width * s.codec_context.height)


def video_streams(container: InputContainer) -> list[VideoStream]:
    if container.format.name in _TEXT_FORMATS:
        return []
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    return [stream for stream in container.streams.video if not stream.disposition & stills]


def facts_of(container: InputContainer, stream: VideoStream) -> dict[str, Any]:
    codec, sound = stream.codec_context, container.streams.audio
    tags = list({**stream.metadata, **container.metadata}.items())[:_MOST_TAGS]
    facts = {
        "container": container.format.long_name,
        "codec": codec.codec.long_name,
        "profile": codec.profile,
        "pixel_format": codec.pix_fmt,
        "stored_size": f"{codec.width}x{codec.height}",
        "pixel_aspect": stream.sample_aspect_ratio and str(stream.sample_aspect_ratio),
        "frame_rate": stream.average_rate and round(float(stream.average_rate), 3),
        "bit_rate": stream.bit_rate or container.bit_rate,
        "sound": sound[0].codec_context.name if sound and sound[0].codec_context else None,
        "tags": {name[:TAG_LENGTH]: value[:TAG_LENGTH] for name, value in tags},
    }
    return {name: value for name, value in facts.items() if value}


def holds_video(path: Path) -> bool:
    """Whether FFmpeg finds pictures in a file, whatever its name."""
    try:
        with open_container(path) as container:
            return video_stream(container).codec_context.width > 0
    except MediaError:
        return False
