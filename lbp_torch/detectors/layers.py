"""Layers that several detectors' networks use."""

from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU()
        )

    def forward(self, maps: Tensor) -> Tensor:
        changed: Tensor = maps + self.branch(maps)
        return changed
