"""The file-level ROC, and F1 over bitrate."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from lbp_torch.lab.metrics import FAMILIES, kilobits
from lbp_torch.lab.removal.trials import Trial

_LINES = ("-", "--", "-.", ":")


def plot_roc(curves: Mapping[str, tuple[Any, Any]], path: Path) -> None:
    """Each curve is the files' labels and their scores."""
    figure = Figure(figsize=(5, 4.5), layout="constrained")
    axes = figure.subplots()
    for (method, curve), line in zip(curves.items(), _LINES, strict=False):
        false_alarms, recall, _ = roc_curve(*curve)
        axes.plot(false_alarms, recall, line, label=method)
    axes.set(
        xlabel="Untouched files flagged", ylabel="Forged files flagged", title="File-level ROC"
    )
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=120)


def plot_bitrates(by_method: Mapping[str, Sequence[Trial]], path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, family in zip(figure.subplots(1, 2, sharey=True), ("TCP", "ETS"), strict=True):
        for (method, trials), line in zip(by_method.items(), _LINES, strict=False):
            chosen = [trial for trial in trials if FAMILIES.get(trial.tool or "") == family]
            rates = sorted({rate for trial in chosen if (rate := kilobits(trial))})
            f1 = [fmean(trial.f1 for trial in chosen if kilobits(trial) == rate) for rate in rates]
            axes.plot([rate / 1000 for rate in rates], f1, line, marker="o", label=method)
        axes.set(xlabel="Mbit/s", ylabel="Pixel F1", ylim=(0, 1), title=family)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path, dpi=120)
