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
from lbp_torch.lab.plots import plot_roc
from lbp_torch.lab.splices.fitting import fit_splice
from lbp_torch.lab.splices.photos import group_photo, photos_in, read_labelled
from lbp_torch.lab.splices.samples import Sample, group_samples, labelled_samples
from lbp_torch.lab.workers import run_jobs

FOLDS = 5
_MIN_PER_FOLD = 2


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
    elif test_sources:
        raise SettingsError(f"--test-source names folders in {folder / 'groups'}, which is missing")
    else:
        samples, sources = _from_labelled(folder, seed, workers, say), []
    forged = np.array([sample.foreign.any() and not sample.foreign.all() for sample in samples])
    folds = np.array([sample.fold for sample in samples])
    if any(
        np.sum((folds == fold) & (forged == side)) < _MIN_PER_FOLD
        for fold in range(FOLDS)
        for side in (0, 1)
    ):
        raise InputError(
            f"{folder} has too few colour photos with two or more faces: training needs dozens"
        )
    say("Fitting the SVMs")
    model, strengths = fit_splice(samples, seed)
    plain = np.array([sample.kind != "control" for sample in samples])
    labels = np.array([sample.kind == "spliced" for sample in samples])[plain]
    curves = {name: (labels, values[plain]) for name, values in strengths.items()}
    training = {
        "version": __version__,
        "seed": seed,
        "sources": sources,
        "photos": len({sample.scene for sample in samples}),
        "cross_validated_auc": {n: round(roc_auc_score(*curve), 3) for n, curve in curves.items()},
    }
    model = replace(model, training=training)
    model.save(out)
    plot_roc(curves, out / "splice-roc.png")
    return model


def _from_groups(
    folder: Path, seed: int, test_sources: Sequence[str], workers: int, say: Callable[[str], None]
) -> tuple[list[Sample], list[str]]:
    paths = photos_in(folder)
    if unknown := set(test_sources) - {path.parent.name for path in paths}:
        raise SettingsError(f"{folder} has no photos in a folder named {min(unknown)!r}")
    paths = [path for path in paths if path.parent.name not in test_sources]
    say(f"Finding the faces in {len(paths)} photos")
    photos = [photo for photo in run_jobs(group_photo, paths, workers) if photo]
    dealt = list(zip(photos, _deal(len(photos), seed), strict=True))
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


def _from_labelled(
    folder: Path, seed: int, workers: int, say: Callable[[str], None]
) -> list[Sample]:
    photos = read_labelled(folder)
    spliced = {photo.scene for photo in photos if photo.kind == "spliced"}
    folds: dict[str, int] = {}
    for scenes in (spliced, {photo.scene for photo in photos} - spliced):
        folds |= zip(sorted(scenes), _deal(len(scenes), seed), strict=True)
    say(f"Measuring the faces in {len(photos)} photos")
    jobs = [(photo, folds[photo.scene]) for photo in photos]
    return [sample for own in run_jobs(labelled_samples, jobs, workers) for sample in own]


def _deal(count: int, seed: int) -> list[int]:
    return [int(place) % FOLDS for place in np.random.default_rng(seed).permutation(count)]
