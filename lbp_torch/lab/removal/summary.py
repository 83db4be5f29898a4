"""The removal figures: false alarms and pixel scores, by group."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from lbp_torch.lab.choices import FILL_NAMES
from lbp_torch.lab.dataset import PROPAGATION_TOOLS
from lbp_torch.lab.metrics import false_alarms, grouped, verdict_shares
from lbp_torch.lab.removal.trials import Trial

FAMILIES = {"frozen": "TCP", "nearest": "TCP", "exemplar": "ETS"}
_PROTOCOL_KILOBITS = range(1000, 5001)


def summarise(trials: Sequence[Trial]) -> dict[str, Any]:
    """Return the figures for one method's trials."""
    untouched = [trial for trial in trials if trial.tool is None]
    forged = [trial for trial in trials if trial.tool is not None]
    auc = None
    if untouched and forged:
        labels = [trial.tool is not None for trial in trials]
        auc = float(roc_auc_score(labels, [trial.score for trial in trials]))
    return {
        "auc": auc,
        "untouched": {name: false_alarms(group) for name, group in grouped(untouched, _common)},
        "forged": {name: _detections(group) for name, group in grouped(forged, _forged_groups)},
    }


def kilobits(trial: Trial) -> int | None:
    number = (trial.quality or "").removesuffix("k")
    return int(number) if number.isdecimal() else None


def _common(trial: Trial) -> Iterator[str]:
    yield "all"
    yield f"scenes: {'cross-validated' if trial.cross_validated else 'unseen'}"
    if trial.quality:
        yield f"quality: {trial.quality}"


def _forged_groups(trial: Trial) -> Iterator[str]:
    yield from _common(trial)
    yield f"camera: {trial.camera}"
    yield f"type: {trial.tool}" + (
        f", {trial.quality}" if trial.quality and not kilobits(trial) else ""
    )
    if trial.tool in FAMILIES and kilobits(trial) in _PROTOCOL_KILOBITS:
        yield f"1-5 Mbit/s: {FAMILIES[trial.tool]}, {trial.camera} camera"
    if trial.tool not in FILL_NAMES:
        kind = "propagation" if trial.tool in PROPAGATION_TOOLS else "other"
        yield f"outside tools: {kind}"


def _detections(trials: Sequence[Trial]) -> dict[str, Any]:
    names = ("precision", "recall", "f1", "iou")
    means = {name: fmean(getattr(trial, name) for trial in trials) for name in names}
    _, scene = np.unique([trial.scene for trial in trials], return_inverse=True)
    sums, counts = np.bincount(scene, [trial.f1 for trial in trials]), np.bincount(scene)
    draws = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    interval = np.percentile(sums[draws].sum(1) / counts[draws].sum(1), [2.5, 97.5])
    return verdict_shares(trials) | means | {"f1_interval": interval.tolist()}
