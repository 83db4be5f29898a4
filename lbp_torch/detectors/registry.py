"""Makes detectors from settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from lbp_torch.detectors.protocol import Detector
from lbp_torch.detectors.removal.calibrated import CalibratedDetector
from lbp_torch.detectors.removal.model import RemovalModel
from lbp_torch.detectors.removal.paper import PaperDetector
from lbp_torch.detectors.repeats.detector import RepeatDetector
from lbp_torch.detectors.repeats.search import RepeatSearch
from lbp_torch.detectors.splice.detector import SpliceDetector
from lbp_torch.detectors.splice.model import SpliceModel
from lbp_torch.results import Box
from lbp_torch.settings import Settings

PHOTO_DETECTORS = ("splice",)


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What is loaded once and shared by every file."""

    settings: Settings
    ignore: Tensor | None
    removal_model: RemovalModel | None
    splice_model: SpliceModel | None


def _removal(resources: Resources) -> Detector:
    settings, model = resources.settings, resources.removal_model
    if model is None:
        return PaperDetector(settings.paper, ignore=resources.ignore)
    return CalibratedDetector(model, sensitivity=settings.sensitivity, ignore=resources.ignore)


def _splice(resources: Resources, faces: Sequence[Box] | None) -> Detector:
    assert resources.splice_model is not None
    return SpliceDetector(
        resources.splice_model,
        fusion=resources.settings.method,
        sensitivity=resources.settings.sensitivity,
        ignore=resources.ignore,
        faces=faces,
    )


def make_detectors(resources: Resources, faces: Sequence[Box] | None = None) -> dict[str, Detector]:
    """Return fresh detectors for one file, by the names in the settings."""
    search = RepeatSearch(sensitivity=resources.settings.sensitivity, ignore=resources.ignore)
    factories: dict[str, Callable[[], Detector]] = {
        "removal": lambda: _removal(resources),
        "clone": lambda: RepeatDetector(search, whole_pictures=False),
        "timeline": lambda: RepeatDetector(search, whole_pictures=True),
        "splice": lambda: _splice(resources, faces),
    }
    return {name: factories[name]() for name in resources.settings.detectors}
