"""The `splice` detector: a face whose light, colour or texture disagrees with the others'."""

from dataclasses import replace

import torch

from lbp_torch import ops
from lbp_torch.core.evidence import MAP_SIDE, EvidenceMap
from lbp_torch.core.settings import Settings
from lbp_torch.core.spans import Span
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.protocol import Report, Scope, SecondLook
from lbp_torch.detectors.splice.faces import shrink
from lbp_torch.detectors.splice.model import load_splice_model
from lbp_torch.detectors.splice.mtcnn import networks
from lbp_torch.detectors.splice.survey import FaceSurvey
from lbp_torch.detectors.splice.tracks import FaceTracks, OddFaces


class FaceFeature:
    def __init__(self, settings: Settings, device: torch.device) -> None:
        self.model = load_splice_model(model_folder(settings.model, "splice"), device)
        self._fusion, self._sensitivity = settings.method, settings.sensitivity
        self._device = device
        networks(device)  # now, when a long silence is not taken for a stall

    def survey(self, scope: Scope) -> FaceSurvey:
        return FaceSurvey(self.model, self._fusion, self._device, scope)

    def merger(self, scope: Scope) -> FaceTracks:
        tail = self.model.calibrations[self._fusion].tail
        return FaceTracks(tail, self._fusion, self._sensitivity, scope)


def conclude(odd: OddFaces, look: SecondLook) -> Report:
    """Only the frames that findings show get an illuminant map."""
    maps = {frame: _illuminant_map(look, frame) for frame in sorted(set(odd.key_frames))}
    shown = zip(odd.report.findings, odd.key_frames, strict=True)
    return replace(odd.report, findings=[replace(one, evidence=maps[at]) for one, at in shown])


def _illuminant_map(look: SecondLook, frame: int) -> EvidenceMap:
    (rgb,) = (own.colour() for own in look.frames(Span(frame, frame + 1)))
    factor = max(1, max(rgb.shape[:2]) / MAP_SIDE)
    small = shrink(rgb.permute(2, 0, 1), [max(1, round(side / factor)) for side in rgb.shape[:2]])
    light = ops.iic_map(small[None], ops.superpixels(small[None], size=20))[0]
    shown = 190 * light / light.amax(0).clamp(min=1e-3)
    return EvidenceMap(frame=frame, values=shown.to(torch.uint8).permute(1, 2, 0).numpy())
