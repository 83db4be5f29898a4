"""Diffusion of the surrounding colours, frame by frame, with OpenCV's two inpainters."""

import cv2
import numpy as np

from lbp_torch.lab.removal.fills.area import around


def diffuse(frames: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    method, radius = int(rng.choice([cv2.INPAINT_TELEA, cv2.INPAINT_NS])), int(rng.integers(2, 5))
    filled = frames.copy()
    for frame, mask in zip(filled, masks, strict=True):
        area = around(mask, 8)
        frame[area] = cv2.inpaint(frame[area], mask[area].astype(np.uint8), radius, method)
    return filled


def spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Fill the unknown part of ``(H, W, C)`` float32 smoothly, from ever coarser averages."""
    if known.all() or not known.any() or min(known.shape) < 2:
        return values
    height, width = known.shape
    half = ((width + 1) // 2, (height + 1) // 2)
    weight = cv2.resize(known.astype(np.float32), half, interpolation=cv2.INTER_AREA)
    total = cv2.resize(values * known[..., None], half, interpolation=cv2.INTER_AREA)
    coarse = spread(total / np.maximum(weight, 1e-6)[..., None], weight > 0)
    return np.where(known[..., None], values, cv2.resize(coarse, (width, height)))
