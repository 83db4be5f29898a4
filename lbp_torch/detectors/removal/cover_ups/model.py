"""The trained part of the search for cover-ups, and its files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lbp_torch.detectors.model_files import reading_model, write_model
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.removal.cover_ups.block_cues import Cues
from lbp_torch.detectors.removal.cover_ups.forest import Forest
from lbp_torch.detectors.removal.cover_ups.judge import Judge
from lbp_torch.detectors.tail import Tail

NAME, FORMAT = "cover-ups", 1
TAIL_SECONDS = 10
"""The tail's samples are stretches of untouched footage of this length."""
_JUDGE_OVERCONFIDENCE = 1.3
_ABRUPT_STEP, _GRADUAL_HANDICAP = 0.25, 1.0
_FORESTS = ("likely", "fitting", "verdict")


@dataclass(frozen=True, kw_only=True)
class Member:
    """Fitted without some scenes."""

    scenes: list[str]
    likely: Forest
    fitting: Forest
    """Both on the survey's cues: ``shortlist`` says what they give."""
    verdict: Forest
    judge: Judge
    """Both on all the cues."""

    def weigh(self, cues: np.ndarray, portraits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each candidate's strength, and its chances of each of ``judge.FILLS``."""
        ranks, maps = self.judge.ranked(torch.from_numpy(cues)), torch.from_numpy(portraits)
        with torch.inference_mode():
            views = (maps, maps.flip(2, 3), maps.transpose(2, 3))
            logits = torch.stack([self.judge(view, ranks) for view in views]).mean(0)
        # A soft minimum: the two are fooled by different things, so both must agree.
        judged = logits[:, 0].numpy() / _JUDGE_OVERCONFIDENCE
        strengths = -np.logaddexp(-self.verdict.log_odds(cues), -judged)
        return strengths, logits[:, 1:].softmax(1).numpy()


@dataclass(frozen=True, kw_only=True)
class CoverUpModel:
    block_cues: list[str]
    cues: list[str]
    members: list[Member]
    tail: Tail
    training: dict[str, Any] = field(default_factory=dict)

    def screen(self, cues: Sequence[Cues]) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-odds that ``shortlist`` takes."""
        table = as_table(cues, self.block_cues)
        return (
            np.mean([member.likely.log_odds(table) for member in self.members], 0),
            np.mean([member.fitting.log_odds(table) for member in self.members], 0),
        )

    def weigh(self, cues: Cues, portrait: np.ndarray) -> tuple[float, np.ndarray]:
        table = as_table([cues], self.cues)
        strengths, fills = zip(*(m.weigh(table, portrait[None]) for m in self.members), strict=True)
        return float(np.mean(strengths)) - handicap(cues), np.mean(fills, 0)[0]

    def blind_to(self, scene: str) -> "CoverUpModel":
        """Return as much of the model as was not fitted on a scene."""
        members = [member for member in self.members if scene in member.scenes]
        return replace(self, members=members) if members else self

    def save(self, folder: Path) -> None:
        weights = {}
        for number, member in enumerate(self.members):
            for name in _FORESTS:
                for part, array in asdict(getattr(member, name)).items():
                    weights[f"{number}.{name}.{part}"] = torch.from_numpy(array)
            weights |= member.judge.state_dict(prefix=f"{number}.judge.")
        description = {
            "format": FORMAT,
            "tail": asdict(self.tail),
            "training": self.training,
            "folds": [member.scenes for member in self.members],
            "block_cues": self.block_cues,
            "cues": self.cues,
        }
        write_model(folder, NAME, description, weights)


def handicap(cues: Cues) -> float:
    """With no abrupt end, it could be something smooth that came and stayed, of which training
    footage has too few."""
    return 0.0 if cues.get("strong_pixel_step", 0) > _ABRUPT_STEP else _GRADUAL_HANDICAP


def as_table(cues: Sequence[Cues], names: Sequence[str]) -> np.ndarray:
    rows = [[own.get(name, np.nan) for name in names] for own in cues]
    return np.array(rows, np.float32).reshape(len(cues), len(names))


def load_cover_up_model(folder: Path | str | None) -> CoverUpModel:
    """Load what ``train`` wrote to a folder, or the model that ships with the package."""
    with reading_model(model_folder(folder, NAME), NAME, FORMAT) as (description, weights):
        members = []
        for number, scenes in enumerate(description["folds"]):
            with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
                judge = Judge(len(description["cues"])).eval()
            judge.load_state_dict({k: weights[f"{number}.judge.{k}"] for k in judge.state_dict()})
            forests = {
                name: Forest(
                    **{f.name: weights[f"{number}.{name}.{f.name}"].numpy() for f in fields(Forest)}
                )
                for name in _FORESTS
            }
            members.append(Member(scenes=scenes, judge=judge, **forests))
        return CoverUpModel(
            block_cues=description["block_cues"],
            cues=description["cues"],
            members=members,
            tail=Tail(**description["tail"]),
            training=description["training"],
        )
