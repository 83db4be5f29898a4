"""Frames that the caller already holds in memory."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from lbp_torch.core.errors import SettingsError
from lbp_torch.media.frames import Frame, ReadLog
from lbp_torch.media.geometry import Geometry


def rgb_to_luma(rgb: Tensor) -> Tensor:
    """Convert ``(..., 3)`` uint8 with the BT.601 weights, in integers so that devices agree."""
    red, green, blue = rgb.int().unbind(-1)
    return ((77 * red + 150 * green + 29 * blue + 128) >> 8).to(torch.uint8)


class ArrayReader:
    """Reads ``(T, H, W)`` grey, or ``(T, H, W, C)`` or ``(T, C, H, W)`` with 1 or 3 channels.

    ``(H, W, 3)`` is a photo, and so is a single frame.
    """

    def __init__(self, frames: Tensor | np.ndarray, *, frames_per_second: float) -> None:
        shape = tuple(frames.shape)
        if frames.dtype not in (torch.uint8, np.uint8):
            raise SettingsError(f"frames must be uint8, got {frames.dtype}")
        if len(shape) == 3 and shape[2] == 3:
            frames, shape = frames[None], (1, *shape)
        colour = len(shape) == 4 and (shape[3] in (1, 3) or shape[1] in (1, 3))
        grey = len(shape) == 3 and shape[2] > 4
        if not (grey or colour) or 0 in shape:
            raise SettingsError(
                f"frames must be (T, H, W), (T, H, W, 3), (T, 3, H, W) or (H, W, 3), "
                f"got shape {shape}"
            )
        if not frames_per_second > 0:
            raise SettingsError(f"frames_per_second must be positive, got {frames_per_second}")
        self.log = ReadLog(decoder="none", expected_seconds=shape[0] / frames_per_second)
        self.log.media = "image" if shape[0] == 1 else "video"
        self._frames, self._rate = frames, frames_per_second

    def frames(self) -> Iterator[Frame]:
        for index, given in enumerate(self._frames):
            picture = given if isinstance(given, Tensor) else torch.from_numpy(given.copy())
            if picture.ndim == 2:
                picture = picture[..., None]
            elif picture.shape[2] not in (1, 3):
                picture = picture.movedim(0, 2)
            height, width, channels = picture.shape
            yield Frame(
                luma=picture[..., 0] if channels == 1 else rgb_to_luma(picture),
                colour=partial(_colour, picture),
                still=self.log.media == "image",
                seconds=round(index / self._rate, 6),
                geometry=Geometry.plain(width, height),
            )


def _colour(picture: Tensor) -> Tensor:
    return picture.cpu().expand(-1, -1, 3)
