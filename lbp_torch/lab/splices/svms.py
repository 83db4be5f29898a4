"""Fit SVMs, with each row's margin from one that never saw its fold."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import QuantileRegressor
from sklearn.svm import SVC
from torch import Tensor

from lbp_torch.detectors.splice.svm import Svm

_COMPONENTS = 32
_ALLOWED_QUANTILE = 0.9


@dataclass(frozen=True, kw_only=True)
class Rows:
    """Faces or pairs of them, from every sample."""

    sample: np.ndarray
    fold: np.ndarray
    foreign: np.ndarray
    chance: np.ndarray
    """Of being drawn for training. Each photo weighs the same, however many faces it has."""
    drawn: tuple[int, int]
    """The most that are drawn of the genuine and of the foreign."""

    def fit(
        self,
        inputs: Tensor,
        rng: np.random.Generator,
        *,
        without: int | None = None,
        reduce: bool = False,
    ) -> Svm:
        """``reduce`` first takes long descriptors down to their principal components."""
        allowed, sides = (self.fold != without) & inputs.isfinite().all(1).numpy(), []
        for foreign, most in enumerate(self.drawn):
            chances = self.chance * (allowed & (self.foreign == foreign))
            count = min(most, int(np.count_nonzero(chances)))
            sides.append(rng.choice(len(chances), count, replace=False, p=chances / chances.sum()))
        chosen = np.concatenate(sides)
        points = inputs[chosen].double().numpy()
        centre = points.mean(0)
        if reduce:
            pca = PCA(min(_COMPONENTS, len(points)), svd_solver="covariance_eigh").fit(points)
            projection = pca.components_.T / np.sqrt(pca.explained_variance_.sum() + 1e-12) * 0.7
        else:  # a wide kernel: far from the data, a narrow one forgets which side it is on
            spread = points.std(0)
            projection = np.diag(
                0.3 / np.sqrt(len(centre)) / np.where(spread > 1e-4, spread, np.inf)
            )
        fitted = SVC(C=2, gamma=1).fit((points - centre) @ projection, self.foreign[chosen])
        return Svm(
            centre=torch.tensor(centre),
            projection=torch.tensor(projection),
            vectors=torch.tensor(fitted.support_vectors_).float(),
            weights=torch.tensor(fitted.dual_coef_[0]).float(),
        )

    def cross_fit(
        self, inputs: Tensor, rng: np.random.Generator, *, reduce: bool = False
    ) -> tuple[Svm, Tensor]:
        margins = torch.zeros(len(inputs), dtype=torch.float64)
        for fold in np.unique(self.fold).tolist():
            svm = self.fit(inputs, rng, without=fold, reduce=reduce)
            margins[self.fold == fold] = svm.margins(inputs[self.fold == fold])
        return self.fit(inputs, rng, reduce=reduce), margins

    def by_sample(self, values: Tensor, samples: int) -> tuple[Tensor, ...]:
        return tuple(values.split(np.bincount(self.sample, minlength=samples).tolist()))


def high_slopes(terms: np.ndarray, values: np.ndarray) -> list[float]:
    """Follow the high values, because those are the ones that become false alarms."""
    regression = QuantileRegressor(quantile=_ALLOWED_QUANTILE, alpha=0, solver="highs-ipm")
    return list(regression.fit(terms, values).coef_.tolist())
