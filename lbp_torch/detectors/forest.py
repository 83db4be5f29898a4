"""Boosted trees as plain arrays, so that a model file needs no pickle."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields

import numpy as np
import torch
from torch import Tensor

Cues = dict[str, float]
"""A cue that is absent, or NaN, could not be measured."""


@dataclass(frozen=True, kw_only=True)
class Forest:
    """Each array is ``(trees, nodes)``. A leaf's children are itself."""

    cue: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray

    def log_odds(self, cues: np.ndarray) -> np.ndarray:
        """Take ``(N, cues)``, with NaN for those that could not be measured."""
        trees, rows = np.arange(len(self.cue)), np.arange(len(cues))[:, None]
        nodes = np.zeros((len(cues), len(trees)), np.intp)
        while not np.array_equal(left := self.left[trees, nodes], nodes):
            given = cues[rows, self.cue[trees, nodes]]
            below = given <= self.threshold[trees, nodes]
            goes_left = below | (np.isnan(given) & self.missing_left[trees, nodes])
            nodes = np.where(goes_left, left, self.right[trees, nodes])
        total: np.ndarray = self.value[trees, nodes].sum(1)
        return total

    def weights(self, name: str) -> dict[str, Tensor]:
        return {f"{name}.{part}": torch.from_numpy(own) for part, own in asdict(self).items()}

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor], name: str) -> "Forest":
        return cls(**{part.name: weights[f"{name}.{part.name}"].numpy() for part in fields(cls)})


def as_table(cues: Sequence[Cues], names: Sequence[str]) -> np.ndarray:
    rows = [[own.get(name, np.nan) for name in names] for own in cues]
    return np.array(rows, np.float32).reshape(len(cues), len(names))
