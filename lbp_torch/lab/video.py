"""Whole clips in memory, as ``(T, H, W, 3)`` uint8 RGB arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.stream import VideoStream

from lbp_torch.core.spans import Span
from lbp_torch.media.colour import colour_of
from lbp_torch.media.geometry import Geometry
from lbp_torch.media.pyav_reader import PyAVReader

Size = tuple[int, int]
"""Width and height."""


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """A constant quality, or an average bitrate."""

    crf: int | None = None
    kilobits: int | None = None
    codec: str = "libx264"
    options: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.crf is None) == (self.kilobits is None):
            raise ValueError(f"give a CRF or a bitrate, got {self.crf} and {self.kilobits}")

    @classmethod
    def of(cls, codec: str, *, crf: int | None = None, kilobits: int | None = None) -> "Encoding":
        """``codec`` is one of ``choices.CODEC_NAMES``."""
        if codec == "hevc":
            quiet = "log-level=none:pools=none:frame-threads=1"
            options = {"preset": "superfast", "x265-params": quiet}
            return cls(crf=crf, kilobits=kilobits, codec="libx265", options=options)
        if codec == "mpeg4":
            # It has no CRF, so it gets the quantiser with about the same step: 3 for CRF 23.
            fixed = str(min(max(round(3 * 2 ** (((crf or 0) - 23) / 6)), 2), 31))
            options = {} if crf is None else {"qmin": fixed, "qmax": fixed}
            return cls(crf=crf, kilobits=kilobits, codec=codec, options=options)
        return cls(crf=crf, kilobits=kilobits)

    @property
    def label(self) -> str:
        codec = {"libx265": "hevc-", "mpeg4": "mpeg4-"}.get(self.codec, "")
        return codec + (f"crf{self.crf}" if self.kilobits is None else f"{self.kilobits}k")


def read_clip(
    path: Path, *, limit: int, start: int = 0, size: Size | None = None, shrink: int = 1
) -> tuple[np.ndarray, Fraction]:
    """Read frames as a player shows them, at an even size, up to any damage; and their rate."""
    frames, seconds = [], []
    reader = PyAVReader(path, span=Span(start, start + limit))
    for frame, picture in reader.pictures():
        if frame.fault:
            break
        geometry = frame.geometry
        width, height = size or (geometry.width // shrink, geometry.height // shrink)
        if not (geometry.transposed or geometry.mirror_x or geometry.mirror_y):
            # The resizing below stretches wide pixels more smoothly.
            geometry = Geometry.plain(geometry.stored_width, geometry.stored_height)
        rgb = colour_of(picture, geometry, reader.stream.crop).contiguous().numpy()
        frames.append(resize(rgb, (width // 2 * 2, height // 2 * 2)))
        seconds.append(frame.seconds)
    return np.array(frames, np.uint8), rate_of(seconds)


def rate_of(seconds: Sequence[float]) -> Fraction:
    span = seconds[-1] - seconds[0] if seconds else 0
    rate = Fraction((len(seconds) - 1) / span).limit_denominator(1001) if span else Fraction(25)
    return min(max(rate, Fraction(1)), Fraction(240))


def write_clip(
    path: Path,
    frames: np.ndarray,
    encoding: Encoding,
    rate: Fraction,
    ticks: Sequence[int] | None = None,
) -> None:
    pictures = (av.VideoFrame.from_ndarray(np.ascontiguousarray(frame)) for frame in frames)
    write_pictures(path, pictures, encoding, rate, ticks)


def write_pictures(
    path: Path,
    pictures: Iterable[av.VideoFrame],
    encoding: Encoding,
    rate: Fraction,
    ticks: Sequence[int] | None = None,
) -> None:
    """``ticks`` times the frames, in periods of ``rate``; by default they are one apart."""
    options = dict(encoding.options)
    if encoding.crf is not None and "qmin" not in options:
        options["crf"] = str(encoding.crf)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, av.open(file, "w") as container:
        stream = container.add_stream(encoding.codec, rate, options)
        assert isinstance(stream, VideoStream)
        encoder = stream.codec_context
        encoder.pix_fmt = "yuvj420p" if encoding.codec == "mjpeg" else "yuv420p"
        encoder.thread_count = 1  # the same bytes on any number of cores
        if encoding.kilobits is not None:
            encoder.bit_rate = 1000 * encoding.kilobits
        for index, picture in enumerate(pictures):
            if not index:
                encoder.width, encoder.height = picture.width, picture.height
            picture.pts, picture.time_base = ticks[index] if ticks else index, 1 / rate
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


def resize(picture: np.ndarray, size: Size) -> np.ndarray:
    shrinking = size[0] * size[1] < picture.shape[0] * picture.shape[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def to_bytes(values: np.ndarray) -> np.ndarray:
    rounded: np.ndarray = (values + 0.5).clip(0, 255).astype(np.uint8)
    return rounded


def grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
