"""Fills with the habits of learned inpainters. No network is run.

Such tools get the background roughly right but work at low resolution, average several frames,
lose the sensor noise, waver from frame to frame and leave a faint grid from upsampling.
"""

import cv2
import numpy as np

from lbp_torch.lab.removal.fills.area import around
from lbp_torch.lab.removal.fills.diffusion import spread
from lbp_torch.lab.removal.fills.flow import propagate
from lbp_torch.lab.video import resize, to_bytes


def imitate(frames: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # The true background stands for a tool whose guess is perfect.
    perfect = rng.random() < 0.35
    filled = frames.copy() if perfect else propagate(frames, masks, rng)
    area = (slice(None), *around(masks, 12))
    clip, holes = filled[area].astype(np.float32), masks[area]
    height, width = holes.shape[1:]

    shrink = rng.uniform(1.8, 4) if perfect else rng.uniform(1, 3)
    small = (max(2, round(width / shrink)), max(2, round(height / shrink)))
    memory = rng.uniform(0.3 if perfect else 0, 0.8) * (perfect or rng.random() < 0.5)
    haze, waver, flicker, grid_depth = rng.uniform(0, [0.7, 1.0, 2.0, 1.5]) * (rng.random(4) < 0.5)
    grain, tint = rng.uniform(6, 30), rng.normal(0, 1.2, 3).astype(np.float32)
    period = int(rng.choice([2, 3, 4, 6, 8]))
    tile = rng.normal(0, grid_depth, (period, period, 1)).astype(np.float32)
    pattern = np.tile(tile, (height // period + 1, width // period + 1, 1))[:height, :width]
    places = np.stack(np.meshgrid(np.arange(width), np.arange(height)), 2).astype(np.float32)
    # Tools fill a few frames at a time, so their errors hold and then jump.
    hold = int(rng.choice([1, 1, 2, 5, 10]))

    average = clip[0]
    for t, hole in enumerate(holes):
        if t % hold == 0:
            coarse = rng.normal(0, 1, (int(height / grain) + 2, int(width / grain) + 2, 3))
            field = resize(coarse.astype(np.float32), (width, height))
        average = memory * average + (1 - memory) * clip[t]
        picture = average
        if haze:
            picture = (1 - haze) * picture + haze * spread(picture, ~hole)
        x, y = (places[..., axis] + np.float32(waver) * field[..., axis] for axis in (0, 1))
        picture = cv2.remap(
            picture.astype(np.float32), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        picture = resize(resize(picture, small), (width, height))
        filled[area][t] = to_bytes(picture + np.float32(flicker) * field[..., 2:] + pattern + tint)
    return filled
