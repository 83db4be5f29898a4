"""The decision function of an RBF SVM, from its plain numbers."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Svm:
    centre: Tensor
    projection: Tensor
    """Takes centred inputs to the space in which the kernel is ``exp(-distance ** 2)``."""
    vectors: Tensor
    weights: Tensor
    bias: Tensor

    def margins(self, inputs: Tensor) -> Tensor:
        points = (inputs.double() - self.centre) @ self.projection.double()
        kernel = torch.cdist(points, self.vectors.double()).square_().neg_().exp_()
        return kernel @ self.weights.double() + self.bias
