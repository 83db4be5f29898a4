"""The splice model, and its files."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor

from lbp_torch.detectors.model_files import kept_loaded, reading_model, write_model
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.splice.features import PAPER_GROUPS
from lbp_torch.detectors.splice.fusion import TRACES, Fusion
from lbp_torch.detectors.splice.pair_model import Calibration, PairModel
from lbp_torch.detectors.splice.pairs import FUSIONS, VIEWS, Basis
from lbp_torch.detectors.splice.svm import Svm
from lbp_torch.detectors.tail import Tail

NAME, FORMAT = "splice", 2
Part = TypeVar("Part", Basis, Svm)


@dataclass(frozen=True, kw_only=True)
class SpliceModel:
    pairs: PairModel
    fusion: Fusion
    training: dict[str, Any] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        kinds: dict[str, Mapping[str, Basis | Svm]]
        kinds = {"basis": self.pairs.bases, "svm": self.pairs.svms, "fusion": self.fusion.svms}
        weights = {
            f"{kind}.{name}.{own.name}": getattr(part, own.name).float()
            for kind, parts in kinds.items()
            for name, part in parts.items()
            for own in fields(part)
        }
        description = {
            "format": FORMAT,
            "calibrations": {name: asdict(own) for name, own in self.pairs.calibrations.items()},
            "tails": {name: asdict(tail) for name, tail in self.fusion.tails.items()},
            "per_e_fold_of_faces": self.fusion.per_e_fold_of_faces,
            "training": self.training,
        }
        write_model(folder, NAME, description, weights)


@kept_loaded(NAME)
def load_splice_model(folder: Path | str | None) -> SpliceModel:
    """Load what ``train`` wrote to a folder, or the model that ships with the package.

    Format 1 has only the model of pairs, and gets the shipped fusion.
    """
    with reading_model(model_folder(folder, NAME), NAME, 1, FORMAT) as (description, weights):
        stored, is_whole = description["calibrations"], description["format"] > 1
        pairs = PairModel(
            bases={v: _part(Basis, weights, f"basis.{v}") for v in VIEWS if v not in PAPER_GROUPS},
            svms={name: _part(Svm, weights, f"svm.{name}") for name in (*VIEWS, *FUSIONS)},
            calibrations={
                name: Calibration(**stored[name] | {"tail": Tail(**stored[name]["tail"])})
                for name in FUSIONS
            },
            whole_maps=is_whole,
        )
        if is_whole:
            fusion = Fusion(
                svms={n: _part(Svm, weights, f"fusion.{n}") for n in (*TRACES, "traces", "fused")},
                tails={name: Tail(**description["tails"][name]) for name in (*TRACES, "fused")},
                per_e_fold_of_faces=float(description["per_e_fold_of_faces"]),
            )
        else:
            fusion = load_splice_model(None).fusion
        return SpliceModel(pairs=pairs, fusion=fusion, training=description["training"])


def _part(kind: type[Part], weights: Mapping[str, Tensor], name: str) -> Part:
    return kind(**{own.name: weights[f"{name}.{own.name}"] for own in fields(kind)})
