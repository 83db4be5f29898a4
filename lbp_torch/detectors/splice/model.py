"""The splice SVMs as plain numbers, so that no version of scikit-learn is needed to load them."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lbp_torch.detectors.model_files import reading_model, write_model
from lbp_torch.detectors.splice.features import PAPER_GROUPS, Features
from lbp_torch.detectors.splice.pairs import (
    FUSIONS,
    VIEWS,
    Basis,
    all_pairs,
    by_face,
    fusion_inputs,
    pair_inputs,
    view_of,
)
from lbp_torch.detectors.splice.svm import Svm
from lbp_torch.detectors.tail import Tail

FORMAT = 1
_WIDE_GAP = 15


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What margins may be by chance: more between faces of unlike lightness, and in a crowd."""

    per_lightness: list[float]
    """The slopes of ``lightness_terms``."""
    per_e_fold_of_faces: float
    tail: Tail

    def strengths(self, margins: Tensor, lightness: Tensor) -> Tensor:
        """Turn the margins of ``all_pairs`` into how far each face disagrees beyond chance."""
        count = len(lightness)
        allowed = lightness_terms(lightness) @ margins.new_tensor(self.per_lightness)
        return by_face(margins - allowed, count) - self.per_e_fold_of_faces * math.log(count / 2)


def lightness_terms(lightness: Tensor) -> Tensor:
    """Return each pair's gap in L*, and how far that is past a wide one."""
    first, second = lightness[all_pairs(len(lightness)).to(lightness.device), 0].double()
    gap = (first - second).abs()
    return torch.stack([gap, (gap - _WIDE_GAP).clamp(min=0)], 1)


@dataclass(frozen=True, kw_only=True)
class SpliceModel:
    bases: dict[str, Basis]
    svms: dict[str, Svm]
    """By view, and by fusion."""
    calibrations: dict[str, Calibration]
    training: dict[str, Any] = field(default_factory=dict)

    def strengths(self, features: Features, fusion: str) -> Tensor:
        """Return how far each face disagrees with the others, beyond what chance allows."""
        count = len(features["lightness"])
        pairs = all_pairs(count).to(features["lightness"].device)
        margins = {
            view: self.svms[view].margins(
                pair_inputs(view_of(features, view), pairs, self.bases.get(view))
            )
            for view in FUSIONS[fusion]
        }
        fused = self.svms[fusion].margins(fusion_inputs(margins, features["width"], pairs, fusion))
        return self.calibrations[fusion].strengths(fused, features["lightness"])

    def save(self, folder: Path) -> None:
        weights = {
            f"{kind}.{name}.{key}": value.float()
            for kind, parts in (("basis", self.bases), ("svm", self.svms))
            for name, part in parts.items()
            for key, value in vars(part).items()
        }
        calibrations = {name: asdict(value) for name, value in self.calibrations.items()}
        description = {"format": FORMAT, "calibrations": calibrations, "training": self.training}
        write_model(folder, "splice", description, weights)


def load_splice_model(folder: Path, device: torch.device) -> SpliceModel:
    with reading_model(folder, "splice", FORMAT) as (description, weights):

        def parts(prefix: str) -> dict[str, Tensor]:
            own = (key for key in weights if key.startswith(prefix))
            return {key.removeprefix(prefix): weights[key].to(device) for key in own}

        stored = description["calibrations"]
        return SpliceModel(
            bases={v: Basis(**parts(f"basis.{v}.")) for v in VIEWS if v not in PAPER_GROUPS},
            svms={name: Svm(**parts(f"svm.{name}.")) for name in (*VIEWS, *FUSIONS)},
            calibrations={
                name: Calibration(**stored[name] | {"tail": Tail(**stored[name]["tail"])})
                for name in FUSIONS
            },
            training=description["training"],
        )
