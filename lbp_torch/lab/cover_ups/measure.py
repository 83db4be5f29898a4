"""The cover-up figures: false alarms in recordings, and edits found, by kind."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean, median
from typing import Any

from lbp_torch.core.results import Verdict
from lbp_torch.lab.cover_ups.covers import FILL_OF
from lbp_torch.lab.cover_ups.trials import Trial, run_trial
from lbp_torch.lab.dataset import read_dataset
from lbp_torch.lab.evaluation import Evaluation
from lbp_torch.lab.metrics import false_alarms, grouped, wilson_interval

_EXACT_FRAMES = 3


def measure(run: Evaluation) -> dict[str, Any]:
    clips = read_dataset(run.folder, forged=("covered",), untouched="recordings")
    trials = list(run.each(partial(run_trial, run.settings, run.device), clips))
    run.write("cover-ups.jsonl", trials)
    return summarise(trials)


def summarise(trials: Sequence[Trial]) -> dict[str, Any]:
    untouched = grouped([trial for trial in trials if not trial.truth], lambda _: ["all"])
    twins = {(trial.scene, trial.quality): trial.verdict for trial in trials if not trial.truth}
    forged = grouped([trial for trial in trials if trial.truth], partial(_groups, twins))
    return {
        "untouched": {name: false_alarms(group) for name, group in untouched},
        "forged": {name: _detections(group) for name, group in forged},
    }


def _groups(twins: Mapping[tuple[str, str | None], Verdict], trial: Trial) -> list[str]:
    """A twin's verdict should tell how likely an edit is to be found."""
    assert trial.truth is not None
    own = trial.truth.groups
    verdict = twins.get((trial.scene, trial.quality), "absent")
    return ["all", *own, *[f"hard, {trial.quality}", f"hard, twin {verdict}"] * ("hard" in own)]


def _detections(trials: Sequence[Trial]) -> dict[str, Any]:
    found, scenes = [trial for trial in trials if trial.found_by], {trial.scene for trial in trials}
    named = [
        trial.fill == FILL_OF.get(trial.truth.cover)
        for trial in found
        if trial.fill and trial.truth
    ]
    return {
        "clips": len(trials),
        "scenes": len(scenes),
        "found": len(found) / len(trials),
        "found_interval": wilson_interval(len(found) / len(trials), len(scenes)),
        "by_removal": fmean("removal" in trial.found_by for trial in trials),
        "within_three_frames": fmean((t.frames_off or 0) <= _EXACT_FRAMES for t in found)
        if found
        else None,
        "median_iou": median(trial.iou or 0 for trial in found) if found else None,
        "right_fill": fmean(named) if named else None,
    }
