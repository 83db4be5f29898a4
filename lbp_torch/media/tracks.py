"""Which of a file's video streams are video, and which only go with it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from av.stream import Disposition
from av.video.stream import VideoStream

from lbp_torch.core.results import MIN_VIDEO_FRAMES
from lbp_torch.media.container import MAX_VIDEO_PIXELS

# A preview is smaller than QCIF, beside a picture many times the size.
_MIN_CAMERA_PIXELS, _MAX_PREVIEW_SHARE = 176 * 144, 1 / 9
_MAX_SLIDE_RATE = 1
_AUXILIARY = re.compile(r"depth|disparity|alpha|matte", re.IGNORECASE)

PREVIEW = "It is a small preview."
NO_DECODER = "FFmpeg has no decoder for its codec."
TOO_LARGE = f"Its picture is larger than {MAX_VIDEO_PIXELS // 10**6} megapixels."
LOST = "None of its frames could be read."


@dataclass(frozen=True)
class Track:
    stream: VideoStream
    frame_count: int

    @property
    def pixels(self) -> int:
        context = self.stream.codec_context
        return context.width * context.height if context else 0

    @property
    def is_auxiliary(self) -> bool:
        """A label alone proves nothing, and an infrared camera is grey too, so it takes both."""
        context, tags = self.stream.codec_context, self.stream.metadata
        labels = " ".join(tags.get(name, "") for name in ("handler_name", "title"))
        grey = bool(context) and (context.pix_fmt or "").startswith("gray")
        return grey and bool(_AUXILIARY.search(labels))

    @property
    def rank(self) -> tuple[int, ...]:
        """The main stream ranks highest."""
        frames = self.frame_count
        return not self.is_auxiliary, frames >= MIN_VIDEO_FRAMES, min(frames, 2), self.pixels


def as_marked(track: Track) -> str | None:
    """Why the container itself says that a stream is not video."""
    if track.stream.disposition & Disposition.timed_thumbnails:
        return "It is a track of thumbnails."
    if track.stream.disposition & Disposition.attached_pic:
        return "It is cover art."
    return None


def as_companion(track: Track, videos: Sequence[Track]) -> str | None:
    """Why a stream only goes with one of ``videos``. In doubt, it is a camera of its own."""
    main = max(videos, key=lambda video: video.rank)
    stream = track.stream
    if track is main:
        return None
    if track.frame_count == 0:
        return None if len(stream.index_entries) else "It holds no frames."
    if track.frame_count == 1 < main.frame_count or (
        track.frame_count == 2 and main.frame_count >= MIN_VIDEO_FRAMES
    ):
        return "It is a still picture, such as a poster."
    slow = bool(stream.average_rate) and float(stream.average_rate or 0) <= _MAX_SLIDE_RATE
    if slow and track.frame_count < MIN_VIDEO_FRAMES <= main.frame_count:
        return "It is a track of thumbnails."
    if 0 < track.pixels < _MIN_CAMERA_PIXELS and track.pixels <= _MAX_PREVIEW_SHARE * main.pixels:
        return PREVIEW
    return "It is a depth or alpha map." if track.is_auxiliary else None


def obstacle(track: Track) -> str | None:
    """Why a stream that may be real video cannot be examined."""
    if track.stream.codec_context is None:
        return NO_DECODER
    if track.pixels > MAX_VIDEO_PIXELS:
        return TOO_LARGE
    return None if track.frame_count else LOST
