"""The trained part of `continuity`, and its files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from lbp_torch.detectors.continuity.portrait import MAPS
from lbp_torch.detectors.forest import Cues, Forest, as_table
from lbp_torch.detectors.judge import Judge
from lbp_torch.detectors.model_files import (
    load_network,
    network_weights,
    reading_model,
    write_model,
)
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.tail import Tail

NAME, FORMAT = "continuity", 1


@dataclass(frozen=True, kw_only=True)
class Member:
    """Fitted without some scenes."""

    scenes: list[str]
    forests: dict[str, Forest]
    """``join`` and ``speed`` give log-odds. ``length`` gives the log of the frames that a cut
    takes out, and ``doubt`` the log of that one's usual error."""
    judge: Judge
    """A second opinion on joins."""

    def weigh_joins(self, cues: np.ndarray, portraits: np.ndarray) -> np.ndarray:
        judged = self.judge.weigh(portraits, cues)[:, 0].numpy()
        return np.asarray((self.forests["join"].log_odds(cues) + judged) / 2)


@dataclass(frozen=True, kw_only=True)
class ContinuityModel:
    cues: dict[str, list[str]]
    """By forest."""
    members: list[Member]
    tails: dict[str, Tail]
    """Of ``join`` and ``speed``."""
    training: dict[str, Any] = field(default_factory=dict)

    def weigh(self, forest: str, cues: Sequence[Cues]) -> np.ndarray:
        table = as_table(cues, self.cues[forest])
        return np.asarray(np.mean([own.forests[forest].log_odds(table) for own in self.members], 0))

    def weigh_join(self, cues: Cues, portrait: np.ndarray) -> float:
        table = as_table([cues], self.cues["join"])
        return float(np.mean([own.weigh_joins(table, portrait[None]) for own in self.members]))

    def blind_to(self, scene: str) -> "ContinuityModel":
        """Return as much of the model as was not fitted on a scene."""
        members = [member for member in self.members if scene in member.scenes]
        return replace(self, members=members) if members else self

    def save(self, folder: Path) -> None:
        weights = dict[str, Tensor]()
        for number, member in enumerate(self.members):
            for name, forest in member.forests.items():
                weights |= forest.weights(f"{number}.{name}")
            weights |= network_weights(member.judge, f"{number}.judge")
        description = {
            "format": FORMAT,
            "tails": {name: asdict(tail) for name, tail in self.tails.items()},
            "training": self.training,
            "folds": [member.scenes for member in self.members],
            "cues": self.cues,
        }
        write_model(folder, NAME, description, weights)


def load_continuity_model(folder: Path | str | None) -> ContinuityModel:
    """Load what ``train`` wrote to a folder, or the model that ships with the package."""
    with reading_model(model_folder(folder, NAME), NAME, FORMAT) as (description, weights):
        names = description["cues"]
        judge = partial(Judge, len(names["join"]), maps=MAPS)
        return ContinuityModel(
            cues=names,
            members=[
                Member(
                    scenes=scenes,
                    forests={n: Forest.from_weights(weights, f"{number}.{n}") for n in names},
                    judge=load_network(judge, weights, f"{number}.judge"),
                )
                for number, scenes in enumerate(description["folds"])
            ],
            tails={name: Tail(**tail) for name, tail in description["tails"].items()},
            training=description["training"],
        )
