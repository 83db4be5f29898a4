"""Fit the splice model: first its SVMs on pairs of faces, and then the fusion for each person."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from lbp_torch.detectors.splice.fusion import (
    TRACES,
    Cues,
    Fusion,
    fusion_row,
    pair_cues,
    trace_inputs,
)
from lbp_torch.detectors.splice.model import SpliceModel
from lbp_torch.detectors.splice.pairs import FUSIONS
from lbp_torch.lab.splices.pair_fitting import fit_pairs
from lbp_torch.lab.splices.samples import Sample
from lbp_torch.lab.splices.svms import Rows, high_slopes
from lbp_torch.lab.tail import fit_tail

_DRAWN, _DRAWN_TO_FUSE = (3000, 1400), (7000, 2500)


def fit_splice(samples: Sequence[Sample], seed: int) -> tuple[SpliceModel, dict[str, list[Tensor]]]:
    """Return the model and, by method, each sample's strengths from SVMs blind to its fold."""
    pairs, strengths = fit_pairs(samples, list(FUSIONS), seed)
    looks = pair_cues({name: torch.cat(own) for name, own in strengths.items()}, pairs.calibrations)
    fusion, fused = fit_fusion(samples, looks, seed)
    return SpliceModel(pairs=pairs, fusion=fusion), {
        "calibrated": fused,
        "paper": strengths["paper"],
    }


def fit_fusion(samples: Sequence[Sample], looks: Cues, seed: int) -> tuple[Fusion, list[Tensor]]:
    rows, rng = _faces(samples), np.random.default_rng(seed)
    traces = {n: torch.cat([sample.tensors()[n] for sample in samples]) for n in (*TRACES, "tiles")}
    svms, margins = {}, {}
    for name in (*TRACES, "traces"):
        svms[name], margins[name] = rows.cross_fit(trace_inputs(traces, name), rng)
    svms["fused"], margins["fused"] = replace(rows, drawn=_DRAWN_TO_FUSE).cross_fit(
        fusion_row(margins | looks, traces["tiles"]), rng
    )

    untouched = np.array([sample.kind == "authentic" for sample in samples])
    crowds = np.log([len(sample.foreign) for sample in samples])

    def peaks(name: str) -> np.ndarray:
        each = rows.by_sample(margins[name].nan_to_num(-torch.inf), len(samples))
        return np.array([float(own.max()) for own in compress(each, untouched)])

    (crowd,) = high_slopes(crowds[untouched, None], peaks("fused"))
    margins["fused"] -= crowd * torch.from_numpy(crowds[rows.sample])
    tails = {name: fit_tail(peaks(name)[np.isfinite(peaks(name))]) for name in (*TRACES, "fused")}
    fusion = Fusion(svms=svms, tails=tails, per_e_fold_of_faces=crowd)
    return fusion, list(rows.by_sample(margins["fused"], len(samples)))


def _faces(samples: Sequence[Sample]) -> Rows:
    """A control is left out: its light is true, and its traces are not."""
    which = np.repeat(np.arange(len(samples)), [len(sample.foreign) for sample in samples])
    foreign = np.concatenate([sample.foreign for sample in samples])
    group, used = 2 * which + foreign, np.array([sample.kind != "control" for sample in samples])
    return Rows(
        sample=which,
        fold=np.array([sample.fold for sample in samples])[which],
        foreign=foreign,
        chance=used[which] / np.bincount(group)[group],
        drawn=_DRAWN,
    )
