"""The `removal` detector, by either method."""

import torch

from lbp_torch.core.settings import Settings
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.protocol import Report, SecondLook
from lbp_torch.detectors.removal.calibrated import CalibratedFeature, Surveyed
from lbp_torch.detectors.removal.cover_ups.model import load_cover_up_model
from lbp_torch.detectors.removal.decision import decide
from lbp_torch.detectors.removal.inpainting.model import load_inpainting_model
from lbp_torch.detectors.removal.model import load_model
from lbp_torch.detectors.removal.paper import PaperFeature
from lbp_torch.detectors.removal.spec import PaperSettings


def coherence_feature(settings: Settings, device: torch.device) -> CalibratedFeature | PaperFeature:
    if settings.method == "paper":
        return PaperFeature(settings.option(PaperSettings))
    return _calibrated(settings, device)


def _calibrated(settings: Settings, device: torch.device) -> CalibratedFeature:
    on_cpu = None if device.type == "cpu" else _calibrated(settings, torch.device("cpu"))
    model = load_model(model_folder(settings.model, "removal"), device)
    cover_ups = load_cover_up_model(settings.model)
    inpainting = load_inpainting_model(settings.model, device)
    return CalibratedFeature(model, cover_ups, inpainting, settings.sensitivity, on_cpu)


def conclude(summary: Surveyed | Report, look: SecondLook) -> Report:
    """The paper's rule decides from the survey alone."""
    return decide(summary, look) if isinstance(summary, Surveyed) else summary
