"""SVMs that compare how two faces look, and the SVMs that fuse their margins."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from lbp_torch.detectors.splice.features import Features
from lbp_torch.detectors.splice.pairs import (
    FUSIONS,
    Basis,
    all_pairs,
    by_face,
    fusion_inputs,
    pair_inputs,
    view_of,
)
from lbp_torch.detectors.splice.paper import worst_pair
from lbp_torch.detectors.splice.svm import Svm
from lbp_torch.detectors.tail import Tail

_WIDE_GAP = 15


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What margins may be by chance: more between faces of unlike lightness, and in a crowd."""

    per_lightness: list[float]
    """The slopes of ``lightness_terms``."""
    per_e_fold_of_faces: float
    tail: Tail
    by_worst_pair: bool = False
    """As the paper has it, with no allowances."""

    def strengths(self, margins: Tensor, lightness: Tensor) -> Tensor:
        """Turn the margins of ``all_pairs`` into how far each face disagrees beyond chance."""
        count = len(lightness)
        if self.by_worst_pair:
            return worst_pair(margins, all_pairs(count))
        allowed = lightness_terms(lightness) @ margins.new_tensor(self.per_lightness)
        return by_face(margins - allowed, count) - self.per_e_fold_of_faces * math.log(count / 2)


def lightness_terms(lightness: Tensor) -> Tensor:
    """Return each pair's gap in L*, and how far that is past a wide one."""
    first, second = lightness[all_pairs(len(lightness)), 0].double()
    gap = (first - second).abs()
    return torch.stack([gap, (gap - _WIDE_GAP).clamp(min=0)], 1)


@dataclass(frozen=True, kw_only=True)
class PairModel:
    bases: dict[str, Basis]
    svms: dict[str, Svm]
    """By view, and by fusion."""
    calibrations: dict[str, Calibration]
    """By fusion."""
    whole_maps: bool = True
    """Format 1 was fitted to illuminant maps that were made from each face alone."""

    def strengths(self, features: Features, *fusions: str) -> dict[str, Tensor]:
        """Return by fusion how far each face disagrees with the others, beyond chance."""
        pairs = all_pairs(len(features["lightness"]))
        margins = {
            view: self.svms[view].margins(
                pair_inputs(view_of(features, view), pairs, self.bases.get(view))
            )
            for view in {view for fusion in fusions for view in FUSIONS[fusion]}
        }
        return {
            fusion: self.calibrations[fusion].strengths(
                self.svms[fusion].margins(fusion_inputs(margins, features["width"], pairs, fusion)),
                features["lightness"],
            )
            for fusion in fusions
        }
