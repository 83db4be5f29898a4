"""Weigh the faces of one picture, by the part of the model that suits it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lbp_torch.core.results import Box
from lbp_torch.detectors.splice.features import measure_faces
from lbp_torch.detectors.splice.fusion import PAIR_CUES, deciding_cues, measure_traces, pair_cues
from lbp_torch.detectors.splice.model import SpliceModel
from lbp_torch.detectors.tail import Tail

MIN_LONE_WIDTH = 80
"""A face with no other to compare it with needs this many pixels, for its traces."""
_MIN_LONE_TILES = 12
_SURE_LEAD, _LONE_COMB = 1.0, 6.0  # in units of a tail


@dataclass(frozen=True, kw_only=True)
class Judgement:
    strength: float
    cues: tuple[str, ...]
    """Those that speak most against the face."""
    rival: int | None = None
    """Among the other faces, one that may as well be the foreign one."""


@dataclass(frozen=True)
class FaceJudge:
    model: SpliceModel
    method: str
    device: torch.device

    def tail(self, *, still: bool) -> Tail:
        if self._reads_traces(still):
            return self.model.fusion.tails["fused"]
        return self.model.pairs.calibrations[self.method].tail

    def _reads_traces(self, still: bool) -> bool:
        """A video's encoder leaves nothing of a camera's traces."""
        return still and self.method != "paper"

    def judge(
        self, rgb: Tensor, boxes: Sequence[Box], *, still: bool, ignored: Tensor | None = None
    ) -> list[Judgement]:
        """Return nothing if there is too little to go by."""
        pairs, strengths, looks = self.model.pairs, {}, {}
        if len(boxes) > 1:
            features = measure_faces(
                rgb, boxes, self.device, still=still, whole_maps=pairs.whole_maps
            )
            fusions = ["paper"] if self.method == "paper" else PAIR_CUES.values()
            strengths = pairs.strengths(features, *fusions)
            looks = pair_cues(strengths, pairs.calibrations)
        elif not self._reads_traces(still) or boxes[0][2] < MIN_LONE_WIDTH:
            return []
        if not self._reads_traces(still):
            return self._ranked(strengths[self.method], looks, still)
        traces = measure_traces(rgb, boxes, ignored)
        if not looks and (traces["tiles"][0] < _MIN_LONE_TILES or traces["noise"].isnan().any()):
            return []
        fused, rarities = self.model.fusion.judge(traces, looks)
        if not looks:
            # A background differs from a face by nature, in focus above all, but not in its combs.
            tail, beyond = self.tail(still=True), rarities["quantisation"] - _LONE_COMB
            fused = fused.minimum(tail.start + tail.scale * beyond)
        return self._ranked(fused, rarities | looks, still)

    def _ranked(
        self, strengths: Tensor, rarities: dict[str, Tensor], still: bool
    ) -> list[Judgement]:
        """One odd face lifts the others' strengths too, so only the strongest keeps its own."""
        values, judgements = strengths.tolist(), []
        for face, strength in enumerate(values):
            others = values[:face] + values[face + 1 :]
            second = max(others, default=-torch.inf)
            is_close = strength - second < _SURE_LEAD * self.tail(still=still).scale
            is_pair = is_close and (len(others) == 1 or strength == second)
            judgement = Judgement(
                strength=strength if strength >= second else -torch.inf,
                cues=deciding_cues(rarities, face),
                rival=others.index(second) if is_pair else None,
            )
            judgements.append(judgement)
        return judgements
