"""A small network that weighs a candidate's portrait together with its cues."""

import numpy as np
import torch
from torch import Tensor, nn

KNOTS = 16
"""Each cue is ranked among so many quantiles of the training candidates."""


class Judge(nn.Module):
    knots: Tensor

    def __init__(self, cues: int, *, maps: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("knots", torch.zeros(cues, KNOTS))
        layers = ((maps, 32, 2), (32, 32, 1), (32, 48, 2), (48, 48, 1), (48, 64, 2))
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
            nn.Dropout(0.2), nn.Linear(128 + 96, 64), nn.SiLU(), nn.Linear(64, 1 + classes)
        )
        self.to(memory_format=torch.channels_last)

    def ranked(self, cues: Tensor) -> Tensor:
        """Ranks from -1 to 1, then flags for NaN. No value can lie outside what training saw."""
        ranks = (cues[..., None] > self.knots).sum(-1) * (2 / KNOTS) - 1
        return torch.cat([ranks.masked_fill(cues.isnan(), 0), cues.isnan() / 2], -1)

    def forward(self, portraits: Tensor, ranks: Tensor) -> Tensor:
        """Return ``(B, 1 + classes)``: the log-odds of an edit, then the classes' logits."""
        maps = self.looks((portraits / 64 - 1.5).contiguous(memory_format=torch.channels_last))
        seen = torch.cat([maps.mean((2, 3)), maps.amax((2, 3)) / 2, self.cues(ranks)], 1)
        logits: Tensor = self.head(seen)
        return logits.float()

    def weigh(self, portraits: np.ndarray, cues: np.ndarray) -> Tensor:
        """As ``forward``, but on the cues as measured, and the mean of three views."""
        ranks, maps = self.ranked(torch.from_numpy(cues)), torch.from_numpy(portraits)
        with torch.inference_mode():
            views = (maps, maps.flip(2, 3), maps.transpose(2, 3))
            return torch.stack([self(view, ranks) for view in views]).mean(0)
