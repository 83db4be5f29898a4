"""Scan one labelled clip with each method, and compare the result with the truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Result, Verdict
from lbp_torch.core.settings import Settings
from lbp_torch.detectors.protocol import Feature
from lbp_torch.detectors.removal.calibrated import CalibratedFeature
from lbp_torch.detectors.removal.paper import PaperFeature
from lbp_torch.detectors.removal.spec import PaperSettings
from lbp_torch.lab.camera_path import is_still
from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.removal.baselines import RULES, BaselineFeature
from lbp_torch.lab.video import read_clip
from lbp_torch.pipeline.examine import Examiner
from lbp_torch.pipeline.sources import index_file
from lbp_torch.runtime.analyzer import shared_analyzer
from lbp_torch.runtime.devices import working_on


@dataclass(frozen=True, kw_only=True)
class Trial:
    method: str
    clip: str
    scene: str
    cross_validated: bool
    """The model was trained on this scene, so only the part of it that was not was used."""
    tool: str | None
    camera: str | None
    quality: str | None
    verdict: Verdict
    score: float
    coverage: float
    findings: int
    seconds: float
    precision: float = 0.0
    recall: float = 0.0
    f1: float = 0.0
    iou: float = 0.0


def run_trials(
    settings: Settings, device: str, methods: Sequence[str], clip: Clip
) -> list[Trial] | str:
    """Return a trial per method, or the reason why the clip cannot be used."""
    analyzer = shared_analyzer(settings, device)
    ((name, whole),) = analyzer.detectors.features.items()
    assert isinstance(whole, CalibratedFeature)
    blind = whole.blind_to(clip.scene, clip.tool)
    features: dict[str, Feature[Any, Any]] = {
        "calibrated": blind,
        "paper": PaperFeature(PaperSettings()),
        **{method: BaselineFeature(rule) for method, rule in RULES.items()},
    }
    try:
        material = index_file(clip.path, settings)
    except MediaError as error:
        return str(error)
    loaded = (replace(analyzer.detectors, features={name: features[m]}) for m in methods)
    with working_on(analyzer.device):
        results = [Examiner(detectors=one).examine(material).result for one in loaded]
    first, camera = results[0], clip.details.get("camera")
    if not first.frames:
        return " ".join(first.reasons)
    scores: list[dict[str, float]] = [{} for _ in results]
    if clip.tool is not None:
        if (masks := len(clip.mask_paths())) < first.frames:
            return f"It has {first.frames} frames but {masks} masks."
        truth = clip.each_mask(range(first.frames), (first.width, first.height))
        scores = pixel_scores(results, truth)
        if camera is None and len(frames := read_clip(clip.path, limit=96, size=(352, 288))[0]):
            camera = "still" if is_still(frames) else "moving"
    return [
        Trial(
            method=method,
            clip=clip.name,
            scene=clip.scene,
            cross_validated=blind is not whole,
            tool=clip.tool,
            camera=camera,
            quality=clip.details.get("quality"),
            verdict=result.verdict,
            score=result.score,
            coverage=result.detectors["removal"].coverage,
            findings=len(result.findings),
            seconds=result.duration_seconds,
            **own,
        )
        for method, result, own in zip(methods, results, scores, strict=True)
    ]


def pixel_scores(results: Sequence[Result], truth: Iterable[np.ndarray]) -> list[dict[str, float]]:
    """Compare over all the clip's pixels. A file that is not suspect counts as flagging none."""
    actual, counts = 0, np.zeros((len(results), 2), int)
    for frame, removed in enumerate(truth):
        actual += int(np.count_nonzero(removed))
        for result, count in zip(results, counts, strict=True):
            if result.verdict == Verdict.SUSPECT:
                mask = result.mask(frame).numpy()
                count += (np.count_nonzero(mask & removed), np.count_nonzero(mask))
    return [
        {
            "precision": hits / max(flagged, 1),
            "recall": hits / max(actual, 1),
            "f1": 2 * hits / max(flagged + actual, 1),
            "iou": hits / max(flagged + actual - hits, 1),
        }
        for hits, flagged in counts.tolist()
    ]
