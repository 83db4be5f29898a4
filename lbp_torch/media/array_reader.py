"""Frames that the caller already holds in memory."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Real

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.spans import Span
from lbp_torch.media.frames import Frame, ReadLog
from lbp_torch.media.geometry import Geometry
from lbp_torch.media.srgb import to_srgb

_Array = Tensor | np.ndarray
Pixels = _Array | Image.Image | Sequence[_Array | Image.Image]
"""What ``ArrayReader`` accepts."""

_CHANNELS = (1, 3)
_MIN_WIDTH = 5  # a shorter last axis holds channels
_SHAPES = (
    "(T, H, W), (T, H, W, 3) or (T, 3, H, W) for a video, or (H, W), (H, W, 3) or (3, H, W) for a "
    "photo, with no alpha channel"
)


def rgb_to_luma(rgb: Tensor) -> Tensor:
    """Convert ``(..., 3)`` uint8 with the BT.601 weights, in integers so that devices agree."""
    red, green, blue = rgb.int().unbind(-1)
    return ((77 * red + 150 * green + 29 * blue + 128) >> 8).to(torch.uint8)


class ArrayReader:
    """Reads uint8 pixels, with 1 or 3 channels ``C``.

    A video is ``(T, H, W)``, ``(T, H, W, C)``, ``(T, C, H, W)``, or a list or tuple of equal
    photos. A photo is ``(H, W)``, ``(H, W, C)``, ``(C, H, W)``, a PIL image, or a video of one
    frame. So three grey frames must be given as a list, or as ``(3, 1, H, W)``.

    Raises:
        SettingsError: For anything else, or a rate that is not a positive number.
    """

    def __init__(self, frames: object, *, frames_per_second: object) -> None:
        self._pictures, self._rate = _pictures(frames), _rate(frames_per_second)
        self._numbers = range(len(self._pictures))
        self.log = ReadLog(
            decoder="none",
            media="image" if self.frame_count == 1 else "video",
            expected_seconds=self.frame_count / self._rate,
        )

    @property
    def frame_count(self) -> int:
        """How many frames it yields."""
        return len(self._numbers)

    def span_between(self, start_seconds: float | None, end_seconds: float | None) -> Span:
        """The frames from ``start_seconds`` up to, but not including, ``end_seconds``."""
        start, stop = (
            seconds and math.ceil(round(seconds * self._rate, 6))
            for seconds in (start_seconds, end_seconds)
        )
        return Span(int(start or 0), None if stop is None else int(stop))

    def part(self, span: Span) -> "ArrayReader":
        """Return a reader of the frames in ``span``, numbered and timed as in the whole."""
        part, numbers = copy.copy(self), self._numbers
        stop = numbers.stop if span.stop is None else min(span.stop, numbers.stop)
        part._numbers, part.log = (
            range(max(span.start, numbers.start), stop),
            copy.deepcopy(self.log),
        )
        return part

    def frames(self) -> Iterator[Frame]:
        for number in self._numbers:
            given = self._pictures[number]
            picture = given if isinstance(given, Tensor) else torch.from_numpy(given.copy())
            if picture.ndim == 2:
                picture = picture[..., None]
            elif picture.shape[2] not in _CHANNELS:
                picture = picture.movedim(0, 2)
            height, width, channels = picture.shape
            yield Frame(
                luma=picture[..., 0] if channels == 1 else rgb_to_luma(picture),
                colour=partial(_colour, picture),
                still=self.log.media == "image",
                seconds=round(number / self._rate, 6),
                geometry=Geometry.plain(width, height),
                number=number,
            )


def _colour(picture: Tensor) -> Tensor:
    return picture.cpu().expand(-1, -1, 3)


def _rate(given: object) -> float:
    if isinstance(given, Real) and not isinstance(given, bool) and 0 < float(given) < math.inf:
        return float(given)
    raise SettingsError(f"frames_per_second must be a positive number, such as 25, got {given!r}")


def _pictures(source: object) -> _Array | list[_Array]:
    """Return what gives one picture for each index."""
    if isinstance(source, list | tuple):
        return _listed(source)
    pixels = _array(source, "the source", "a path, a uint8 tensor or array, a PIL image, or a list")
    shape = tuple(pixels.shape)
    if _is_picture(shape):
        return [pixels]
    if shape and shape[0] and _is_picture(shape[1:]):
        return pixels
    raise SettingsError(f"frames must be {_SHAPES}; got shape {shape}")


def _listed(source: Sequence[object]) -> list[_Array]:
    wanted = "a uint8 tensor or array, or a PIL image"
    pictures = [_array(item, f"frame {number}", wanted) for number, item in enumerate(source)]
    if not pictures:
        raise SettingsError(f"the {type(source).__name__} of frames is empty: give at least one")
    first = tuple(pictures[0].shape)
    if not _is_picture(first):
        raise SettingsError(f"a frame must be (H, W), (H, W, 3) or (3, H, W), got shape {first}")
    for number, picture in enumerate(pictures):
        if (shape := tuple(picture.shape)) != first:
            raise SettingsError(
                f"frames must have one shape, but frame 0 has {first} and frame {number} has "
                f"{shape}: resize them, or analyse them separately"
            )
    if len(devices := {str(picture.device) for picture in pictures}) > 1:
        raise SettingsError(f"frames must be on one device, got {' and '.join(sorted(devices))}")
    return pictures


def _array(given: object, name: str, wanted: str) -> _Array:
    if isinstance(given, Image.Image):
        return _from_pillow(given, name)
    if not isinstance(given, Tensor | np.ndarray):
        raise SettingsError(f"{name} must be {wanted}, got {type(given).__name__}{_advice(given)}")
    if given.dtype not in (torch.uint8, np.uint8):
        raise SettingsError(
            f"frames must be uint8, got {given.dtype}: scale them to 0-255, round and convert"
        )
    return given


def _from_pillow(image: Image.Image, name: str) -> np.ndarray:
    try:
        if image.format != "MPO" and (count := getattr(image, "n_frames", 1)) > 1:
            problem = f"holds {count} pictures: give its path, or a list with a copy() of each"
        else:
            return to_srgb(ImageOps.exif_transpose(image))
    except (OSError, ValueError, AssertionError) as error:  # Pillow asserts that its file is open
        problem = f"is closed or damaged ({error!r}): give its path"
    raise SettingsError(f"{name} is a PIL image that {problem}")


def _advice(given: object) -> str:
    if isinstance(given, bytes | bytearray | memoryview) or hasattr(given, "read"):
        return ": save it as a file, and give the path"
    if isinstance(given, Iterator):
        return ": frames are read more than once, so collect them with list()"
    if isinstance(given, str) or hasattr(given, "__fspath__"):
        return ": analyse one file at a time"
    return ""


def _is_picture(shape: tuple[int, ...]) -> bool:
    if len(shape) not in (2, 3) or 0 in shape:
        return False
    if len(shape) == 3 and shape[2] in _CHANNELS:
        return True
    return shape[-1] >= _MIN_WIDTH and (len(shape) == 2 or shape[0] in _CHANNELS)
