"""A small network that weighs a candidate's portrait together with its cues."""

import torch
from torch import Tensor, nn

from lbp_torch.detectors.removal.cover_ups.portrait import MAPS

FILLS = ("still", "smooth", "mosaic", "foreign", "synthesised")
KNOTS = 16
"""Each cue is ranked among so many quantiles of the training candidates."""


class Judge(nn.Module):
    knots: Tensor

    def __init__(self, cues: int) -> None:
        super().__init__()
        self.register_buffer("knots", torch.zeros(cues, KNOTS))
        layers = ((MAPS, 32, 2), (32, 32, 1), (32, 48, 2), (48, 48, 1), (48, 64, 2))
        self.looks = nn.Sequential(
            *(
                module
                for inputs, outputs, stride in layers
                for module in (
                    nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
                    nn.BatchNorm2d(outputs),
                    nn.ReLU(),
                )
            )
        )
        self.cues = nn.Sequential(nn.Dropout(0.15), nn.Linear(2 * cues, 96), nn.SiLU())
        self.head = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(128 + 96, 64), nn.SiLU(), nn.Linear(64, 1 + len(FILLS))
        )
        self.to(memory_format=torch.channels_last)

    def ranked(self, cues: Tensor) -> Tensor:
        """Ranks from -1 to 1, then flags for NaN. No value can lie outside what training saw."""
        ranks = (cues[..., None] > self.knots).sum(-1) * (2 / KNOTS) - 1
        return torch.cat([ranks.masked_fill(cues.isnan(), 0), cues.isnan() / 2], -1)

    def forward(self, portraits: Tensor, ranks: Tensor) -> Tensor:
        """Return ``(B, 1 + len(FILLS))``: the log-odds of a cover-up, then the fills' logits."""
        maps = self.looks((portraits / 64 - 1.5).contiguous(memory_format=torch.channels_last))
        seen = torch.cat([maps.mean((2, 3)), maps.amax((2, 3)) / 2, self.cues(ranks)], 1)
        logits: Tensor = self.head(seen)
        return logits.float()
