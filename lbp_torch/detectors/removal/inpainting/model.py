"""The trained inpainting networks, and their files."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lbp_torch.detectors import offload
from lbp_torch.detectors.budget import rate_threshold
from lbp_torch.detectors.model_files import (
    kept_loaded,
    load_network,
    network_weights,
    reading_model,
    write_model,
)
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.removal.inpainting.glimpses import planes_of
from lbp_torch.detectors.removal.inpainting.moments import FRAMES_PER_MOMENT
from lbp_torch.detectors.removal.inpainting.network import InpaintingNetwork
from lbp_torch.detectors.tail import Tail
from lbp_torch.ops.flow import smooth_blocks

NAME, FORMAT = "inpainting", 1
_CLIPS_FLAGGED = {"low": 0.001, "normal": 0.01, "high": 0.05}
_FRAMES_PER_SECOND = 30
_SECOND_OPINION = 0.5  # in log-odds: if the first network sees less, the others are spared


@dataclass(frozen=True, kw_only=True)
class Member:
    network: InpaintingNetwork
    scenes: list[str]
    tools: list[str]
    """Those that it was fitted on."""


@dataclass(frozen=True, kw_only=True)
class InpaintingModel:
    members: list[Member]
    tail: Tail
    """Of an untouched clip's greatest strength."""
    training: dict[str, Any] = field(default_factory=dict)

    def logits(self, pictures: Tensor) -> Tensor:
        """Take one glimpse's ``(5, 3, H, W)`` uint8. Return its ``(rows, columns)`` log-odds."""
        return offload.run(glimpse_logits, pictures, *(own.network for own in self.members))[0]

    def threshold(self, sensitivity: str, *, is_clip: bool) -> float:
        if is_clip:
            return self.tail.level(_CLIPS_FLAGGED[sensitivity])
        return rate_threshold(self.tail, FRAMES_PER_MOMENT / _FRAMES_PER_SECOND, sensitivity)

    def blind_to(self, scene: str, tool: str | None = None) -> "InpaintingModel":
        """Return the members that never saw a scene, and if any such are left, nor a tool."""
        unseen = [member for member in self.members if scene not in member.scenes]
        members = [member for member in unseen if tool not in member.tools] or unseen
        return self if len(members) in (0, len(self.members)) else replace(self, members=members)

    def save(self, folder: Path) -> None:
        weights = dict[str, Tensor]()
        for number, member in enumerate(self.members):
            weights |= network_weights(member.network, str(number))
        description = {
            "format": FORMAT,
            "tail": asdict(self.tail),
            "training": self.training,
            "members": [{"scenes": own.scenes, "tools": own.tools} for own in self.members],
        }
        write_model(folder, NAME, description, weights)


def glimpse_logits(pictures: Tensor, *networks: InpaintingNetwork) -> tuple[Tensor]:
    """A step. The networks' mean counts, unless the first sees nothing."""
    planes = planes_of(pictures.permute(0, 2, 3, 1))
    batch = planes[None].contiguous(memory_format=torch.channels_last).float()
    first = networks[0](batch)

    def everyone() -> Tensor:
        return torch.cat([first, *(network(batch) for network in networks[1:])]).mean(0)

    is_settled = smooth_blocks(first[None]).max() < _SECOND_OPINION
    return (offload.second_opinion(first[0], is_settled, everyone),)


@kept_loaded(NAME)
def load_inpainting_model(folder: Path | str | None) -> InpaintingModel:
    """Load what ``train`` wrote to a folder, or the model that ships with the package."""
    with reading_model(model_folder(folder, NAME), NAME, FORMAT) as (description, weights):
        model = InpaintingModel(
            members=[
                Member(network=load_network(InpaintingNetwork, weights, str(number)), **seen)
                for number, seen in enumerate(description["members"])
            ],
            tail=Tail(**description["tail"]),
            training=description["training"],
        )
        if not model.members:
            raise ValueError("it has no networks")
    return model
