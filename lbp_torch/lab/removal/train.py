"""Build a removal model from a folder of footage.

Scenes are dealt into a test part, which is never opened here, and three folds. One network is
fitted without each fold. So every training scene has a network that never saw it, and the
threshold comes from those networks' scores on that scene's untouched clips.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from lbp_torch.core.errors import InputError
from lbp_torch.core.version import __version__
from lbp_torch.detectors.removal.model import Fold, RemovalModel
from lbp_torch.detectors.removal.network import RemovalNetwork
from lbp_torch.detectors.removal.regions import sustained
from lbp_torch.lab.choices import TrainingSettings
from lbp_torch.lab.dataset import read_dataset, split_scenes
from lbp_torch.lab.regions import read_silhouettes
from lbp_torch.lab.removal.example_store import Entry, store_examples
from lbp_torch.lab.removal.examples import Example
from lbp_torch.lab.removal.fitting import fit
from lbp_torch.lab.tail import fit_tail
from lbp_torch.lab.workers import run_jobs
from lbp_torch.runtime.devices import pick_device

FOLDS = 3
_SECOND_ROUND_SHARE = 0.2
_MIN_UNTOUCHED_SCENES = 2 * (FOLDS + 1)


def train(
    folder: Path,
    settings: TrainingSettings,
    *,
    work: Path,
    device: str,
    workers: int,
    say: Callable[[str], None],
) -> tuple[RemovalModel, list[Path]]:
    """Return a model, and the files of its finished steps in ``work``, from which a run resumes."""
    clips, target = read_dataset(folder), pick_device(device)
    test, *folds = split_scenes(
        clips, parts=FOLDS + 1, seed=settings.seed, same_scene=settings.same_scene
    )
    untouched = {clip.scene for clip in clips if clip.tool is None}
    if any(len(untouched.intersection(part)) < 2 for part in (test, *folds)):
        raise InputError(
            f"training needs untouched clips of at least {_MIN_UNTOUCHED_SCENES} different "
            f"scenes, and should have dozens; {folder / 'authentic'} has {len(untouched)}"
        )
    clips = [clip for clip in clips if clip.scene not in test]
    outlines = folder / "silhouettes"
    silhouettes = read_silhouettes(outlines) if outlines.is_dir() else []

    first: list[Entry] = []
    added: list[Entry] = []
    written: list[Path] = []
    store = partial(store_examples, work, settings.seed, settings.variants, silhouettes)
    for number, entries in enumerate((first, added), 1):
        stored = run_jobs(partial(store, quiet_pastes=entries is added), clips, workers)
        for done, (clip, (index, own)) in enumerate(zip(clips, stored, strict=True), 1):
            entries.extend(own)
            written += [index, *(work / entry.file for entry in own)]
            say(f"Examples for round {number}: {done}/{len(clips)} sources: {clip.name}")

    say(f"Fitting {FOLDS} networks")
    job = partial(_fit_without, (first, first + added), settings, work, target)
    # One process each: they end together, where a queue would leave a core idle.
    outcomes = list(run_jobs(job, folds, FOLDS if workers > 1 else 1))
    strengths = [held_out for _, held_out in outcomes]
    model = RemovalModel(
        networks=[_load_network(paths[-1]) for paths, _ in outcomes],
        tail=fit_tail(np.concatenate(strengths)),
        folds=[
            Fold(scenes=scenes, tail=fit_tail(np.concatenate(strengths[:i] + strengths[i + 1 :])))
            for i, scenes in enumerate(folds)
        ],
        test_scenes=test,
        training=asdict(settings) | {"version": __version__, "examples": len(first + added)},
    )
    return model, written + [path for paths, _ in outcomes for path in paths]


def _fit_without(
    rounds: tuple[Sequence[Entry], Sequence[Entry]],
    settings: TrainingSettings,
    work: Path,
    device: torch.device,
    scenes: list[str],
) -> tuple[list[Path], np.ndarray]:
    """Return each round's weights, and the strengths of the untouched windows of ``scenes``."""
    network, paths = None, []
    for entries, share in zip(rounds, (1, _SECOND_ROUND_SHARE), strict=True):
        used = [entry for entry in entries if entry.scene not in scenes]
        key = hashlib.sha256(repr((used, settings)).encode()).hexdigest()[:16]
        paths.append(path := work / f"network-{key}.safetensors")
        if not path.exists():
            network = fit(
                [Example.load(work / entry.file) for entry in used],
                [entry.weight for entry in used],
                iterations=math.ceil(share * settings.iterations),
                seed=settings.seed + len(used),
                device=device,
                start=network,
            )
            unfinished = path.with_suffix(".partial")
            save_file({k: v.contiguous() for k, v in network.state_dict().items()}, unfinished)
            unfinished.replace(path)
        network = _load_network(path)
    assert network is not None
    strengths = []
    with torch.inference_mode():
        for entry in entries:
            if entry.scene in scenes and entry.untouched:
                statistics = Example.load(work / entry.file).statistics
                logits = network(statistics.frames[None], statistics.steps[None])[0]
                strengths.append(float(sustained(logits).max()))
    return paths, np.array(strengths)


def _load_network(path: Path) -> RemovalNetwork:
    network = RemovalNetwork()
    network.load_state_dict(load_file(path))
    return network.eval()
