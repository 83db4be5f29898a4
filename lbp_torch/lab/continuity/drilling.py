"""Fit one network to drills for each fold, without that fold's scenes."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch.nn import functional

from lbp_torch.detectors.model_files import Network
from lbp_torch.lab.continuity.drills import Drill
from lbp_torch.lab.continuity.projector import Projector
from lbp_torch.lab.optimiser import Optimiser, has_fast_bfloat16

_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.1


def drilled(
    make: Callable[[], Network],
    drill: Callable[[Projector], Drill],
    folds: Sequence[Sequence[np.ndarray]],
    progress: Iterable[float],
    *,
    batch: int,
    device: torch.device,
    seed: int,
) -> list[Network]:
    """Take each fold's miniatures. One step is taken for each share of ``progress``, 0 to 1.

    Drawing a drill costs more than learning from it, so each fold's ``batch`` serves all the
    networks that may see it.
    """
    torch.manual_seed(seed)
    projectors = [Projector(own, device, batch) for own in folds]
    networks = [make().to(device) for _ in folds]
    optimisers = [Optimiser(network, weight_decay=_WEIGHT_DECAY) for network in networks]
    for done in progress:
        drills = [drill(projector) for projector in projectors]
        for fold, (network, optimiser) in enumerate(zip(networks, optimisers, strict=True)):
            thumbnails, answers = map(
                torch.cat, zip(*drills[:fold], *drills[fold + 1 :], strict=True)
            )
            with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
                logits = network(thumbnails)
            network.zero_grad()
            torch.autograd.backward(functional.cross_entropy(logits, answers))
            optimiser.step(_LEARNING_RATE * min(done / 0.03, 1, (1 - done) / 0.7))
    return [network.cpu().eval() for network in networks]
