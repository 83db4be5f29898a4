"""The `splice` detector: a person whose light or traces disagree with the rest of the picture."""

from dataclasses import replace
from functools import cache, partial

import torch
from torch.nn import functional

from lbp_torch.core.evidence import MAP_SIDE, EvidenceMap
from lbp_torch.core.settings import Settings
from lbp_torch.core.spans import Span
from lbp_torch.detectors.protocol import Report, Scope, SecondLook
from lbp_torch.detectors.splice.fusion import PAIR_CUES
from lbp_torch.detectors.splice.judging import FaceJudge
from lbp_torch.detectors.splice.model import load_splice_model
from lbp_torch.detectors.splice.mtcnn import networks
from lbp_torch.detectors.splice.paper import estimate_illuminant
from lbp_torch.detectors.splice.spec import SPECS
from lbp_torch.detectors.splice.survey import FaceSurvey
from lbp_torch.detectors.splice.tracks import PHOTO_AIMS, FaceTracks, OddFaces


class FaceFeature:
    def __init__(self, settings: Settings, device: torch.device) -> None:
        model = load_splice_model(settings.model)
        self.judge = FaceJudge(model, SPECS[0].method_in(vars(settings)), device)
        self._sensitivity = settings.sensitivity
        networks()  # now, when a long silence is not taken for a stall

    def survey(self, scope: Scope) -> FaceSurvey:
        return FaceSurvey(self.judge, scope, PHOTO_AIMS[self._sensitivity])

    def merger(self, scope: Scope) -> FaceTracks:
        return FaceTracks(self.judge, self._sensitivity, scope)


def conclude(odd: OddFaces, look: SecondLook) -> Report:
    """The rest of a frame's illuminant map is made only where the faces' looks decided."""
    map_of = cache(partial(_illuminant_map, look, still=odd.still))
    findings = [
        one if PAIR_CUES.keys().isdisjoint(one.cues or ()) else replace(one, evidence=map_of(at))
        for one, at in zip(odd.report.findings, odd.key_frames, strict=True)
    ]
    return replace(odd.report, findings=findings)


def _illuminant_map(look: SecondLook, frame: int, still: bool) -> EvidenceMap:
    (rgb,) = (own.colour() for own in look.frames(Span(frame, frame + 1)))
    light = estimate_illuminant(rgb, still=still)["iic"]
    scale = min(MAP_SIDE / max(light.shape), 1)
    light = functional.interpolate(light, [max(round(n * scale), 1) for n in light.shape[2:]])[0]
    shown = 190 * light / light.amax(0).clamp(min=1e-3)
    return EvidenceMap(frame=frame, values=shown.to(torch.uint8).permute(1, 2, 0).numpy())
