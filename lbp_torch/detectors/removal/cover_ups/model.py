"""The trained part of the search for cover-ups, and its files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from lbp_torch.detectors.forest import Cues, Forest, as_table
from lbp_torch.detectors.judge import Judge
from lbp_torch.detectors.model_files import (
    kept_loaded,
    load_network,
    network_weights,
    reading_model,
    write_model,
)
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.removal.cover_ups.anomalies import Anomalies
from lbp_torch.detectors.removal.cover_ups.portrait import MAPS
from lbp_torch.detectors.removal.cover_ups.spots import FLOOR, sustained
from lbp_torch.detectors.removal.cover_ups.spotter import Spotter, summarise
from lbp_torch.detectors.tail import Tail

NAME, FORMAT = "cover-ups", 2
FILLS = ("still", "smooth", "mosaic", "foreign", "synthesised")
_SECOND_OPINION = 0.0
_JUDGE_OVERCONFIDENCE = 1.3
_FORESTS = ("likely", "fitting", "verdict", "still")


@dataclass(frozen=True, kw_only=True)
class Member:
    """Fitted without some scenes."""

    scenes: list[str]
    spotter: Spotter
    likely: Forest
    fitting: Forest
    """Both on the survey's cues: ``shortlist`` says what they give."""
    verdict: Forest
    judge: Judge
    """Both without the spotter's cues, on which they would lean, and fail where it does."""
    still: Forest
    """On all the cues. It knows only stills, which nothing that moves resembles."""

    def weigh(
        self, names: Sequence[str], cues: np.ndarray, portraits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each candidate's strength, and its chances of each of ``FILLS``."""
        plain = without_spots(names, cues)
        logits = self.judge.weigh(portraits, plain)
        peaks = np.nan_to_num(cues[:, names.index("spot_peak")], nan=FLOOR)
        any_fill = _both(self.verdict.log_odds(plain), logits[:, 0].numpy() / _JUDGE_OVERCONFIDENCE)
        still = _both(self.still.log_odds(cues), peaks)
        return np.maximum(any_fill, still), logits[:, 1:].softmax(1).numpy()


def without_spots(names: Sequence[str], cues: np.ndarray) -> np.ndarray:
    return np.where([name.startswith("spot") for name in names], np.float32(np.nan), cues)


def _both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A soft minimum of log-odds: the two are fooled by different things, so both must agree."""
    return np.asarray(-np.logaddexp(-first, -second))


@dataclass(frozen=True, kw_only=True)
class CoverUpModel:
    block_cues: list[str]
    cues: list[str]
    members: list[Member]
    tail: Tail
    training: dict[str, Any] = field(default_factory=dict)

    def spot(self, seen: Anomalies, ignored: np.ndarray) -> np.ndarray:
        """Return ``(bins, rows, columns)`` log-odds. Most chapters need only one member's."""
        summary, (first, *others) = summarise(seen), self.members
        spots = first.spotter.spot(summary)
        if sustained(spots).max() > _SECOND_OPINION:
            spots = np.mean([spots, *(member.spotter.spot(summary) for member in others)], 0)
        spots[:, ignored] = FLOOR
        return spots

    def screen(self, cues: Sequence[Cues]) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-odds that ``shortlist`` takes."""
        table = as_table(cues, self.block_cues)
        return (
            np.mean([member.likely.log_odds(table) for member in self.members], 0),
            np.mean([member.fitting.log_odds(table) for member in self.members], 0),
        )

    def weigh(self, cues: Cues, portrait: np.ndarray) -> tuple[float, np.ndarray]:
        table = as_table([cues], self.cues)
        strengths, fills = zip(
            *(m.weigh(self.cues, table, portrait[None]) for m in self.members), strict=True
        )
        return float(np.mean(strengths)), np.mean(fills, 0)[0]

    def blind_to(self, scene: str) -> "CoverUpModel":
        """Return as much of the model as was not fitted on a scene."""
        members = [member for member in self.members if scene in member.scenes]
        return replace(self, members=members) if members else self

    def save(self, folder: Path) -> None:
        weights = dict[str, Tensor]()
        for number, member in enumerate(self.members):
            for name in _FORESTS:
                weights |= getattr(member, name).weights(f"{number}.{name}")
            for name in ("spotter", "judge"):
                weights |= network_weights(getattr(member, name), f"{number}.{name}")
        description = {
            "format": FORMAT,
            "tail": asdict(self.tail),
            "training": self.training,
            "folds": [member.scenes for member in self.members],
            "block_cues": self.block_cues,
            "cues": self.cues,
        }
        write_model(folder, NAME, description, weights)


@kept_loaded(NAME)
def load_cover_up_model(folder: Path | str | None) -> CoverUpModel:
    """Load what ``train`` wrote to a folder, or the model that ships with the package."""
    with reading_model(model_folder(folder, NAME), NAME, FORMAT) as (description, weights):
        members = []
        for number, scenes in enumerate(description["folds"]):
            spotter = load_network(Spotter, weights, f"{number}.spotter")
            make = partial(Judge, len(description["cues"]), maps=MAPS, classes=len(FILLS))
            judge = load_network(make, weights, f"{number}.judge")
            forests = {name: Forest.from_weights(weights, f"{number}.{name}") for name in _FORESTS}
            members.append(Member(scenes=scenes, spotter=spotter, judge=judge, **forests))
        return CoverUpModel(
            block_cues=description["block_cues"],
            cues=description["cues"],
            members=members,
            tail=Tail(**description["tail"]),
            training=description["training"],
        )
