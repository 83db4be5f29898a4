"""Ways to fill a removed region.

Each takes ``(T, H, W, 3)`` uint8 frames, ``(T, H, W)`` bool masks and a random generator, and
returns frames whose masked pixels are the fill. Its other pixels mean nothing.
"""

from collections.abc import Callable

import numpy as np

from lbp_torch.lab.removal.fills import copy_paste, diffusion, exemplar, flow, learned

Fill = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]

FILLS: dict[str, Fill] = {
    "frozen": copy_paste.frozen,
    "nearest": copy_paste.nearest,
    "exemplar": exemplar.synthesise,
    "diffusion": diffusion.diffuse,
    "flow": flow.propagate,
    "learned": learned.imitate,
}
