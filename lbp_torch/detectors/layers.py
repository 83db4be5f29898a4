"""Layers that several detectors' networks use."""

from typing import Any

import torch
from torch import Tensor, nn


class Layer(nn.Sequential):
    """A convolution with no bias, a batch normalisation and a ReLU."""

    def __init__(self, convolution: nn.Conv2d | nn.Conv3d) -> None:
        norm = nn.BatchNorm2d if isinstance(convolution, nn.Conv2d) else nn.BatchNorm3d
        super().__init__(convolution, norm(convolution.out_channels))

    def forward(self, input: Tensor) -> Tensor:
        convolution: Any = self[0]
        norm: Any = self[1]
        if self.training:
            return torch.relu_(norm(convolution(input)))
        # Once trained, the normalisation is a scale and a bias, which the convolution can apply.
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight = convolution.weight * scale.view(-1, *[1] * (input.ndim - 1))
        bias = norm.bias - norm.running_mean * scale
        return torch.relu_(convolution._conv_forward(input, weight, bias))


class Residual(nn.Module):
    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.branch = Layer(convolution)

    def forward(self, maps: Tensor) -> Tensor:
        changed: Tensor = maps + self.branch(maps)
        return changed
