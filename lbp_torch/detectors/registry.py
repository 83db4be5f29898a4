"""Makes detectors from settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box
from lbp_torch.core.settings import Settings
from lbp_torch.detectors.copy_move.detector import RepeatDetector, SharedSearch
from lbp_torch.detectors.copy_move.reports import report_clones, report_timeline
from lbp_torch.detectors.copy_move.search import CopySearch
from lbp_torch.detectors.model_paths import models_used
from lbp_torch.detectors.protocol import Detector
from lbp_torch.detectors.removal.calibrated import CalibratedDetector
from lbp_torch.detectors.removal.model import RemovalModel, load_model
from lbp_torch.detectors.removal.paper import PaperDetector
from lbp_torch.detectors.splice.detector import SpliceDetector
from lbp_torch.detectors.splice.model import SpliceModel, load_splice_model
from lbp_torch.media.mask_image import read_mask

PHOTO_DETECTORS = ("splice",)


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What is loaded once and shared by every file."""

    settings: Settings
    ignore: Tensor | None
    removal_model: RemovalModel | None
    splice_model: SpliceModel | None


def load_resources(settings: Settings, device: torch.device) -> Resources:
    mask, models = settings.ignore_mask, models_used(settings)
    return Resources(
        settings=settings,
        ignore=None if mask is None else _read_ignore_mask(Path(mask)),
        removal_model=load_model(models["removal"], device) if "removal" in models else None,
        splice_model=load_splice_model(models["splice"], device) if "splice" in models else None,
    )


def _read_ignore_mask(path: Path) -> Tensor:
    ignore = read_mask(path)
    if ignore.all() or not ignore.any():
        raise SettingsError(
            f"the mask {path} marks {'everything' if ignore.any() else 'nothing'}: paint what "
            "to ignore white, on black or on a transparent background"
        )
    return ignore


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
    search = SharedSearch(
        CopySearch(sensitivity=resources.settings.sensitivity, ignore=resources.ignore)
    )
    factories: dict[str, Callable[[], Detector]] = {
        "removal": lambda: _removal(resources),
        "clone": lambda: RepeatDetector(search, report_clones),
        "timeline": lambda: RepeatDetector(search, report_timeline),
        "splice": lambda: _splice(resources, faces),
    }
    return {name: factories[name]() for name in resources.settings.detectors}
