"""A small U-Net, from a glimpse's planes to the log-odds that each cell was inpainted."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lbp_torch.detectors.layers import Layer, Residual
from lbp_torch.detectors.removal.inpainting.glimpses import PLANE_COUNT

_WIDTH, _COARSE_WIDTH = 64, 96


def _layer(inputs: int, outputs: int, side: int, stride: int = 1, spacing: int = 1) -> nn.Module:
    padding = spacing * (side - stride + 1) // 2
    return Layer(nn.Conv2d(inputs, outputs, side, stride, padding, spacing, bias=False))


def _residual(width: int, spacing: int = 1) -> Residual:
    return Residual(nn.Conv2d(width, width, 3, 1, spacing, spacing, bias=False))


class InpaintingNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.Sequential(
            _layer(PLANE_COUNT, _WIDTH, 4, 4),
            _layer(_WIDTH, 48, 3),
            _layer(48, _WIDTH, 3, 2),
            _residual(_WIDTH),
        )
        self.surroundings = nn.Sequential(
            _layer(_WIDTH, _COARSE_WIDTH, 3, 2),
            *(_residual(_COARSE_WIDTH, spacing) for spacing in (1, 2, 1)),
            _layer(_COARSE_WIDTH, _WIDTH, 1),
        )
        self.decide = nn.Sequential(
            _layer(3 * _WIDTH, _WIDTH, 1),
            *(_residual(_WIDTH, spacing) for spacing in (1, 2)),
            nn.Conv2d(_WIDTH, 1, 1),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, planes: Tensor) -> Tensor:
        """Take ``(B, PLANE_COUNT, H, W)`` floats. Return ``(B, H / 8, W / 8)``."""
        cells = self.cells(planes)
        near = functional.interpolate(self.surroundings(cells), cells.shape[2:], mode="bilinear")
        # A fill differs from the rest of its own picture, whatever the camera and the encoder.
        usual = cells.mean((2, 3), keepdim=True).expand_as(cells)
        logits: Tensor = self.decide(torch.cat([cells, near, usual], 1))
        return logits[:, 0].float() - 2  # few cells are
