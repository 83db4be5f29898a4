"""Makes detectors from settings."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from lbp_torch.detectors.protocol import Detector
from lbp_torch.detectors.removal.paper import PaperDetector
from lbp_torch.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What is loaded once and shared by every file."""

    settings: Settings
    ignore: Tensor | None


def _removal(resources: Resources) -> Detector:
    return PaperDetector(resources.settings.paper, ignore=resources.ignore)


FACTORIES: dict[str, Callable[[Resources], Detector]] = {"removal": _removal}
