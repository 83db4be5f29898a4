"""A trained removal model on disk: safetensors weights and a JSON description, with no pickle."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from lbp_torch.detectors.removal.calibration import Tail
from lbp_torch.detectors.removal.network import RemovalNetwork
from lbp_torch.detectors.removal.statistics import Statistics
from lbp_torch.settings import SettingsError

FORMAT = 1
SHIPPED = Path(__file__).with_name("trained")
WEIGHTS_NAME, DESCRIPTION_NAME = "removal.safetensors", "removal.json"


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
    sha256: str = ""

    def logits(self, statistics: Statistics) -> Tensor:
        """Return the networks' mean log-odds, ``(frames, rows, columns)``."""
        inputs = statistics.frames[None], statistics.steps[None]
        with _full_precision(statistics.frames.device):
            return torch.cat([network(*inputs) for network in self.networks]).mean(0)

    def blind_to(self, scene: str) -> "RemovalModel":
        """Return as much of the model as owes nothing to a scene."""
        for network, fold in zip(self.networks, self.folds, strict=False):
            if scene in fold.scenes:
                return replace(self, networks=[network], tail=fold.tail, folds=[fold])
        return self

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = nn.ModuleList(self.networks).state_dict()
        (folder / WEIGHTS_NAME).write_bytes(save({k: v.contiguous() for k, v in weights.items()}))
        description = {
            "format": FORMAT,
            "tail": asdict(self.tail),
            "training": self.training,
            "test_scenes": self.test_scenes,
            "folds": [asdict(fold) for fold in self.folds],
        }
        (folder / DESCRIPTION_NAME).write_text(json.dumps(description, indent=1) + "\n")


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """A GPU's default for convolutions, TF32, rounds far more coarsely than a CPU does."""
    if device.type != "cuda":
        yield
        return
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined, unused-ignore]
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before


def load_model(folder: Path | None, device: torch.device) -> RemovalModel:
    """Load what ``train`` wrote to a folder, or the model that ships with the package."""
    folder = folder or SHIPPED
    try:
        text, weights = ((folder / name).read_bytes() for name in (DESCRIPTION_NAME, WEIGHTS_NAME))
        description = json.loads(text)
        if description["format"] != FORMAT:
            raise ValueError(f"its format is {description['format']}; this version reads {FORMAT}")
        folds = [Fold(scenes=f["scenes"], tail=Tail(**f["tail"])) for f in description["folds"]]
        with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
            networks = [RemovalNetwork() for _ in folds]
        together = nn.ModuleList(networks)
        together.load_state_dict(load(weights))
        tail, test_scenes = Tail(**description["tail"]), description["test_scenes"]
        training = description["training"]
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = str(error).splitlines()[0]
        raise SettingsError(f"{folder} holds no usable removal model: {cause}") from error
    together.to(device).eval()
    return RemovalModel(
        networks=networks,
        tail=tail,
        folds=folds,
        test_scenes=test_scenes,
        training=training,
        sha256=hashlib.sha256(text + weights).hexdigest(),
    )
