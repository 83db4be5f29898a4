"""Untouched footage, small enough that all of it can stay on the training device."""

import cv2
import numpy as np

from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.footage import FileFootage

SIZE = (176, 112)
_MAX_FRAMES = 3000


def miniature(clip: Clip) -> np.ndarray:
    """Return ``(frames, height, width)`` luma. An upright picture is laid on its side."""
    footage = FileFootage(clip.path, limit=_MAX_FRAMES).unbroken()
    lumas = (cv2.extractChannel(own, 0) for own in footage.frames(0, footage.count))
    wide = (luma.T if luma.shape[0] > luma.shape[1] else luma for luma in lumas)
    return np.stack([cv2.resize(luma, SIZE, interpolation=cv2.INTER_AREA) for luma in wide])
