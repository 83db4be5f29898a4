"""The trained part of `continuity`, and its files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from lbp_torch.detectors.continuity.chapters import Chapter
from lbp_torch.detectors.continuity.gap_network import GapNetwork
from lbp_torch.detectors.continuity.jumps import is_other_view
from lbp_torch.detectors.continuity.pace_network import PaceNetwork
from lbp_torch.detectors.forest import Cues, Forest, as_table
from lbp_torch.detectors.model_files import (
    kept_loaded,
    load_network,
    network_weights,
    reading_model,
    write_model,
)
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.tail import Tail

NAME, FORMAT = "continuity", 2
WORTH_SEEING = -4.0
"""The trees' log-odds from which a join is shown to the network."""


@dataclass(frozen=True, kw_only=True)
class Member:
    """Fitted without some scenes."""

    scenes: list[str]
    trees: Forest
    """They give the log-odds of a join from its cues."""
    gaps: GapNetwork
    pace: PaceNetwork


@dataclass(frozen=True, kw_only=True)
class ContinuityModel:
    cues: list[str]
    members: list[Member]
    tails: dict[str, Tail]
    """Of ``join`` and ``speed``."""
    training: dict[str, Any] = field(default_factory=dict)

    def weigh(self, cues: Sequence[Cues]) -> np.ndarray:
        table = as_table(cues, self.cues)
        return np.asarray(np.mean([own.trees.log_odds(table) for own in self.members], 0))

    def gap_logits(self, chapter: Chapter, frame: int) -> np.ndarray:
        return np.asarray(np.mean([own.gaps.at(chapter, frame) for own in self.members], 0))

    @property
    def pace(self) -> PaceNetwork:
        """It sees every frame, so one member must do."""
        return self.members[0].pace

    def blind_to(self, scene: str) -> "ContinuityModel":
        """Return as much of the model as was not fitted on a scene."""
        members = [member for member in self.members if scene in member.scenes]
        return replace(self, members=members) if members else self

    def save(self, folder: Path) -> None:
        weights = dict[str, Tensor]()
        for number, member in enumerate(self.members):
            weights |= member.trees.weights(f"{number}.trees")
            weights |= network_weights(member.gaps, f"{number}.gaps")
            weights |= network_weights(member.pace, f"{number}.pace")
        description = {
            "format": FORMAT,
            "tails": {name: asdict(tail) for name, tail in self.tails.items()},
            "training": self.training,
            "folds": [member.scenes for member in self.members],
            "cues": self.cues,
        }
        write_model(folder, NAME, description, weights)


def join_strength(odds: float, seen: float, cues: Cues) -> float:
    """Take the trees' log-odds and the network's.

    The network knows no beats, so it cannot veto much. Nor has it seen a film's change of shot.
    """
    if odds <= (0 if is_other_view(cues["edge_likeness"], cues["likeness"]) else WORTH_SEEING):
        return odds
    return max((odds + seen) / 2, odds - 1)


@kept_loaded(NAME)
def load_continuity_model(folder: Path | str | None) -> ContinuityModel:
    """Load what ``train`` wrote to a folder, or the model that ships with the package."""
    with reading_model(model_folder(folder, NAME), NAME, FORMAT) as (description, weights):
        return ContinuityModel(
            cues=description["cues"],
            members=[
                Member(
                    scenes=scenes,
                    trees=Forest.from_weights(weights, f"{number}.trees"),
                    gaps=load_network(GapNetwork, weights, f"{number}.gaps"),
                    pace=load_network(PaceNetwork, weights, f"{number}.pace"),
                )
                for number, scenes in enumerate(description["folds"])
            ],
            tails={name: Tail(**tail) for name, tail in description["tails"].items()},
            training=description["training"],
        )
