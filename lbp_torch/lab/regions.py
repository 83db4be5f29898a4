"""Moving, object-shaped regions to remove."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from lbp_torch.core.errors import InputError
from lbp_torch.media.mask_image import read_mask

_CANVAS = 128
Outline = Callable[[int], np.ndarray]
"""A frame number to a ``(_CANVAS, _CANVAS)`` uint8 picture of the object."""


def read_silhouettes(folder: Path) -> list[list[np.ndarray]]:
    """Read each subfolder of PNG outlines as one animation, centred on a square canvas."""
    animations = []
    for subfolder in sorted({path.parent for path in folder.rglob("*.png")}):
        frames = []
        for path in sorted(subfolder.glob("*.png")):
            mask = read_mask(path).numpy().astype(np.uint8)
            count, labels, boxes, _ = cv2.connectedComponentsWithStats(mask)
            if count > 1:
                largest = 1 + int(boxes[1:, cv2.CC_STAT_AREA].argmax())
                x, y, width, height = boxes[largest, :4]
                scale = 0.8 * _CANVAS / max(width, height)
                offset = _CANVAS / 2 - scale * np.array([[x + width / 2], [y + height / 2]])
                shape = (labels == largest).astype(np.uint8) * 255
                transform = np.hstack([scale * np.eye(2), offset])
                frames.append(cv2.warpAffine(shape, transform, (_CANVAS, _CANVAS)))
        if frames:
            animations.append(frames)
    if not animations:
        raise InputError(f"found no PNG outlines under {folder}")
    return animations


def moving_region(
    shape: tuple[int, ...],
    rng: np.random.Generator,
    *,
    area: float,
    speed: float,
    silhouettes: Sequence[Sequence[np.ndarray]] = (),
) -> np.ndarray:
    """Return ``(T, H, W)`` bool masks of one object.

    Args:
        area: The share of the picture that the object covers.
        speed: The share of the picture's side that it crosses per frame. At 0 it is rigid too.
    """
    count, height, width = shape[:3]
    outline = _choose_outline(rng, silhouettes)
    scale = np.sqrt(area * height * width / np.count_nonzero(outline(0) > 127))
    growth = np.exp(rng.uniform(-0.15, 0.15) * np.linspace(-1, 1, count) * (speed > 0))
    heading = rng.choice([0, np.pi]) + rng.normal(0, 0.5) + rng.normal(0, 0.04, count).cumsum()
    steps = speed * np.stack([np.cos(heading), np.sin(heading)], 1)
    # Fold the path back into the middle of the picture.
    free = rng.uniform(0, 2, 2) + steps.cumsum(0) / 0.7
    centres = (0.15 + 0.7 * np.abs(free % 2 - 1)) * (width, height)
    masks = np.zeros((count, height, width), bool)
    for t in range(count):
        size = scale * growth[t]
        transform = np.hstack([size * np.eye(2), centres[t][:, None] - size * _CANVAS / 2])
        masks[t] = cv2.warpAffine(outline(t if speed else 0), transform, (width, height)) > 127
    return masks


def _choose_outline(
    rng: np.random.Generator, animations: Sequence[Sequence[np.ndarray]]
) -> Outline:
    kind = rng.integers(5 if animations else 4)
    if kind == 4:
        frames = animations[int(rng.integers(len(animations)))]
        there_and_back, first = [*frames, *reversed(frames)], rng.integers(len(frames))
        grow = np.ones((5, 5), np.uint8)
        return lambda t: cv2.dilate(there_and_back[(first + t) % len(there_and_back)], grow)
    return (_walker, _blob, _blob, _box)[kind](rng)


def _walker(rng: np.random.Generator) -> Outline:
    pace, phase, limb = rng.uniform(0.1, 0.3), rng.uniform(0, 6.3), int(rng.integers(13, 22))

    def outline(t: int) -> np.ndarray:
        canvas = np.zeros((_CANVAS, _CANVAS), np.uint8)
        swing = 0.45 * np.sin(phase + pace * t)
        cv2.circle(canvas, (64, 18), limb // 2 + 4, 255, -1)
        cv2.line(canvas, (64, 42), (64, 66), 255, limb + 12)
        for top, length, angle in (
            (38, 34, swing),
            (38, 34, -swing),
            (70, 45, swing),
            (70, 45, -swing),
        ):
            end = (round(64 + length * np.sin(angle)), round(top + length * np.cos(angle)))
            cv2.line(canvas, (64, top), end, 255, limb)
        return canvas

    return outline


def _blob(rng: np.random.Generator) -> Outline:
    angles, orders = np.linspace(0, 2 * np.pi, 64, endpoint=False), np.arange(2, 7)[:, None]
    depths = rng.uniform(0, 0.5) * rng.uniform(0, 1, orders.shape) / orders
    phases, rates = rng.uniform(0, 6.3, orders.shape), rng.normal(0, 0.05, orders.shape)
    axes = 40 * rng.uniform(0.5, 1, 2)

    def outline(t: int) -> np.ndarray:
        radius = 1 + (depths * np.cos(orders * angles + phases + rates * t)).sum(0)
        points = 64 + axes * radius[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)
        return cv2.fillPoly(np.zeros((_CANVAS, _CANVAS), np.uint8), [points.astype(np.int32)], 255)

    return outline


def _box(rng: np.random.Generator) -> Outline:
    canvas = np.zeros((_CANVAS, _CANVAS), np.uint8)
    down, across = rng.integers(24, 60, 2)
    canvas[64 - down : 64 + down, 64 - across : 64 + across] = 255
    return lambda _: canvas
