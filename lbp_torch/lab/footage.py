"""Recordings as streams of ``(H, W, 3)`` uint8 YUV pictures.

Editors work in YUV, so what they do not touch reaches the encoder exactly as it was decoded. A trip
through RGB would add rounding noise everywhere.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import av
import cv2
import numpy as np

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Box, Status
from lbp_torch.core.spans import Span
from lbp_torch.lab.video import Size, rate_of, resize
from lbp_torch.media.colour import convert
from lbp_torch.media.gaps import find_gaps
from lbp_torch.media.index import read_index
from lbp_torch.media.pyav_reader import PyAVReader

_TAIL_FRAMES = 16


class Footage(Protocol):
    @property
    def count(self) -> int: ...

    @property
    def size(self) -> Size: ...

    @property
    def rate(self) -> Fraction: ...

    def frames(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """The pictures may be shared: copy one before changing it."""


@dataclass(frozen=True)
class HeldFootage:
    pictures: Sequence[np.ndarray]
    rate: Fraction

    @property
    def count(self) -> int:
        return len(self.pictures)

    @property
    def size(self) -> Size:
        return self.pictures[0].shape[1], self.pictures[0].shape[0]

    def frames(self, start: int, stop: int) -> Iterator[np.ndarray]:
        return iter(self.pictures[start:stop])


class FileFootage:
    """Reads on demand, as stored and at an even size, so a recording may be of any length."""

    def __init__(
        self, path: Path, *, start: int = 0, limit: int | None = None, size: Size | None = None
    ) -> None:
        self._stream, self._start = read_index(path).main, start
        # A file often ends in a few packets that give no picture.
        tail = Span(max(self._stream.frame_count - _TAIL_FRAMES, 0))
        numbers = (frame.number for frame in PyAVReader(path, self._stream, tail).frames())
        self.count = max(0, max(numbers, default=self._stream.frame_count - 1) + 1 - start)
        self.count = min(self.count, limit or self.count)
        width, height = size or (self._stream.width, self._stream.height)
        self.size, self._resized = (width // 2 * 2, height // 2 * 2), size is not None
        self.rate = rate_of(self._stream.seconds.tolist())

    def unbroken(self) -> "FileFootage":
        """The longest part with no hole in its timestamps, which new ones would make a cut."""
        gaps = find_gaps(self._stream.seconds[self._start : self._start + self.count])
        frames, part = (
            max((range(*e) for e in pairwise([0, *gaps, self.count])), key=len),
            copy(self),
        )
        part._start, part.count = self._start + frames.start, len(frames)
        return part

    def frames(self, start: int, stop: int) -> Iterator[np.ndarray]:
        span = Span(self._start + start, self._start + max(min(stop, self.count), start))
        (width, height), last = self.size, span.start - 1
        for frame, picture in PyAVReader(self._stream.path, self._stream, span).pictures():
            last = frame.number
            yuv = unpack(picture)
            fits = not self._resized and yuv.shape[0] >= height and yuv.shape[1] >= width
            yield yuv[:height, :width] if fits else resize(yuv, self.size)
        if last + 1 < self._start + min(stop, self.count):
            text = f"Frame {last + 1} of {self._stream.path.name} cannot be decoded."
            raise MediaError(text, Status.UNREADABLE)


def unpack(picture: av.VideoFrame) -> np.ndarray:
    luma, *chroma = (
        np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in convert(picture, "yuv420p").planes
    )
    doubled = (cv2.resize(c, luma.shape[::-1], interpolation=cv2.INTER_NEAREST) for c in chroma)
    return cv2.merge([luma, *doubled])


def pack(yuv: np.ndarray) -> av.VideoFrame:
    halved = cv2.resize(yuv, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    planes = [cv2.extractChannel(yuv, 0), *cv2.split(halved)[1:]]
    stacked = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, yuv.shape[1])
    return av.VideoFrame.from_ndarray(np.asarray(stacked, np.uint8), format="yuv420p")


def first_picture(footage: Footage, frame: int) -> np.ndarray:
    return next(footage.frames(frame, frame + 1))


def looped(footage: Footage, start: int) -> Iterator[np.ndarray]:
    while True:
        yield from footage.frames(start, footage.count)
        start = 0


def crop(picture: np.ndarray, box: Box) -> np.ndarray:
    x, y, width, height = box
    return picture[y : y + height, x : x + width]
