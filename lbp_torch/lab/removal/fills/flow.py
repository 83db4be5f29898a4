"""Flow-guided propagation: complete the optical flow in the hole, and carry pixels along it."""

import cv2
import numpy as np

from lbp_torch.lab.removal.fills.area import around
from lbp_torch.lab.removal.fills.diffusion import spread
from lbp_torch.lab.removal.fills.exemplar import synthesise_frame
from lbp_torch.lab.video import grey, to_bytes

# The age of a pixel that no frame shows, so that any real one is preferred to it.
_INVENTED = 1000.0


def propagate(frames: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    area = (slice(None), *around(masks, 24))
    clip, holes = np.ascontiguousarray(frames[area]), masks[area]
    sampling = int(rng.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
    seed = synthesise_frame(clip[0], holes[0]) if holes[0].any() else clip[0]
    forward, forward_age = sweep(clip, holes, seed, sampling)
    backward, backward_age = sweep(clip[::-1], holes[::-1], forward[-1], sampling)
    weight = backward_age[::-1] / np.maximum(forward_age + backward_age[::-1], 1e-3)
    if rng.random() < 0.5:
        weight = weight.round()  # some tools take the nearer frame, others blend both
    filled = frames.copy()
    weight = weight[holes][:, None]
    filled[area][holes] = to_bytes(weight * forward[holes] + (1 - weight) * backward[::-1][holes])
    return filled


def sweep(
    clip: np.ndarray, holes: np.ndarray, seed: np.ndarray, sampling: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fill each frame from the one before. Also returns how far each pixel has been carried."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    height, width = holes.shape[1:]
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), 2).astype(np.float32)
    filled, ages = clip.copy(), np.zeros(holes.shape, np.float32)
    filled[0], ages[0] = seed, holes[0] * _INVENTED
    for t in range(1, len(clip)):
        hole = holes[t]
        if hole.any():
            flow = estimator.calc(grey(clip[t]), grey(clip[t - 1]), np.zeros_like(grid))
            near = around(hole, 8)
            source = grid[near] + spread(flow[near], ~hole[near])
            x, y = np.ascontiguousarray(source[..., 0]), np.ascontiguousarray(source[..., 1])
            pixels = cv2.remap(filled[t - 1], x, y, sampling, borderMode=cv2.BORDER_REFLECT)
            age = cv2.remap(ages[t - 1], x, y, cv2.INTER_NEAREST, borderValue=_INVENTED)
            filled[t][hole], ages[t][hole] = pixels[hole[near]], age[hole[near]] + 1
    return filled, ages
