"""Measure the removal detector and its rivals."""

from functools import partial
from typing import Any

from lbp_torch.lab.dataset import read_dataset
from lbp_torch.lab.evaluation import Evaluation
from lbp_torch.lab.removal.plots import plot_bitrates
from lbp_torch.lab.removal.summary import FAMILIES, kilobits, summarise
from lbp_torch.lab.removal.trials import run_trials


def measure(run: Evaluation) -> dict[str, Any]:
    work = partial(run_trials, run.settings, run.device, run.methods)
    trials = [trial for own in run.each(work, read_dataset(run.folder)) for trial in own]
    run.write("clips.jsonl", trials)
    by_method = {method: [t for t in trials if t.method == method] for method in run.methods}
    curves = {
        method: ([t.tool is not None for t in own], [t.score for t in own])
        for method, own in by_method.items()
    }
    run.plot_roc("roc.png", curves)
    if any(kilobits(t) and t.tool in FAMILIES for t in trials):
        plot_bitrates(by_method, run.out / "bitrate.png")
    return {method: summarise(own) for method, own in by_method.items()}
