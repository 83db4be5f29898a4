"""Measure `clone` and `timeline`."""

from functools import partial
from typing import Any

from lbp_torch.lab.copies.trials import run_copy_trial, summarise_copies
from lbp_torch.lab.dataset import read_dataset
from lbp_torch.lab.evaluation import Evaluation


def measure(run: Evaluation) -> dict[str, Any]:
    work = partial(run_copy_trial, run.settings, run.device)
    trials = list(run.each(work, read_dataset(run.folder, ("cloned", "retimed"))))
    run.write("copies.jsonl", trials)
    return summarise_copies(trials)
