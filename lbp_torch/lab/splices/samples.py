"""Measured faces to train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch

from lbp_torch.core.errors import InputError
from lbp_torch.core.results import Box
from lbp_torch.detectors.splice.faces import MIN_WIDTH, find_faces
from lbp_torch.detectors.splice.features import Features, measure_faces
from lbp_torch.detectors.splice.fusion import measure_traces
from lbp_torch.lab.splices.composites import Photo, composites
from lbp_torch.lab.splices.histories import decoded
from lbp_torch.lab.splices.photos import Labelled
from lbp_torch.lab.workers import generator_for, run_jobs
from lbp_torch.media.still import StillReader

_WEB_KINDS = (*["authentic"] * 3, "spliced")
_KINDS = ("control", *["authentic"] * 3, *["spliced"] * 5)
FOLDS = 5
_MIN_TO_LEARN, _STRANGERS = 4, 12
_MAX_FACES, _FEWER = 6, (0.1, 0.2, 0.7)  # the shares cut down to one face, to two, and not


@dataclass(frozen=True, kw_only=True)
class Sample:
    kind: str
    scene: str
    fold: int
    features: dict[str, np.ndarray]
    """How each face looks, and its traces."""
    foreign: np.ndarray
    """Bool, per face."""
    saving: str | None = None
    """None for a photo as it was given."""

    def tensors(self) -> Features:
        return {name: torch.from_numpy(values) for name, values in self.features.items()}


def group_samples(seed: int, job: tuple[Photo, Sequence[Photo], int]) -> list[Sample]:
    """Measure a host as it is, and in composites with donors from its own fold."""
    host, donors, fold = job
    rng, genuine = generator_for(seed, host.name), np.zeros(len(host.faces), bool)
    features = measured(host.read(), host.faces)
    samples = [
        Sample(kind="authentic", scene=host.name, fold=fold, features=features, foreign=genuine)
    ]
    for made in chain(
        composites(host, donors, _KINDS, rng),
        composites(host, donors, _WEB_KINDS, rng, from_web=True),
    ):
        others = [box for box in made.faces[1:] if box[2] >= MIN_WIDTH]
        faces = [made.faces[0], *(others[i] for i in rng.permutation(len(others)))][:_MAX_FACES]
        faces = faces[: rng.choice([1, 2, _MAX_FACES], p=_FEWER)]
        sample = Sample(
            kind=made.kind,
            scene=host.name,
            fold=fold,
            features=measured(decoded(made.file), faces),
            foreign=(np.arange(len(faces)) == 0) & (made.kind == "spliced"),
            saving=made.saving,
        )
        samples.append(sample)
    return samples


def labelled_samples(photos: Sequence[Labelled], seed: int, workers: int) -> list[Sample]:
    """Deal the scenes into folds, the spliced ones first, and measure the faces."""
    spliced, folds = {photo.scene for photo in photos if photo.kind == "spliced"}, dict[str, int]()
    for scenes in (spliced, {photo.scene for photo in photos} - spliced):
        folds |= zip(sorted(scenes), deal(len(scenes), seed), strict=True)
    jobs = [(photo, folds[photo.scene]) for photo in photos]
    return [sample for own in run_jobs(_labelled_sample, jobs, workers) for sample in own]


def strangers(samples: Sequence[Sample], seed: int) -> list[Sample]:
    """Pair faces from different photos of a fold: a small set has few pairs that disagree.

    They are controls, which only the SVMs on pairs learn from.
    """
    rng, pairs = np.random.default_rng(seed), []
    usable = [sample for sample in samples if not sample.foreign.all()]
    for first in usable:
        others = [own for own in usable if own.fold == first.fold and own is not first]
        for second in (others[index] for index in rng.permutation(len(others))[:_STRANGERS]):
            i, j = (rng.choice(np.flatnonzero(~own.foreign)) for own in (first, second))
            features = {
                n: np.stack([v[i], second.features[n][j]]) for n, v in first.features.items()
            }
            pairs.append(
                replace(first, kind="control", features=features, foreign=np.arange(2) > 0)
            )
    return pairs


def deal(count: int, seed: int) -> list[int]:
    return [int(place) % FOLDS for place in np.random.default_rng(seed).permutation(count)]


def are_enough(samples: Sequence[Sample]) -> bool:
    """Whether each fold leaves both kinds of pair to learn from."""
    groups = [own for own in samples if len(own.foreign) > 1 and not own.foreign.all()]
    return all(
        sum(
            s.fold != fold and s.kind == kind and s.foreign.any() == (kind == "spliced")
            for s in groups
        )
        >= _MIN_TO_LEARN
        for fold in range(FOLDS)
        for kind in ("authentic", "spliced")
    )


def _labelled_sample(job: tuple[Labelled, int]) -> list[Sample]:
    photo, fold = job
    rgb = StillReader(photo.path).read()[0]
    mask = photo.mask(rgb.shape[1], rgb.shape[0])
    if mask is None and photo.kind == "spliced":
        raise InputError(f"{photo.path} has no mask, so its spliced face is not known")
    with torch.inference_mode():
        faces = find_faces(torch.from_numpy(rgb), still=True)
    if not faces:
        return []
    foreign = np.array([mask is not None and is_covered(box, mask) for box in faces])
    features = measured(rgb, faces)
    return [
        Sample(kind=photo.kind, scene=photo.scene, fold=fold, features=features, foreign=foreign)
    ]


def is_covered(box: Box, mask: np.ndarray) -> bool:
    x, y, width, height = box
    return bool(mask[y : y + height, x : x + width].mean() > 0.5)


@torch.inference_mode()
def measured(rgb: np.ndarray, faces: Sequence[Box]) -> dict[str, np.ndarray]:
    pixels = torch.from_numpy(rgb)
    features = measure_faces(pixels, faces) | measure_traces(pixels, faces)
    return {name: values.numpy() for name, values in features.items()}
