"""An RBF SVM that is stored as its support vectors, and run by scikit-learn."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Svm:
    centre: Tensor
    projection: Tensor
    """Takes centred inputs to the space in which the kernel is ``exp(-distance ** 2)``."""
    vectors: Tensor
    weights: Tensor
    """Their dual coefficients, whose signs are their classes. Both are float32."""

    def margins(self, inputs: Tensor) -> Tensor:
        """A row that holds NaN gets NaN."""
        classifier = _refitted(self.vectors.numpy().tobytes(), self.weights.numpy().tobytes())
        points = (inputs.double().nan_to_num() - self.centre) @ self.projection.double()
        margins = torch.from_numpy(classifier.decision_function(_kernel(points, self.vectors)))
        return margins.masked_fill(inputs.isnan().any(1), torch.nan)


@lru_cache(maxsize=64)
def _refitted(vectors: bytes, weights: bytes) -> Any:
    """Fitted to its support vectors alone, within the same bounds, an SVM is itself again.

    So a file needs no pickle, and opens with any version of scikit-learn.
    """
    from sklearn.svm import SVC  # slow to import, and most videos show no faces

    points, duals = (np.frombuffer(own, np.float32) for own in (vectors, weights))
    bounds = np.where(duals > 0, duals.max(), -duals.min())
    rows = torch.tensor(points, device="cpu").view(len(duals), -1)
    return SVC(C=1, kernel="precomputed").fit(_kernel(rows, rows), duals > 0, sample_weight=bounds)


def _kernel(points: Tensor, vectors: Tensor) -> np.ndarray:
    """As one product of matrices, it takes a fraction of libsvm's own time."""
    points, vectors = points.double(), vectors.double()
    exponents = (2 * points @ vectors.T).sub_(vectors.square().sum(1))
    return exponents.sub_(points.square().sum(1, keepdim=True)).exp_().numpy()
