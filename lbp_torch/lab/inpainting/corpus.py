"""One file of samples for each source, from which a run resumes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lbp_torch.archive.resources import keep_freed_memory
from lbp_torch.detectors.examined import MIN_SIDE, reduction_for
from lbp_torch.lab.choices import TrainingSettings
from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.footage import FileFootage
from lbp_torch.lab.inpainting.autoencoders import Autoencoder
from lbp_torch.lab.inpainting.samples import SAMPLE, TAKE_FRAMES, samples_of
from lbp_torch.lab.video import read_clip
from lbp_torch.lab.workers import generator_for

_FRAMES_READ = 120
# For each variant, of a real removal and of an untouched source.
_TAKES = {
    True: {"real": 1.0, "made": 1.0, "untouched": 0.75},
    False: {"made": 1.5, "untouched": 2.25},
}


def samples_path(work: Path, settings: TrainingSettings, clip: Clip) -> Path:
    recipe = clip.name, clip.path.stat().st_size, settings.seed, settings.variants
    return work / f"samples-{hashlib.sha256(ascii(recipe).encode()).hexdigest()[:16]}.npy"


def write_samples(
    work: Path, settings: TrainingSettings, decoders: Sequence[Autoencoder], clip: Clip
) -> None:
    keep_freed_memory()
    path = samples_path(work, settings, clip)
    rng, footage = generator_for(settings.seed, clip.name), FileFootage(clip.path)
    start = int(rng.integers(max(footage.count - _FRAMES_READ, 0) + 1))
    shrink, scratch = reduction_for(*footage.size), path.with_suffix(".mp4")
    frames = read_clip(clip.path, start=start, limit=_FRAMES_READ, shrink=shrink)[0]
    samples: list[np.ndarray] = []
    if len(frames) >= TAKE_FRAMES and min(frames.shape[1:3]) >= MIN_SIDE:
        masks = clip.masks(range(start, start + len(frames)), (frames.shape[2], frames.shape[1]))
        for kind, share in _TAKES[clip.tool is not None].items():
            for _ in range(round(share * settings.variants)):
                samples += samples_of(frames, masks, kind, decoders, scratch, rng)
    scratch.unlink(missing_ok=True)
    np.save(unfinished := path.with_suffix(".partial.npy"), np.array(samples, SAMPLE))
    unfinished.replace(path)
