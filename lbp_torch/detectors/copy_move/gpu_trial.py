"""The step of the search for copies that a GPU must take as the CPU does."""

import torch
from torch import Tensor

from lbp_torch.detectors import offload
from lbp_torch.detectors.copy_move.cross_correlation import best_peaks, lower_spectra
from lbp_torch.detectors.protocol import Answers


def answers(batches: list[Tensor]) -> Answers:
    noise = torch.randn(96, 48, 64, generator=torch.Generator().manual_seed(0))
    noise[64:] += noise[10:42].roll((6, 10), (1, 2))
    (peaks,) = offload.run(best_peaks, lower_spectra(noise, 24, 32).contiguous(), 24, 32)
    return {"copy's score": (peaks[0, 0], 1), "copy's offset": (peaks[0, 1:], 0)}
