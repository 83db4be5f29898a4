"""Scan labelled photos by each method, and sum the results up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import torch
from sklearn.metrics import roc_auc_score

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Verdict
from lbp_torch.core.settings import METHODS, Settings
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.splice.detector import FaceFeature
from lbp_torch.detectors.splice.faces import find_faces
from lbp_torch.detectors.splice.features import measure_faces
from lbp_torch.detectors.splice.survey import FaceSurvey
from lbp_torch.detectors.splice.tracks import FaceTracks
from lbp_torch.lab.metrics import grouped, verdict_shares
from lbp_torch.lab.splices.blind_figures import kinds_of
from lbp_torch.lab.splices.photos import Labelled
from lbp_torch.lab.splices.samples import is_covered
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.frames import batches
from lbp_torch.media.still import StillReader
from lbp_torch.runtime.analyzer import shared_analyzer


@dataclass(frozen=True, kw_only=True)
class PhotoTrial:
    photo: str
    scene: str
    kind: str
    groups: list[str]
    faces: int
    verdict: Verdict
    scores: dict[str, float]
    suspect: dict[str, bool]
    """Both by method."""
    right_face: bool | None
    """Whether the finding names the spliced face, and no other."""
    cues: tuple[str, ...]


@torch.inference_mode()
def run_photo_trial(settings: Settings, device: str, photo: Labelled) -> PhotoTrial | str:
    """Return the trial, or the reason why the photo cannot be used."""
    analyzer = shared_analyzer(settings, device)
    (feature,) = analyzer.detectors.features.values()
    assert isinstance(feature, FaceFeature)
    try:
        rgb = torch.from_numpy(StillReader(photo.path).read()[0])
    except MediaError as error:
        return str(error)
    faces = find_faces(rgb, still=True)
    scope, frames = Scope(faces=faces), ArrayReader(rgb, frames_per_second=1).frames()
    (batch,), reports = batches(frames, device=analyzer.device), {}
    for method in METHODS:
        judge = replace(feature.judge, method=method)
        (sample,) = FaceSurvey(judge, scope).update(batch)
        tracks = FaceTracks(judge, settings.sensitivity, scope)
        tracks.add(sample)
        reports[method] = tracks.finish(1).report
    default, mask = reports["calibrated"], photo.mask(rgb.shape[1], rgb.shape[0])
    right_face = None
    if default.findings and mask is not None:
        # A pair's box is no face's.
        right_face = (box := default.findings[0].box) in faces and is_covered(box, mask)
    applies = default.outcome.verdict != Verdict.NOT_APPLICABLE
    lightness = measure_faces(rgb, faces)["lightness"] if applies else None
    return PhotoTrial(
        photo=photo.name,
        scene=photo.scene,
        kind=photo.kind,
        groups=list(_groups(photo, lightness)),
        faces=len(faces),
        verdict=default.outcome.verdict if applies else Verdict.INCONCLUSIVE,
        scores={fusion: report.outcome.score for fusion, report in reports.items()},
        suspect={fusion: bool(report.findings) for fusion, report in reports.items()},
        right_face=right_face,
        cues=next((finding.cues or () for finding in default.findings), ()),
    )


def summarise_photos(trials: Sequence[PhotoTrial]) -> dict[str, Any]:
    """A photo that the detector does not apply to scores 0, and stays in every figure."""
    untouched = [trial for trial in trials if trial.kind == "authentic"]

    def figures(group: Sequence[PhotoTrial]) -> dict[str, Any]:
        named = [trial.right_face for trial in group if trial.right_face is not None]
        by_fusion = {}
        for fusion in METHODS:
            auc = None
            if untouched and group[0].kind != "authentic":
                scores = [trial.scores[fusion] for trial in (*untouched, *group)]
                auc = float(roc_auc_score([0] * len(untouched) + [1] * len(group), scores))
            by_fusion[fusion] = {"auc": auc, "suspect": fmean(t.suspect[fusion] for t in group)}
        right_face = fmean(named) if named else None
        return verdict_shares(group) | {"fusions": by_fusion, "right_face": right_face}

    return {name: figures(group) for name, group in grouped(trials, lambda trial: trial.groups)}


def _groups(photo: Labelled, lightness: torch.Tensor | None) -> Iterator[str]:
    yield photo.kind
    if photo.kind == "spliced" and "colour_matched" in photo.details:
        yield "spliced, colour " + ("matched" if photo.details["colour_matched"] else "as it was")
    if photo.kind == "spliced" and "saving" in photo.details:
        yield f"spliced, {photo.details['saving']}"
    if photo.kind == "authentic" and lightness is not None:
        yield from (f"authentic, {kind}" for kind in kinds_of(lightness.numpy()))
