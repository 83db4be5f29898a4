"""Measure the splice detector, by each method and by the paper's protocol."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, roc_auc_score

from lbp_torch.core.errors import InputError
from lbp_torch.core.settings import METHODS
from lbp_torch.detectors.splice.model import load_splice_model
from lbp_torch.lab.evaluation import Evaluation
from lbp_torch.lab.splices.photos import Labelled, photos_in, read_labelled
from lbp_torch.lab.splices.protocol import paper_margins
from lbp_torch.lab.splices.samples import are_enough, labelled_samples
from lbp_torch.lab.splices.trials import run_photo_trial, summarise_photos


def measure(run: Evaluation) -> dict[str, Any]:
    sources, labelled = (
        load_splice_model(run.settings.model).training["sources"],
        read_labelled(run.folder),
    )
    photos = labelled + [
        Labelled(path=path, kind="authentic")
        for path in photos_in(run.folder / "groups")
        if path.parent.name not in sources
    ]
    if not photos:
        raise InputError(f"found no photos to measure in {run.folder}")
    trials = list(run.each(partial(run_photo_trial, run.settings, run.device), photos))
    run.write("photos.jsonl", trials)
    plain = [trial for trial in trials if trial.kind != "control"]
    labels = [trial.kind == "spliced" for trial in plain]
    curves = {method: (labels, [trial.scores[method] for trial in plain]) for method in METHODS}
    figures = summarise_photos(trials)
    # Composites share their donors across scenes, and so would leak between the folds.
    real = [
        p
        for p in labelled
        if p.is_located and "donor" not in p.details and p.name not in run.skipped
    ]
    if are_enough(samples := labelled_samples(real, 0, run.workers)):
        spliced, margins = curves["paper, trained on this set"] = paper_margins(samples)
        figures["spliced"]["paper_protocol"] = {
            "photos": len(samples),
            "auc": float(roc_auc_score(spliced, margins)),
            "accuracy": float(accuracy_score(spliced, np.array(margins) > 0)),
        }
    run.plot_roc("splice-roc.png", curves)
    return figures
