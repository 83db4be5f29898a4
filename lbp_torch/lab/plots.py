"""The file-level ROC."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

LINES = ("-", "--", "-.", ":")


def plot_roc(curves: Mapping[str, tuple[Any, Any]], path: Path) -> None:
    """Each curve is the files' labels and their scores."""
    figure = Figure(figsize=(5, 4.5), layout="constrained")
    axes = figure.subplots()
    for (method, curve), line in zip(curves.items(), LINES, strict=False):
        false_alarms, recall, _ = roc_curve(*curve)
        axes.plot(false_alarms, recall, line, label=method)
    axes.set(
        xlabel="Untouched files flagged", ylabel="Forged files flagged", title="File-level ROC"
    )
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=120)
