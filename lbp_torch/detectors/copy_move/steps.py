"""Parts of the picture that change all at once: where a paste may begin or end."""

import numpy as np
import torch
from scipy import ndimage

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.detectors.copy_move.leads import Step

_CONTEXT_FRAMES = 6  # on each side; a converted frame rate holds a picture for fewer


def find_steps(history: History, start: int) -> list[Step]:
    """Search the frames whose context came with the chunk at ``start``."""
    first = start - _CONTEXT_FRAMES
    frames = torch.arange(first - _CONTEXT_FRAMES, history.end)
    if len(frames) <= 2 * _CONTEXT_FRAMES:
        return []
    windows = history.change(frames).unfold(0, 2 * _CONTEXT_FRAMES + 1, 1)
    before, here, after = windows.split([_CONTEXT_FRAMES, 1, _CONTEXT_FRAMES], 3)
    # The quieter side: a paste may hide something that moves, or bring it.
    quieter, busier = torch.stack([before.amax(3), after.amax(3)]).aminmax(dim=0)
    usual = torch.maximum(thresholds.MIN_STEP_RATIO * quieter, busier)
    sudden = (here[..., 0] > usual + thresholds.MIN_STEP_LEVELS).numpy()
    sudden[: max(0, history.start + 2 - first)] = False  # an encoder refines its first picture
    steps = []
    shares = sudden.mean((1, 2))
    for index in np.nonzero(shares >= thresholds.MIN_STEP_SHARE)[0]:
        labels, _ = ndimage.label(sudden[index], np.ones((3, 3)))
        blocks = labels == np.bincount(labels.ravel())[1:].argmax() + 1
        share, ratios = blocks.mean(), (here[index, ..., 0] / (busier[index] + 0.5)).numpy()
        # A key frame, a flash or a cut changes the rest of the picture too.
        alone = share > shares[index] / 2 and shares[index] < thresholds.MAX_STEP_SHARE
        if alone and share >= thresholds.MIN_STEP_SHARE:
            score = float(np.log(ratios[blocks].clip(1)).sum())
            frame = first + int(index)
            steps.append(Step(frame=frame, blocks=blocks, score=score, geometry=history.geometry))
    return [step for step in steps if step.score > thresholds.MIN_STEP_SCORE]
