"""The steps of `removal` that a GPU must take as the CPU does."""

import math

import torch
from torch import Tensor

from lbp_torch.detectors import offload
from lbp_torch.detectors.protocol import Answers
from lbp_torch.detectors.removal.inpainting.glimpses import LAGS, REACH
from lbp_torch.detectors.removal.inpainting.model import load_inpainting_model
from lbp_torch.detectors.removal.model import load_model
from lbp_torch.detectors.removal.paper_maps import ClipMaps
from lbp_torch.detectors.removal.scores import window_scores
from lbp_torch.detectors.removal.spec import PaperSettings
from lbp_torch.detectors.removal.statistics import measure


def answers(batches: list[Tensor]) -> Answers:
    maps = ClipMaps(PaperSettings())
    for batch in batches:
        maps.update(batch)
    paper, statistics = maps.finish(), measure(torch.cat(batches))
    # Means, because rounding may tip one block's motion over to the next whole pixel.
    means = [values.float().mean((0, 1, 2)) for values in vars(statistics).values()]
    logits, _, _ = offload.run(
        window_scores, torch.cat(batches), -math.inf, *load_model(None).networks
    )
    grey = torch.cat(batches)[[lag + REACH for lag in LAGS], None]
    inpainted = load_inpainting_model(None).logits(torch.cat([grey, grey // 2, grey], 1))
    return {
        "alignment": (paper.shifts, 0),
        "LBP maps": (torch.stack([paper.flags, paper.judged, paper.too_alike]), 0),
        "block statistics": (torch.cat(means), 0.2),
        "removal scores": (logits.mean((1, 2)), 0.02),
        "inpainting scores": (inpainted.mean(), 0.1),
    }
