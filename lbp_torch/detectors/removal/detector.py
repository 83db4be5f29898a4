"""The `removal` detector, by either method."""

import torch

from lbp_torch.core.settings import Settings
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
    return CalibratedFeature(
        load_model(settings.model),
        load_cover_up_model(settings.model),
        load_inpainting_model(settings.model),
        settings.sensitivity,
    )


def conclude(summary: Surveyed | Report, look: SecondLook) -> Report:
    """The paper's rule decides from the survey alone."""
    return decide(summary, look) if isinstance(summary, Surveyed) else summary
