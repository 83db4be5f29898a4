"""Measured faces to train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from lbp_torch.core.errors import InputError
from lbp_torch.core.results import Box
from lbp_torch.detectors.splice.faces import MIN_WIDTH, find_faces
from lbp_torch.detectors.splice.features import Features, measure_faces
from lbp_torch.lab.splices.composites import Photo, composites
from lbp_torch.lab.splices.photos import Labelled
from lbp_torch.lab.workers import generator_for
from lbp_torch.media.still import StillReader

_KINDS = ("authentic", "control", *["spliced"] * 4)
_MAX_OTHER_FACES = 4


@dataclass(frozen=True, kw_only=True)
class Sample:
    kind: str
    scene: str
    fold: int
    features: dict[str, np.ndarray]
    foreign: np.ndarray
    """Bool, per face."""
    colour_matched: bool = False

    def tensors(self) -> Features:
        return {name: torch.from_numpy(values) for name, values in self.features.items()}


def group_samples(seed: int, job: tuple[Photo, Sequence[Photo], int]) -> list[Sample]:
    """Measure a host as it is, and in composites with donors from its own fold."""
    host, donors, fold = job
    rng = generator_for(seed, host.name)
    genuine = np.zeros(len(host.faces), bool)
    features = _measure(host.read(), host.faces)
    samples = [
        Sample(kind="authentic", scene=host.name, fold=fold, features=features, foreign=genuine)
    ]
    for made in composites(host, donors, _KINDS, rng):
        others = [i for i, box in enumerate(made.faces) if i != made.target and box[2] >= MIN_WIDTH]
        chosen = [made.target, *rng.permutation(others)[:_MAX_OTHER_FACES].tolist()]
        if others:
            sample = Sample(
                kind=made.kind,
                scene=host.name,
                fold=fold,
                features=_measure(made.pixels(), [made.faces[i] for i in chosen]),
                foreign=(np.arange(len(chosen)) == 0) & (made.kind == "spliced"),
                colour_matched=made.colour_matched,
            )
            samples.append(sample)
    return samples


def labelled_samples(job: tuple[Labelled, int]) -> list[Sample]:
    photo, fold = job
    rgb = StillReader(photo.path).read()[0]
    mask = photo.mask(rgb.shape[1], rgb.shape[0])
    if mask is None and photo.kind == "spliced":
        raise InputError(f"{photo.path} has no mask, so its spliced face is not known")
    with torch.inference_mode():
        faces = find_faces(torch.from_numpy(rgb), still=True)
    if len(faces) < 2:
        return []
    foreign = np.array([mask is not None and is_covered(box, mask) for box in faces])
    features = _measure(rgb, faces)
    return [
        Sample(kind=photo.kind, scene=photo.scene, fold=fold, features=features, foreign=foreign)
    ]


def is_covered(box: Box, mask: np.ndarray) -> bool:
    x, y, width, height = box
    return bool(mask[y : y + height, x : x + width].mean() > 0.5)


@torch.inference_mode()
def _measure(rgb: np.ndarray, faces: Sequence[Box]) -> dict[str, np.ndarray]:
    return {name: v.numpy() for name, v in measure_faces(torch.from_numpy(rgb), faces).items()}
