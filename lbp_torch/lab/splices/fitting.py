"""Fit the splice SVMs, their fusions and their thresholds, with scikit-learn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import linalg
from sklearn.decomposition import PCA
from sklearn.linear_model import QuantileRegressor
from sklearn.svm import SVC
from torch import Tensor

from lbp_torch.detectors.splice.features import PAPER_GROUPS
from lbp_torch.detectors.splice.model import Calibration, SpliceModel, lightness_terms
from lbp_torch.detectors.splice.pairs import (
    FUSIONS,
    VIEWS,
    Basis,
    all_pairs,
    fusion_inputs,
    pair_inputs,
    view_of,
)
from lbp_torch.detectors.splice.svm import Svm
from lbp_torch.detectors.tail import Tail
from lbp_torch.lab.splices.samples import Sample
from lbp_torch.lab.tail import fit_tail

_MAX_PAIRS = 2400
_FACES_PER_PHOTO = 8
_SHRINKAGE = 0.003
_DESCRIPTOR_COMPONENTS = 32
_ALLOWED_QUANTILE = 0.9


class _Pairs(NamedTuple):
    """Every pair of faces of every sample."""

    faces: Tensor
    sample: np.ndarray
    fold: np.ndarray
    differ: np.ndarray
    chance: np.ndarray
    """Of being drawn for training. Each photo weighs the same, however many faces it has."""


def fit_splice(samples: Sequence[Sample], seed: int) -> tuple[SpliceModel, dict[str, np.ndarray]]:
    """Return the model and, per fusion, each sample's strength from SVMs blind to its fold."""
    pairs, rng = _pairs(samples), np.random.default_rng(seed)
    folds = sorted(set(pairs.fold.tolist()))
    bases, svms, margins = {}, {}, {}
    for view in VIEWS:
        own = [view_of(sample.tensors(), view) for sample in samples]
        faces, margins[view] = torch.cat(own), torch.zeros(len(pairs.fold), dtype=torch.float64)
        for fold in (*folds, None):
            basis = None
            if view not in PAPER_GROUPS:
                kept = [(f, s) for f, s in zip(own, samples, strict=True) if s.fold != fold]
                basis = bases[view] = _fit_basis([f.numpy()[~s.foreign] for f, s in kept])
            inputs = pair_inputs(faces, pairs.faces, basis)
            svms[view] = _fit_svm(inputs, pairs, pairs.fold != fold, rng)
            if fold is not None:
                margins[view][pairs.fold == fold] = svms[view].margins(inputs[pairs.fold == fold])

    calibrations, strengths = {}, {}
    widths = torch.cat([sample.tensors()["width"] for sample in samples])
    for fusion in FUSIONS:
        inputs = fusion_inputs(margins, widths, pairs.faces, fusion)
        fused = torch.zeros(len(inputs), dtype=torch.float64)
        for fold in folds:
            svm = _fit_svm(inputs, pairs, pairs.fold != fold, rng)
            fused[pairs.fold == fold] = svm.margins(inputs[pairs.fold == fold])
        svms[fusion] = _fit_svm(inputs, pairs, pairs.fold >= 0, rng)
        each = fused.split(np.bincount(pairs.sample).tolist())
        calibrations[fusion] = calibration = _calibrate(samples, each)
        strengths[fusion] = np.array(
            [
                float(calibration.strengths(own, s.tensors()["lightness"]).max())
                for s, own in zip(samples, each, strict=True)
            ]
        )
    return SpliceModel(bases=bases, svms=svms, calibrations=calibrations), strengths


def _pairs(samples: Sequence[Sample]) -> _Pairs:
    own = [all_pairs(len(sample.foreign)) for sample in samples]
    starts = np.cumsum([0, *(len(sample.foreign) for sample in samples)])
    faces = torch.cat([pairs + int(start) for pairs, start in zip(own, starts, strict=False)], 1)
    which = np.repeat(np.arange(len(samples)), [pairs.shape[1] for pairs in own])
    first, second = np.concatenate([sample.foreign for sample in samples])[faces.numpy()]
    group = 2 * which + (first ^ second)
    # Two foreign faces may or may not come from one photo.
    chance = ~(first & second) / np.bincount(group)[group]
    return _Pairs(faces, which, np.array([s.fold for s in samples])[which], first ^ second, chance)


def _fit_basis(photos: Sequence[np.ndarray]) -> Basis:
    photos = [faces[:_FACES_PER_PHOTO].astype(float) for faces in photos if len(faces) > 1]
    faces = np.concatenate(photos)
    centre, scale = faces.mean(0), faces.std(0) + 1e-6
    ridge = _SHRINKAGE * np.eye(len(centre))
    within = np.mean([np.cov((own / scale).T) for own in photos], 0)
    ratios, directions = linalg.eigh(np.cov((faces / scale).T) + ridge, within + ridge)
    return Basis(
        centre=torch.tensor(centre),
        directions=torch.tensor((directions / scale[:, None])[:, ::-1].copy()),
        between=torch.tensor((ratios[::-1] - 1).clip(1e-3)),
    )


def _fit_svm(inputs: Tensor, pairs: _Pairs, allowed: np.ndarray, rng: np.random.Generator) -> Svm:
    sides = []
    for differ in (False, True):
        chances = pairs.chance * (allowed & (pairs.differ == differ))
        count = min(_MAX_PAIRS // 2, int(np.count_nonzero(chances)))
        sides.append(rng.choice(len(chances), count, replace=False, p=chances / chances.sum()))
    chosen = np.concatenate(sides)
    points = inputs[chosen].double().numpy()
    centre = points.mean(0)
    if points.shape[1] > _DESCRIPTOR_COMPONENTS:
        pca = PCA(min(_DESCRIPTOR_COMPONENTS, len(points)), svd_solver="covariance_eigh").fit(
            points
        )
        projection = pca.components_.T / np.sqrt(pca.explained_variance_.sum() + 1e-12) * 0.7
    else:  # a wide kernel: far from the data, a narrow one forgets which side it is on
        projection = np.diag(0.3 / np.sqrt(points.shape[1]) / (points.std(0) + 1e-9))
    fitted = SVC(C=2, gamma=1, class_weight="balanced").fit(
        (points - centre) @ projection, pairs.differ[chosen]
    )
    return Svm(
        centre=torch.tensor(centre),
        projection=torch.tensor(projection),
        vectors=torch.tensor(fitted.support_vectors_),
        weights=torch.tensor(fitted.dual_coef_[0]),
        bias=torch.tensor(fitted.intercept_),
    )


def _calibrate(samples: Sequence[Sample], margins: Sequence[Tensor]) -> Calibration:
    """Fit to untouched photos, whole and cut down to two and three faces."""
    groups = [
        (own[all_pairs(len(sample.foreign))[1] < kept], sample.tensors()["lightness"][:kept])
        for sample, own in zip(samples, margins, strict=True)
        if sample.kind != "spliced"
        for kept in sorted({2, min(3, len(sample.foreign)), len(sample.foreign)})
    ]
    few = [(own, lightness_terms(lightness)) for own, lightness in groups if len(lightness) <= 3]
    own_margins, terms = (torch.cat(parts).numpy() for parts in zip(*few, strict=True))
    flat = Calibration(
        per_lightness=_slopes(terms, own_margins),
        per_e_fold_of_faces=0,
        tail=Tail(start=0, share=1, scale=1),
    )
    peaks = np.array([float(flat.strengths(*group).max()) for group in groups])
    crowds = np.log([[len(lightness) / 2] for _, lightness in groups])
    (crowd,) = _slopes(crowds, peaks)
    return replace(flat, per_e_fold_of_faces=crowd, tail=fit_tail(peaks - crowd * crowds[:, 0]))


def _slopes(terms: np.ndarray, values: np.ndarray) -> list[float]:
    """Follow the high values, because those are the ones that become false alarms."""
    return list(
        QuantileRegressor(quantile=_ALLOWED_QUANTILE, alpha=0).fit(terms, values).coef_.tolist()
    )
