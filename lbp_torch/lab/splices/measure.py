"""Measure the splice detector, with each of its fusions."""

from functools import partial
from typing import Any

from lbp_torch.core.errors import InputError
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.splice.model import load_splice_model
from lbp_torch.detectors.splice.pairs import FUSIONS
from lbp_torch.lab.evaluation import Evaluation
from lbp_torch.lab.splices.photos import Labelled, photos_in, read_labelled
from lbp_torch.lab.splices.trials import run_photo_trial, summarise_photos
from lbp_torch.runtime.devices import CPU


def measure(run: Evaluation) -> dict[str, Any]:
    model = load_splice_model(model_folder(run.settings.model, "splice"), CPU)
    photos = read_labelled(run.folder) + [
        Labelled(path=path, kind="authentic")
        for path in photos_in(run.folder / "groups")
        if path.parent.name not in model.training["sources"]
    ]
    if not photos:
        raise InputError(f"found no photos to measure in {run.folder}")
    trials = list(run.each(partial(run_photo_trial, run.settings, run.device), photos))
    run.write("photos.jsonl", trials)
    plain = [trial for trial in trials if trial.kind != "control"]
    labels = [trial.kind == "spliced" for trial in plain]
    run.plot_roc("splice-roc.png", {f: (labels, [t.scores[f] for t in plain]) for f in FUSIONS})
    return summarise_photos(trials)
