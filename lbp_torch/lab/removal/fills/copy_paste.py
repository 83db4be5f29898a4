"""Temporal copy-paste (TCP): the same place in the scene, taken from another frame."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import map_coordinates

from lbp_torch.lab.camera_path import track

_SPARE_SOURCE_STEP = 12


def frozen(frames: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Paste from one frame throughout, following the camera."""
    paster = _Paster(frames, masks, smooth=rng.random() < 0.5)
    for t in np.flatnonzero(masks.any((1, 2))).tolist():
        paster.paste(t, ())
    return paster.filled


def nearest(frames: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Take each pixel from the nearest frame in which the object does not cover it."""
    paster = _Paster(frames, masks, smooth=rng.random() < 0.5)
    past_only = rng.random() < 0.3
    for t in np.flatnonzero(masks.any((1, 2))).tolist():
        others = range(t) if past_only else range(len(frames))
        paster.paste(t, sorted(others, key=lambda source: abs(source - t)))
    return paster.filled


class _Paster:
    def __init__(self, frames: np.ndarray, masks: np.ndarray, *, smooth: bool) -> None:
        self.filled = frames.copy()
        self._frames, self._masks, self._smooth = frames, masks, smooth
        self._path = track(frames)
        # The clean plate is the frame before the edit. Others serve where it does not reach.
        plate = max(int(masks.any((1, 2)).argmax()) - 1, 0)
        self._plates = [*range(plate, len(frames), _SPARE_SOURCE_STEP), len(frames) - 1]

    def paste(self, t: int, sources: Iterable[int]) -> None:
        """Fill frame t from where ``sources`` are uncovered, and what remains from a plate."""
        height, width = self._masks.shape[1:]
        y, x = np.nonzero(self._masks[t])
        scene = np.linalg.inv(self._path[t]) @ np.stack([x, y, np.ones_like(x)])
        attempts = [*((s, False) for s in sources), *((s, True) for s in self._plates)]
        for attempt, (source, is_plate) in enumerate(attempts, 1):
            u, v = self._path[source][:2] @ scene
            column, row = u.round().astype(int), v.round().astype(int)
            usable = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            column, row = column.clip(0, width - 1), row.clip(0, height - 1)
            if not is_plate:
                usable &= ~self._masks[source, row, column]
            usable |= attempt == len(attempts)
            picture = self._frames[source]
            values = picture[row[usable], column[usable]]
            if self._smooth and len(values):
                place = [v[usable], u[usable]]
                planes = np.moveaxis(picture, 2, 0)
                values = np.stack(
                    [map_coordinates(p, place, order=1, mode="nearest") for p in planes], 1
                )
            self.filled[t, y[usable], x[usable]] = values
            y, x, scene = y[~usable], x[~usable], scene[:, ~usable]
            if not len(y):
                break
