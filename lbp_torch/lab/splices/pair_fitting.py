"""Fit the SVMs on pairs of faces, their fusions and their thresholds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from lbp_torch.detectors.splice.features import PAPER_GROUPS
from lbp_torch.detectors.splice.pair_model import Calibration, PairModel, lightness_terms
from lbp_torch.detectors.splice.pairs import (
    FUSIONS,
    VIEWS,
    Basis,
    all_pairs,
    fusion_inputs,
    pair_inputs,
    view_of,
)
from lbp_torch.detectors.tail import Tail
from lbp_torch.lab.splices.samples import Sample
from lbp_torch.lab.splices.svms import Rows, high_slopes
from lbp_torch.lab.tail import fit_tail

_DRAWN = (1200, 1200)
_FACES_PER_PHOTO = 8
_SHRINKAGE = 0.003
_NO_TAIL = Tail(start=0, share=1, scale=1)


def fit_pairs(
    samples: Sequence[Sample], fusions: Sequence[str], seed: int
) -> tuple[PairModel, dict[str, list[Tensor]]]:
    """Return the model and, by fusion, each sample's faces' strengths from SVMs blind to its fold.

    A face that is alone has NaN.
    """
    (rows, pairs), rng = _pairs(samples), np.random.default_rng(seed)
    bases, svms, margins = {}, {}, {}
    for view in (view for view in VIEWS if any(view in FUSIONS[fusion] for fusion in fusions)):
        own = [view_of(sample.tensors(), view) for sample in samples]
        faces, margins[view] = torch.cat(own), torch.zeros(len(rows.fold), dtype=torch.float64)
        if view in PAPER_GROUPS:
            inputs = pair_inputs(faces, pairs, None)
            svms[view], margins[view] = rows.cross_fit(inputs, rng, reduce=True)
            continue
        for fold in (*np.unique(rows.fold).tolist(), None):
            kept = [(f, s) for f, s in zip(own, samples, strict=True) if s.fold != fold]
            bases[view] = _fit_basis([f.numpy()[~s.foreign] for f, s in kept])
            inputs = pair_inputs(faces, pairs, bases[view])
            svms[view] = rows.fit(inputs, rng, without=fold)
            if fold is not None:
                margins[view][rows.fold == fold] = svms[view].margins(inputs[rows.fold == fold])

    calibrations, strengths = {}, {}
    widths = torch.cat([sample.tensors()["width"] for sample in samples])
    for fusion in fusions:
        svms[fusion], fused = rows.cross_fit(fusion_inputs(margins, widths, pairs, fusion), rng)
        each = list(zip(samples, rows.by_sample(fused, len(samples)), strict=True))
        untouched = [(s, own) for s, own in each if s.kind == "authentic" and len(own)]
        calibrations[fusion] = (_by_worst_pair if fusion == "paper" else _calibrate)(untouched)
        strengths[fusion] = [
            calibrations[fusion].strengths(own, s.tensors()["lightness"])
            if len(own)
            else own.new_full((1,), torch.nan)
            for s, own in each
        ]
    return PairModel(bases=bases, svms=svms, calibrations=calibrations), strengths


def _pairs(samples: Sequence[Sample]) -> tuple[Rows, Tensor]:
    """Return every pair of faces of every sample, and which faces those are."""
    own = [all_pairs(len(sample.foreign)) for sample in samples]
    starts = np.cumsum([0, *(len(sample.foreign) for sample in samples)])
    faces = torch.cat([pairs + int(start) for pairs, start in zip(own, starts, strict=False)], 1)
    which = np.repeat(np.arange(len(samples)), [pairs.shape[1] for pairs in own])
    first, second = np.concatenate([sample.foreign for sample in samples])[faces.numpy()]
    group = 2 * which + (first ^ second)
    rows = Rows(
        sample=which,
        fold=np.array([sample.fold for sample in samples])[which],
        foreign=first ^ second,
        # Two foreign faces may or may not come from one photo.
        chance=~(first & second) / np.bincount(group)[group],
        drawn=_DRAWN,
    )
    return rows, faces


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


def _by_worst_pair(untouched: Sequence[tuple[Sample, Tensor]]) -> Calibration:
    tail = fit_tail(np.array([float(margins.max()) for _, margins in untouched]))
    return Calibration(per_lightness=[0, 0], per_e_fold_of_faces=0, tail=tail, by_worst_pair=True)


def _calibrate(untouched: Sequence[tuple[Sample, Tensor]]) -> Calibration:
    """Fit to the photos whole, and cut down to two and three faces."""
    groups = [
        (own[all_pairs(len(sample.foreign))[1] < kept], sample.tensors()["lightness"][:kept])
        for sample, own in untouched
        for kept in sorted({2, min(3, len(sample.foreign)), len(sample.foreign)})
    ]
    few = [(own, lightness_terms(lightness)) for own, lightness in groups if len(lightness) <= 3]
    own_margins, terms = (torch.cat(parts).numpy() for parts in zip(*few, strict=True))
    flat = Calibration(
        per_lightness=high_slopes(terms, own_margins),
        per_e_fold_of_faces=0,
        tail=_NO_TAIL,
    )
    peaks = np.array([float(flat.strengths(*group).max()) for group in groups])
    crowds = np.log([[len(lightness) / 2] for _, lightness in groups])
    (crowd,) = high_slopes(crowds, peaks)
    return replace(flat, per_e_fold_of_faces=crowd, tail=fit_tail(peaks - crowd * crowds[:, 0]))
