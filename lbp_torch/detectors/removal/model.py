"""A trained removal model on disk: safetensors weights and a JSON description, with no pickle."""

import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lbp_torch.detectors.model_files import reading_model, write_model
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.removal.network import RemovalNetwork, embed
from lbp_torch.detectors.removal.statistics import STEP_FRAMES, Statistics
from lbp_torch.detectors.tail import Tail
from lbp_torch.ops.flow import smooth_blocks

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

    def logits(self, statistics: Statistics, second_opinion: float = -math.inf) -> Tensor:
        """Return the networks' mean log-odds, ``(frames, rows, columns)``.

        Or the first one's alone, if they stay under ``second_opinion`` everywhere.
        """

        def ask(networks: list[RemovalNetwork]) -> list[Tensor]:
            embedded = embed(networks, statistics.frames[None], statistics.steps[None])
            return [network.decide(own, 1) for network, own in zip(networks, embedded, strict=True)]

        (first,), others = ask(self.networks[:1]), self.networks[1:]
        steps = smooth_blocks(torch.unflatten(first, 1, (-1, STEP_FRAMES)).mean(2))
        if not others or steps.max() < second_opinion:
            return first[0]
        return torch.cat([first, *ask(others)]).mean(0)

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


def load_model(folder: Path | None, device: torch.device) -> RemovalModel:
    """Load what ``train`` wrote to a folder, or the model that ships with the package."""
    with reading_model(model_folder(folder, "removal"), "removal", FORMAT) as (
        description,
        weights,
    ):
        folds = [Fold(scenes=f["scenes"], tail=Tail(**f["tail"])) for f in description["folds"]]
        with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
            networks = [RemovalNetwork() for _ in folds]
        together = nn.ModuleList(networks)
        together.load_state_dict(weights)
        model = RemovalModel(
            networks=networks,
            tail=Tail(**description["tail"]),
            folds=folds,
            test_scenes=description["test_scenes"],
            training=description["training"],
        )
    together.to(device).eval()
    return model
