"""What the inpainting networks add to the removal detector's report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.results import Finding
from lbp_torch.detectors import offload
from lbp_torch.detectors.budget import is_clip
from lbp_torch.detectors.masks import CellMasks
from lbp_torch.detectors.protocol import Scope, SecondLook
from lbp_torch.detectors.removal.inpainting.findings import findings_in
from lbp_torch.detectors.removal.inpainting.model import InpaintingModel
from lbp_torch.detectors.removal.inpainting.moments import (
    Lead,
    moments_of_clip,
    moments_of_recording,
)
from lbp_torch.detectors.removal.inpainting.pictures import Picture
from lbp_torch.detectors.removal.inpainting.search import Search
from lbp_torch.detectors.spill import SpilledRun

_CLOSE_STRENGTH = 0.2  # far more than a GPU's rounding should move it


@dataclass(frozen=True, kw_only=True)
class Inpainted:
    found: list[tuple[Finding, CellMasks]]
    weak: list[Finding]


def inpainted(
    model: InpaintingModel,
    sensitivity: str,
    scope: Scope,
    look: SecondLook,
    shots: Sequence[SpilledRun],
    kept: Mapping[int, Picture],
    leads: Iterable[Lead],
    scores: ScoreTrack,
) -> Inpainted:
    """It adds its own to ``scores``. The CPU glimpses again whatever a GPU nearly finds."""
    least, normal = (model.threshold(s, is_clip=is_clip(scope)) for s in (sensitivity, "normal"))
    weakest = min(least, model.threshold("high", is_clip=is_clip(scope)))
    by_frames = {range(shot.start_frame, shot.start_frame + shot.frames): shot for shot in shots}
    spans = list(by_frames)

    def score(strength: float) -> float:
        return model.tail.score(strength, normal)

    moments = moments_of_clip(spans) if is_clip(scope) else moments_of_recording(spans, leads)
    search = Search(model=model, scope=scope, look=look, shots=spans, kept=kept)
    runs = search.confirmed(moments, least)
    doubtful = (run for run in runs if run.strength > least - _CLOSE_STRENGTH)
    close = {own.frame for run in doubtful for own in run.glimpses if offload.has_gpu()}
    search.glimpses = {frame: own for frame, own in search.glimpses.items() if frame not in close}
    with offload.using(None):
        search.glimpse(close)
        runs = search.followed(least)
    found, weak = [], []
    for run in runs:
        seconds = partial(_seconds, by_frames[run.shot])
        strong = list(findings_in(run, least, score, seconds))
        found += strong
        weak += [] if strong else [own for own, _ in findings_in(run, weakest, score, seconds)]
        for glimpse, own in zip(run.glimpses, run.strengths, strict=True):
            scores.add(glimpse.frame - 2, glimpse.frame + 1, score(float(own.max())))
    return Inpainted(found=found, weak=weak)


def _seconds(shot: SpilledRun, frame: int) -> float:
    return shot.seconds(frame - shot.start_frame)
