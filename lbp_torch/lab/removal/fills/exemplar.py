"""Exemplar-based texture synthesis (ETS), frame by frame.

The method of Criminisi, Perez and Toyama (2004): take the patch on the hole's edge that is best
supported and continues the strongest line, and complete it from the most similar known patch.
"""

import cv2
import numpy as np
from numba import njit

from lbp_torch.lab.removal.fills.area import around


def synthesise(frames: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    half, reach = int(rng.integers(3, 7)), int(rng.integers(16, 32))
    filled = frames.copy()
    for frame, mask in zip(filled, masks, strict=True):
        if mask.any():
            frame[:] = synthesise_frame(frame, mask, half=half, reach=reach)
    return filled


def synthesise_frame(
    frame: np.ndarray, mask: np.ndarray, *, half: int = 4, reach: int = 24
) -> np.ndarray:
    """Fill with patches ``2 * half + 1`` wide, sought up to ``reach`` beyond the nearest one."""
    area, pad = around(mask, reach + 2 * half + 2), half + 2
    # Padding spares every bounds check. It is never filled and never a source.
    picture = np.pad(frame[area], ((pad, pad), (pad, pad), (0, 0)), mode="edge").astype(np.int32)
    hole = np.pad(mask[area], pad)
    outside = np.pad(np.zeros_like(mask[area]), pad, constant_values=True)
    patch = np.ones((2 * half + 1,) * 2, np.uint8)
    unusable = cv2.dilate((hole | outside).astype(np.uint8), patch)
    if unusable.all():
        return cv2.inpaint(frame, mask.astype(np.uint8), 3, cv2.INPAINT_TELEA)
    radii = cv2.distanceTransform(unusable, cv2.DIST_C, 3).astype(np.int32) + reach
    _fill(picture, hole, ~outside & ~hole, unusable == 0, radii, half)
    filled = frame.copy()
    filled[area] = picture[pad:-pad, pad:-pad]
    return filled


@njit(cache=True)
def _fill(
    picture: np.ndarray,
    hole: np.ndarray,
    known: np.ndarray,
    is_source: np.ndarray,
    radii: np.ndarray,
    half: int,
) -> None:
    height, width = hole.shape
    confidence = known.astype(np.float32)
    priority = np.zeros((height, width), np.float32)
    top, bottom, left, right = 0, height, 0, width
    while True:
        for y in range(top, bottom):
            for x in range(left, right):
                priority[y, x] = (
                    _priority(picture, known, confidence, y, x, half) if hole[y, x] else 0
                )
        y, x = divmod(int(priority.argmax()), width)
        if priority[y, x] == 0:
            return
        v, u = _best_source(picture, known, is_source, y, x, radii[y, x], half)
        support = confidence[y - half : y + half + 1, x - half : x + half + 1].mean()
        for dy in range(-half, half + 1):
            for dx in range(-half, half + 1):
                if hole[y + dy, x + dx]:
                    picture[y + dy, x + dx] = picture[v + dy, u + dx]
                    hole[y + dy, x + dx], known[y + dy, x + dx] = False, True
                    confidence[y + dy, x + dx] = support
        top, bottom = max(y - 2 * half - 1, 0), min(y + 2 * half + 2, height)
        left, right = max(x - 2 * half - 1, 0), min(x + 2 * half + 2, width)


@njit(cache=True)
def _priority(
    picture: np.ndarray, known: np.ndarray, confidence: np.ndarray, y: int, x: int, half: int
) -> float:
    """Confidence times the strength of the isophote that meets the edge; 0 off the edge."""
    if not (known[y - 1, x] or known[y + 1, x] or known[y, x - 1] or known[y, x + 1]):
        return 0.0
    normal_y = int(known[y + 1, x]) - int(known[y - 1, x])
    normal_x = int(known[y, x + 1]) - int(known[y, x - 1])
    strongest = 0
    for v in range(y - 2, y + 2):
        for u in range(x - 2, x + 2):
            if known[v, u] and known[v + 1, u] and known[v, u + 1]:
                down = picture[v + 1, u, 1] - picture[v, u, 1]
                across = picture[v, u + 1, 1] - picture[v, u, 1]
                strongest = max(strongest, abs(across * normal_y - down * normal_x))
    support = confidence[y - half : y + half + 1, x - half : x + half + 1].mean()
    length = max(1.0, np.hypot(normal_x, normal_y))
    return float(max(support, 1e-20) * (strongest / length / 255 + 0.001))


@njit(cache=True)
def _best_source(
    picture: np.ndarray,
    known: np.ndarray,
    is_source: np.ndarray,
    y: int,
    x: int,
    radius: int,
    half: int,
) -> tuple[int, int]:
    height, width = known.shape
    flat = picture.ravel()
    rows, columns = np.nonzero(known[y - half : y + half + 1, x - half : x + half + 1])
    offsets = 3 * ((rows - half) * width + columns - half)
    target = 3 * (y * width + x)
    least, best = 1 << 60, (y, x)
    for v in range(max(y - radius, 0), min(y + radius + 1, height)):
        for u in range(max(x - radius, 0), min(x + radius + 1, width)):
            if is_source[v, u]:
                error, source = 0, 3 * (v * width + u)
                for offset in offsets:
                    for channel in range(3):
                        error += (
                            flat[source + offset + channel] - flat[target + offset + channel]
                        ) ** 2
                    if error >= least:
                        break
                if error < least:
                    least, best = error, (v, u)
    return best
