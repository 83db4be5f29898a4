"""The chosen detectors, ready to run on one device."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import torch

from lbp_torch.core.settings import Settings
from lbp_torch.detectors.offload import Gpu
from lbp_torch.detectors.protocol import Feature, FeatureFactory
from lbp_torch.detectors.registry import chosen
from lbp_torch.detectors.spec import DetectorSpec


@dataclass(frozen=True, kw_only=True)
class Loaded:
    specs: list[DetectorSpec]
    features: dict[str, Feature[Any, Any]]
    """By the names that the specs give. One that several detectors need is here once."""
    device: torch.device
    """Where the frames go."""
    gpu: Gpu | None = None
    """What takes the costly steps."""

    def features_for(self, media: str) -> dict[str, Feature[Any, Any]]:
        needed = {name for spec in self.specs if media in spec.media for name in spec.features}
        return {name: feature for name, feature in self.features.items() if name in needed}


def load_detectors(settings: Settings, device: torch.device, gpu: Gpu | None = None) -> Loaded:
    specs = chosen(settings)
    factories: dict[str, FeatureFactory] = {
        name: resolve_name(name) for spec in specs for name in spec.features
    }
    features = {name: factory(settings, device) for name, factory in factories.items()}
    return Loaded(specs=specs, features=features, device=device, gpu=gpu)
