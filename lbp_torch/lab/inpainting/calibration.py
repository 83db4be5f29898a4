"""The strengths of untouched clips, as given and as a tool would hand them back."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lbp_torch.archive.resources import keep_freed_memory
from lbp_torch.core.results import MIN_VIDEO_FRAMES
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.inpainting.model import InpaintingModel
from lbp_torch.detectors.removal.inpainting.moments import moments_of_clip
from lbp_torch.detectors.removal.inpainting.search import Search
from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.video import Encoding, read_clip, resize, write_clip
from lbp_torch.lab.workers import generator_for
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.sources import index_file

_FRAMES = 80
_TOOL_HEIGHTS = (240, 480)
_FAINT = 3.0  # a clip with nothing near this strength is no part of the tail


def strengths_of(work: Path, seed: int, job: tuple[Clip, InpaintingModel]) -> list[float]:
    keep_freed_memory()
    clip, model = job
    scratch = work / f"twin-{generator_for(seed, clip.name).integers(2**62):x}.mp4"
    try:
        return [_strength(model, *own) for own in _versions(clip, scratch, seed)]
    finally:
        scratch.unlink(missing_ok=True)


def _versions(clip: Clip, scratch: Path, seed: int) -> Iterator[tuple[Path, range]]:
    frames, rate = read_clip(clip.path, limit=_FRAMES)
    if len(frames) < MIN_VIDEO_FRAMES:
        return
    yield clip.path, range(len(frames))
    rng = generator_for(seed, clip.name, "twin")
    scale = rng.choice(_TOOL_HEIGHTS) / min(frames.shape[1:3])
    width, height = (2 * round(side * scale / 2) for side in frames.shape[2:0:-1])
    twin = np.array([resize(frame, (width, height)) for frame in frames])
    encoding = Encoding(crf=int(rng.integers(18, 24)), options={"preset": "veryfast"})
    write_clip(scratch, twin, encoding, rate)
    yield scratch, range(len(frames))


def _strength(model: InpaintingModel, path: Path, frames: range) -> float:
    source = index_file(path, make_settings(detectors=("removal",))).sources[0]
    search = Search(model=model, scope=Scope(), look=source, shots=[frames])
    runs = search.confirmed(moments_of_clip([frames]), _FAINT)
    return max((run.strength for run in runs), default=0.0)
