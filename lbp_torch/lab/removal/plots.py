"""F1 over bitrate."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from lbp_torch.lab.plots import LINES
from lbp_torch.lab.removal.summary import FAMILIES, kilobits
from lbp_torch.lab.removal.trials import Trial


def plot_bitrates(by_method: Mapping[str, Sequence[Trial]], path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, family in zip(figure.subplots(1, 2, sharey=True), ("TCP", "ETS"), strict=True):
        for (method, trials), line in zip(by_method.items(), LINES, strict=False):
            chosen = [trial for trial in trials if FAMILIES.get(trial.tool or "") == family]
            rates = sorted({rate for trial in chosen if (rate := kilobits(trial))})
            f1 = [fmean(trial.f1 for trial in chosen if kilobits(trial) == rate) for rate in rates]
            axes.plot([rate / 1000 for rate in rates], f1, line, marker="o", label=method)
        axes.set(xlabel="Mbit/s", ylabel="Pixel F1", ylim=(0, 1), title=family)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path, dpi=120)
