"""Build the inpainting model from real removals, and from untouched footage that it forges.

One network is fitted without each fold's tools and scenes. The threshold comes from each network's
strengths in the untouched scenes that it never saw.
"""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from lbp_torch.core.errors import InputError
from lbp_torch.core.version import __version__
from lbp_torch.detectors.removal.inpainting.model import InpaintingModel, Member
from lbp_torch.detectors.tail import Tail
from lbp_torch.lab.choices import TrainingSettings
from lbp_torch.lab.dataset import read_dataset, untouched_in
from lbp_torch.lab.inpainting.autoencoders import train_autoencoders
from lbp_torch.lab.inpainting.calibration import strengths_of
from lbp_torch.lab.inpainting.corpus import samples_path, write_samples
from lbp_torch.lab.inpainting.fitting import fit, read_checkpoint
from lbp_torch.lab.inpainting.folds import FOLDS, training_sets
from lbp_torch.lab.tail import fit_tail
from lbp_torch.lab.workers import run_jobs
from lbp_torch.runtime.devices import pick_device

_STEPS_PER_ITERATION, _ITERATIONS_PER_DECODER_STEP = 2, 16


def train(
    folder: Path,
    settings: TrainingSettings,
    *,
    device: str,
    work: Path,
    workers: int,
    say: Callable[[str], None],
) -> tuple[InpaintingModel, list[Path]]:
    """Return a model, and the files that it wrote to ``work``, from which a run resumes."""
    clips, target = read_dataset(folder) + untouched_in(folder / "recordings"), pick_device(device)
    if (scenes := len({clip.scene for clip in clips if clip.tool is None})) < FOLDS:
        raise InputError(
            f"training for inpainting needs untouched clips of at least {FOLDS} scenes, and should "
            f"have dozens; {folder} has {scenes}"
        )
    sets = training_sets(clips, settings)
    work.mkdir(parents=True, exist_ok=True)
    samples = {clip.path: samples_path(work, settings, clip) for clip in clips}
    if wanted := [clip for clip in clips if not samples[clip.path].exists()]:
        say("Fitting the made-up tools' decoders")
        steps = settings.iterations // _ITERATIONS_PER_DECODER_STEP
        write = partial(write_samples, work, settings, train_autoencoders(steps, settings.seed))
        for done, _ in enumerate(run_jobs(write, wanted, workers)):
            say(f"Samples of {done + 1}/{len(wanted)} sources: {wanted[done].name}")

    say(f"Fitting {FOLDS} networks")
    jobs = []
    for own in sets:
        recipe = [samples[clip.path].name for clip in own], settings.iterations
        name = f"network-{hashlib.sha256(ascii(recipe).encode()).hexdigest()[:16]}.safetensors"
        jobs.append(([(clip, samples[clip.path]) for clip in own], work / name))
    job = partial(fit, _STEPS_PER_ITERATION * settings.iterations, settings.seed, target)
    # One process each: they end together, where a queue would leave a core idle.
    list(run_jobs(job, jobs, FOLDS if workers > 1 else 1))

    members = [
        Member(
            network=read_checkpoint(checkpoint)[0],
            scenes=sorted({clip.scene for clip in own}),
            tools=sorted({clip.tool for clip in own if clip.tool}),
        )
        for own, (_, checkpoint) in zip(sets, jobs, strict=True)
    ]
    model = InpaintingModel(members=members, tail=Tail(start=0, share=1, scale=1))
    say("Setting the threshold")
    blind = [(clip, model.blind_to(clip.scene)) for clip in clips if clip.tool is None]
    each = run_jobs(partial(strengths_of, work, settings.seed), blind, workers)
    strengths = np.array([strength for own in each for strength in own])
    if not len(strengths):
        raise InputError(f"no untouched clip in {folder} is long enough to set a threshold")
    facts = {"version": __version__, "strongest": np.sort(strengths)[-12:].round(2).tolist()}
    model = replace(model, tail=fit_tail(strengths), training=asdict(settings) | facts)
    return model, [*samples.values(), *(checkpoint for _, checkpoint in jobs)]
