"""Makes detectors from settings."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from lbp_torch.detectors.protocol import Detector
from lbp_torch.detectors.removal.calibrated import CalibratedDetector
from lbp_torch.detectors.removal.model import RemovalModel
from lbp_torch.detectors.removal.paper import PaperDetector
from lbp_torch.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What is loaded once and shared by every file."""

    settings: Settings
    ignore: Tensor | None
    removal_model: RemovalModel | None


def _removal(resources: Resources) -> Detector:
    settings, model = resources.settings, resources.removal_model
    if model is None:
        return PaperDetector(settings.paper, ignore=resources.ignore)
    return CalibratedDetector(model, sensitivity=settings.sensitivity, ignore=resources.ignore)


FACTORIES: dict[str, Callable[[Resources], Detector]] = {"removal": _removal}
