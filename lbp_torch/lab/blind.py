"""Scan a labelled clip with only the parts of the models that never saw its scene."""

from dataclasses import replace
from typing import Any

from lbp_torch.core.results import Result
from lbp_torch.core.settings import Settings
from lbp_torch.detectors.removal.calibrated import CalibratedFeature
from lbp_torch.lab.dataset import Clip
from lbp_torch.pipeline.examine import Examiner
from lbp_torch.pipeline.sources import index_file
from lbp_torch.runtime.analyzer import shared_analyzer
from lbp_torch.runtime.devices import working_on


def scan_blind(settings: Settings, device: str, clip: Clip) -> Result:
    analyzer = shared_analyzer(settings, device)
    features = {
        name: _blind(feature, clip) for name, feature in analyzer.detectors.features.items()
    }
    examiner = Examiner(detectors=replace(analyzer.detectors, features=features))
    with working_on(analyzer.device):
        return examiner.examine(index_file(clip.path, settings)).result


def _blind(feature: Any, clip: Clip) -> Any:
    if isinstance(feature, CalibratedFeature):
        return feature.blind_to(clip.scene, clip.tool)
    return feature.blind_to(clip.scene) if hasattr(feature, "blind_to") else feature
