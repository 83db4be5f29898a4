"""A trained removal model on disk: safetensors weights and a JSON description, with no pickle."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lbp_torch.detectors.model_files import kept_loaded, reading_model, write_model
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.removal.network import RemovalNetwork
from lbp_torch.detectors.tail import Tail

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Fold:
    """The scenes that one network never saw, and a tail that was fitted without them."""

    scenes: list[str]
    tail: Tail


@dataclass(frozen=True, kw_only=True)
class RemovalModel:
    networks: list[RemovalNetwork]
    tail: Tail
    folds: list[Fold] = field(default_factory=list)
    """One per network."""
    test_scenes: list[str] = field(default_factory=list)
    training: dict[str, Any] = field(default_factory=dict)

    def blind_to(self, scene: str) -> "RemovalModel":
        """Return as much of the model as owes nothing to a scene."""
        for network, fold in zip(self.networks, self.folds, strict=False):
            if scene in fold.scenes:
                return replace(self, networks=[network], tail=fold.tail, folds=[fold])
        return self

    def save(self, folder: Path) -> None:
        description = {
            "format": FORMAT,
            "tail": asdict(self.tail),
            "training": self.training,
            "test_scenes": self.test_scenes,
            "folds": [asdict(fold) for fold in self.folds],
        }
        write_model(folder, "removal", description, nn.ModuleList(self.networks).state_dict())


@kept_loaded("removal")
def load_model(folder: Path | str | None) -> RemovalModel:
    """Load what ``train`` wrote to a folder, or the model that ships with the package."""
    with reading_model(model_folder(folder, "removal"), "removal", FORMAT) as (
        description,
        weights,
    ):
        folds = [Fold(scenes=f["scenes"], tail=Tail(**f["tail"])) for f in description["folds"]]
        with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
            networks = [RemovalNetwork() for _ in folds]
        nn.ModuleList(networks).eval().load_state_dict(weights)
        return RemovalModel(
            networks=networks,
            tail=Tail(**description["tail"]),
            folds=folds,
            test_scenes=description["test_scenes"],
            training=description["training"],
        )
