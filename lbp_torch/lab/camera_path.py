"""The camera's path, as a forger would track it."""

from itertools import pairwise

import cv2
import numpy as np

from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.video import grey, read_clip, resize

_STILL_STEP_PIXELS = 0.08
_STILL_DRIFT_SHARE = 0.005
_WIDEST_TRACKED = 640


def track(frames: np.ndarray) -> np.ndarray:
    """Return ``(T, 3, 3)`` similarity transforms from frame 0's coordinates to each frame's."""
    path = [np.eye(3)]
    corners = _corners(frames)
    for before, after in pairwise(map(grey, frames)):
        step = np.eye(3)
        points = cv2.goodFeaturesToTrack(before, 80, 0.005, min(before.shape) / 16)
        if points is not None and len(points) >= 6:
            moved, found, _ = cv2.calcOpticalFlowPyrLK(
                before, after, points, points.copy(), winSize=(15, 15)
            )
            kept = found.ravel() == 1
            if kept.sum() >= 6:
                fit, _ = cv2.estimateAffinePartial2D(
                    points[kept], moved[kept], ransacReprojThreshold=0.7
                )
                step[:2] = step[:2] if fit is None else fit
        # Without this, the estimate's own noise would make a tripod wander.
        if np.abs(step @ corners - corners).max() < _STILL_STEP_PIXELS:
            step = np.eye(3)
        path.append(step @ path[-1])
    return np.array(path)


def is_still(frames: np.ndarray) -> bool:
    """Whether the picture's corners stay, on average, within 0.5% of its diagonal of the start."""
    if (shrink := -(-frames.shape[2] // _WIDEST_TRACKED)) > 1:
        size = (frames.shape[2] // shrink, frames.shape[1] // shrink)
        frames = np.array([resize(frame, size) for frame in frames])
    corners = _corners(frames)
    drift = np.linalg.norm(track(frames) @ corners - corners, axis=1).mean(1)
    return bool(np.percentile(drift, 90) < _STILL_DRIFT_SHARE * np.hypot(*frames.shape[1:3]))


def _corners(frames: np.ndarray) -> np.ndarray:
    height, width = frames.shape[1:3]
    return np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]], float)


def has_still_camera(clip: Clip) -> bool:
    """What lies in ``recordings`` is taken to."""
    return clip.path.parent.name == "recordings" or is_still(
        read_clip(clip.path, limit=96, size=(320, 200))[0]
    )
