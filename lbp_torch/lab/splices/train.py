"""Build a splice model from group photos, or from labelled ones such as DSO-1's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from lbp_torch.core.errors import InputError, SettingsError
from lbp_torch.core.version import __version__
from lbp_torch.detectors.splice.model import SpliceModel
from lbp_torch.detectors.splice.tracks import PHOTO_AIMS
from lbp_torch.lab.plots import plot_roc
from lbp_torch.lab.splices.blind_figures import false_alarms, real_splices
from lbp_torch.lab.splices.fitting import fit_splice
from lbp_torch.lab.splices.photos import group_photo, photos_in, read_labelled
from lbp_torch.lab.splices.samples import (
    Sample,
    are_enough,
    deal,
    group_samples,
    labelled_samples,
    strangers,
)
from lbp_torch.lab.workers import run_jobs

_NO_PAIR, _DRAWS = -99.0, 2


def train_splice(
    folder: Path,
    out: Path,
    *,
    seed: int,
    test_sources: Sequence[str],
    workers: int,
    say: Callable[[str], None],
) -> SpliceModel:
    """Train and save a model, with the ROC of its five-fold cross-validation."""
    if (folder / "groups").is_dir():
        samples, sources = _from_groups(folder / "groups", seed, test_sources, workers, say)
        samples += _from_scenes(folder, seed, workers)
    elif test_sources:
        raise SettingsError(f"--test-source names folders in {folder / 'groups'}, which is missing")
    else:
        say("Measuring the faces")
        samples, sources = labelled_samples(read_labelled(folder), seed, workers), []
        samples += strangers(samples, seed)
    if not are_enough(samples):
        raise InputError(
            f"{folder} has too few colour photos with two or more faces: training needs dozens"
        )
    say("Fitting the SVMs")
    model, curves = fit_and_describe(samples, sources, seed)
    model.save(out)
    plot_roc(curves, out / "splice-roc.png")
    return model


def fit_and_describe(
    samples: Sequence[Sample], sources: list[str], seed: int
) -> tuple[SpliceModel, dict[str, tuple[np.ndarray, np.ndarray]]]:
    """Return the model, and by method the labels and the blind strengths of its photos."""
    model, strengths = fit_splice(samples, seed)
    plain = np.array([sample.kind != "control" for sample in samples])
    labels = np.array([sample.kind == "spliced" for sample in samples])[plain]
    curves = {
        name: (labels, np.array([float(own.nan_to_num(_NO_PAIR).max()) for own in each])[plain])
        for name, each in strengths.items()
    }
    least = model.fusion.tails["fused"].level(PHOTO_AIMS["normal"])
    training = {
        "version": __version__,
        "seed": seed,
        "sources": sources,
        "photos": len({sample.scene for sample in samples}),
        "cross_validated_auc": {n: round(roc_auc_score(*curve), 3) for n, curve in curves.items()},
        "false_alarms": false_alarms(samples, strengths["calibrated"], least, sources),
        "real_splices": real_splices(samples, strengths["calibrated"], least),
    }
    return replace(model, training=training), curves


def _from_scenes(folder: Path, seed: int, workers: int) -> list[Sample]:
    """Labelled photos join in if their scenes are named. The untouched ones are hosts too."""
    photos = [own for own in read_labelled(folder) if "scene" in own.details and own.is_located]
    samples = labelled_samples(photos, seed, workers)
    folds = {sample.scene: sample.fold for sample in samples}
    untouched = [own for own in photos if own.kind == "authentic" and own.scene in folds]
    found = zip(
        untouched, run_jobs(group_photo, [own.path for own in untouched], workers), strict=True
    )
    hosts = [(host, folds[own.scene]) for own, host in found if host]
    jobs = [(host, [p for p, other in hosts if other == fold], fold) for host, fold in hosts]
    for draw in range(_DRAWS):
        made = run_jobs(partial(group_samples, seed + draw), jobs, workers)
        samples += [sample for own in made for sample in own if sample.saving]
    return samples


def _from_groups(
    folder: Path, seed: int, test_sources: Sequence[str], workers: int, say: Callable[[str], None]
) -> tuple[list[Sample], list[str]]:
    paths = photos_in(folder)
    if unknown := set(test_sources) - {path.parent.name for path in paths}:
        raise SettingsError(f"{folder} has no photos in a folder named {min(unknown)!r}")
    paths = [path for path in paths if path.parent.name not in test_sources]
    say(f"Finding the faces in {len(paths)} photos")
    photos = [photo for photo in run_jobs(group_photo, paths, workers) if photo]
    dealt = list(zip(photos, deal(len(photos), seed), strict=True))
    # Donors come from the host's own source, or the model could learn to tell sources apart.
    jobs = [
        (host, [p for p, other in dealt if other == fold and p.source == host.source], fold)
        for host, fold in dealt
    ]
    samples: list[Sample] = []
    for done, own in enumerate(run_jobs(partial(group_samples, seed), jobs, workers), 1):
        samples += own
        say(f"Composites: {done}/{len(jobs)} photos")
    return samples, sorted({photo.source for photo in photos})
