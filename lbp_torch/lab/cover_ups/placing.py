"""Where and when a forger would cover something: over what moves."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from lbp_torch.core.boxes import enclosing_box
from lbp_torch.core.results import Box
from lbp_torch.lab.footage import Footage

_THUMBNAIL_CELL = 8
_MOVING_LEVELS = 10
_MAX_FRAMES_WATCHED = 300
_MIN_ACTION = 0.005  # of the region's cells and frames
_SIDES = (0.13, 0.4)  # as shares of the picture's
_MIN_SIDE = 40


@dataclass(frozen=True, kw_only=True)
class Placement:
    start: int
    stop: int
    corners: np.ndarray
    """``(frames, 2)``: the region's left and top, from ``start`` on. The last one holds."""
    opacity: np.ndarray
    """``(height, width)`` float32."""
    fade_frames: int
    over_action: bool

    def box_at(self, frame: int) -> Box:
        x, y = self.corners[min(frame - self.start, len(self.corners) - 1)].tolist()
        return x, y, self.opacity.shape[1], self.opacity.shape[0]

    @property
    def box(self) -> Box:
        return enclosing_box([self.box_at(self.start + t) for t in range(len(self.corners))])

    def opacity_at(self, frame: int) -> np.ndarray:
        inside = min(frame - self.start + 1, self.stop - frame)
        return np.asarray(self.opacity * min(1.0, inside / (self.fade_frames + 1)))


def place(
    footage: Footage, start: int, stop: int, style: str, rng: np.random.Generator
) -> Placement:
    """``style`` is one of ``choices.COVER_STYLES``."""
    motion = _motion(footage, start, min(stop, start + _MAX_FRAMES_WATCHED))
    picture, follows = np.array(footage.size), style == "following"
    share = np.exp(rng.uniform(*np.log(_SIDES)) + rng.normal(0, 0.22, 2)) * (0.8 if follows else 1)
    sides = np.clip(share * picture, _MIN_SIDE, 0.6 * picture).astype(int) // 2 * 2
    centre = _busy_point(motion[:3] if follows else motion, rng)
    if follows:
        centres = _follow(motion, centre, sides, rng)
    else:
        centres = (centre + rng.uniform(-0.3, 0.3, 2) * sides)[None]
    corners = np.clip(centres - sides / 2, 0, picture - sides).astype(int) // 2 * 2
    (x, y), (width, height) = corners[0] // _THUMBNAIL_CELL, sides // _THUMBNAIL_CELL
    soft = style == "feathered" or (style != "hard" and rng.random() < 0.5)
    feather = rng.uniform(0.08, 0.22) * min(sides) if soft else 0
    return Placement(
        start=start,
        stop=stop,
        corners=corners,
        opacity=_outline(sides, feather, rng),
        fade_frames=int(rng.integers(4, 14)) if style == "faded" else 0,
        over_action=bool(motion[:, y : y + height, x : x + width].mean() > _MIN_ACTION),
    )


def _motion(footage: Footage, start: int, stop: int) -> np.ndarray:
    size = (footage.size[0] // _THUMBNAIL_CELL, footage.size[1] // _THUMBNAIL_CELL)
    small = np.array(
        [
            cv2.resize(cv2.extractChannel(frame, 0), size, interpolation=cv2.INTER_AREA)
            for frame in footage.frames(start, stop)
        ],
        np.int16,
    )
    earlier = small[np.abs(np.arange(len(small)) - 3).clip(max=len(small) - 1)]
    moving: np.ndarray = np.abs(small - earlier) > _MOVING_LEVELS
    return moving.astype(np.float32)


def _busy_point(motion: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    weights = ndimage.uniform_filter(motion.mean(0, dtype=float), 3).clip(min=0) + 1e-6
    y, x = np.unravel_index(
        rng.choice(weights.size, p=weights.ravel() / weights.sum()), weights.shape
    )
    return np.asarray((np.array([x, y]) + 0.5) * _THUMBNAIL_CELL)


def _follow(
    motion: np.ndarray, centre: np.ndarray, sides: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Mean shift on what moves, smoothed as key frames set by hand would be."""
    cells = (np.indices(motion.shape[1:])[::-1].transpose(1, 2, 0) + 0.5) * _THUMBNAIL_CELL
    path, speed = [], rng.normal(0, 0.5, 2)
    for moving in motion:
        near = moving * (np.abs(cells - centre) < sides / 2).all(2)
        if near.sum() >= 2:
            speed = 0.7 * ((near[..., None] * cells).sum((0, 1)) / near.sum() - centre)
        else:
            speed = speed.clip(-1, 1)
        path.append(centre := centre + speed)
    smooth: np.ndarray = ndimage.gaussian_filter1d(np.array(path), 3, axis=0, mode="nearest")
    return smooth


def _outline(sides: np.ndarray, feather: float, rng: np.random.Generator) -> np.ndarray:
    width, height = sides.tolist()
    shape = np.zeros((height + 2, width + 2), np.uint8)
    kind = rng.choice(["box", "oval", "polygon"], p=[0.7, 0.15, 0.15])
    if kind == "box":
        shape[1:-1, 1:-1] = 1
    else:
        points = 48 if kind == "oval" else 7
        angles = (np.arange(points) + rng.uniform(0, 0.6, points)) * 2 * np.pi / points
        ring = np.stack([np.cos(angles), np.sin(angles)], 1)
        ring = (ring - ring.min(0)) / np.ptp(ring, axis=0)
        cv2.fillPoly(shape, [(1 + ring * (sides - 1)).astype(np.int32)], 1)
    depth = cv2.distanceTransform(shape, cv2.DIST_L2, 3)[1:-1, 1:-1]
    return np.asarray(np.minimum(depth / (feather + 0.9), 1).astype(np.float32))
