"""The default removal detector: its three models, and what its survey leaves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from lbp_torch.detectors.budget import is_clip
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.calibration import threshold
from lbp_torch.detectors.removal.cover_ups.history import History, Shot
from lbp_torch.detectors.removal.cover_ups.model import CoverUpModel
from lbp_torch.detectors.removal.cover_ups.traces import Traces, TraceSurvey
from lbp_torch.detectors.removal.fills import FillMerger, Fills
from lbp_torch.detectors.removal.inpainting.model import InpaintingModel
from lbp_torch.detectors.removal.inpainting.pictures import Picture, PictureSurvey
from lbp_torch.detectors.removal.model import RemovalModel
from lbp_torch.detectors.removal.scores import ScoreSurvey, WindowScores
from lbp_torch.media.frames import FrameBatch

_CLOSE_STRENGTH = 0.1  # far more than a GPU's rounding should move it


@dataclass(frozen=True)
class CalibratedFeature:
    model: RemovalModel
    cover_ups: CoverUpModel
    inpainting: InpaintingModel
    sensitivity: str = "normal"

    def survey(self, scope: Scope) -> "_Survey":
        least = threshold(self.model.tail, 1 if is_clip(scope) else math.inf, self.sensitivity)
        close = least - _CLOSE_STRENGTH
        scores = ScoreSurvey(self.model, scope, still_too=is_clip(scope), close=close)
        return _Survey(scores, TraceSurvey(), PictureSurvey(scope))

    def merger(self, scope: Scope) -> "_Merger":
        return _Merger(self, scope)

    def blind_to(self, scene: str, tool: str | None = None) -> "CalibratedFeature":
        model, cover_ups = self.model.blind_to(scene), self.cover_ups.blind_to(scene)
        inpainting = self.inpainting.blind_to(scene, tool)
        if model is self.model and cover_ups is self.cover_ups and inpainting is self.inpainting:
            return self
        return CalibratedFeature(model, cover_ups, inpainting, self.sensitivity)


@dataclass(frozen=True, kw_only=True)
class Surveyed:
    feature: CalibratedFeature
    scope: Scope
    frame_count: int
    is_clip: bool
    fills: Fills
    shots: list[Shot]
    pictures: dict[int, Picture]


@dataclass(frozen=True)
class _Survey:
    scores: ScoreSurvey
    traces: TraceSurvey
    pictures: PictureSurvey

    def prime(self, batch: FrameBatch) -> None:
        self.scores.prime(batch)
        self.traces.prime(batch)

    def update(self, batch: FrameBatch) -> Iterator[WindowScores | Traces | Picture]:
        return chain(
            self.scores.update(batch), self.traces.update(batch), self.pictures.update(batch)
        )

    def finish(self) -> Iterator[WindowScores]:
        return self.scores.finish()


class _Merger:
    def __init__(self, feature: CalibratedFeature, scope: Scope) -> None:
        self._feature, self._scope, self._history = feature, scope, History()
        self._fills = FillMerger(feature.model.tail, feature.sensitivity, scope.start_frame)
        self._pictures: dict[int, Picture] = {}

    def add(self, evidence: WindowScores | Traces | Picture) -> None:
        if isinstance(evidence, Traces):
            self._history.add(evidence)
        elif isinstance(evidence, Picture):
            self._pictures[evidence.number] = evidence
        else:
            self._fills.add(evidence)

    def finish(self, frame_count: int) -> Surveyed:
        return Surveyed(
            feature=self._feature,
            scope=self._scope,
            frame_count=frame_count,
            is_clip=is_clip(self._scope),
            fills=self._fills.finish(is_clip=is_clip(self._scope)),
            shots=self._history.finish(),
            pictures=self._pictures,
        )
