"""Measure the removal methods on a labelled folder, and write the figures."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from lbp_torch.analysis import Analyzer
from lbp_torch.lab.dataset import read_dataset
from lbp_torch.lab.metrics import FAMILIES, kilobits, summarise
from lbp_torch.lab.plots import plot_bitrates, plot_roc
from lbp_torch.lab.trials import Trial, run_trials
from lbp_torch.lab.workers import run_jobs
from lbp_torch.settings import Settings


def evaluate(
    folder: Path,
    out: Path,
    *,
    methods: Sequence[str],
    settings: Settings,
    device: str,
    workers: int,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """Write ``clips.jsonl``, ``figures.json`` and the plots. Returns what the second holds."""
    clips, analyzer = read_dataset(folder), Analyzer(settings, device=device)
    out.mkdir(parents=True, exist_ok=True)
    trials: list[Trial] = []
    work = partial(run_trials, settings, str(analyzer.device), methods)
    skipped: dict[str, str] = {}
    for done, (clip, outcome) in enumerate(
        zip(clips, run_jobs(work, clips, workers), strict=True), 1
    ):
        if isinstance(outcome, str):
            skipped[clip.name] = outcome
        else:
            trials += outcome
        say(f"{done}/{len(clips)} clips: {clip.name}")

    by_method = {method: [t for t in trials if t.method == method] for method in methods}
    figures = {method: summarise(own) for method, own in by_method.items()}
    (out / "clips.jsonl").write_text("".join(json.dumps(asdict(t)) + "\n" for t in trials))
    record = {"provenance": analyzer.provenance, "skipped": skipped, "methods": figures}
    (out / "figures.json").write_text(json.dumps(record, indent=1) + "\n")
    for name, plot, possible in (
        ("roc.png", plot_roc, figures[methods[0]]["auc"] is not None),
        ("bitrate.png", plot_bitrates, any(kilobits(t) and t.tool in FAMILIES for t in trials)),
    ):
        (out / name).unlink(missing_ok=True)
        if possible:
            plot(by_method, out / name)
    return record
