"""Before a GPU is trusted, it must give the CPU's answers on a few generated frames."""

import logging
import time
import traceback
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pkgutil import resolve_name

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors import offload
from lbp_torch.detectors.protocol import Answers
from lbp_torch.detectors.registry import SPECS
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.feed import feed
from lbp_torch.ops import kernels
from lbp_torch.runtime.devices import CPU, release_memory, working_on
from lbp_torch.runtime.steps import LocalGpu

_FRAMES = 20
# The first is timed. Triton compiles other code for sizes that are no multiple of 16.
_KERNEL_SIZES = ((1080, 1920), (75, 133))
_log = logging.getLogger(__name__)
KERNEL_TRIALS: dict[str, Callable[[Tensor], Tensor]] = {
    "spatial_lbp": ops.spatial_lbp,
    "temporal_lbp": ops.temporal_lbp,
    "count_equal": lambda frames: torch.cat(
        [ops.count_unchanged(frames), ops.count_equal(frames, frames[:1])]
    ),
    "align": lambda frames: ops.align(frames, frames[:, 0, :2].long() % 15 - 7),
    "search": lambda frames: torch.cat(
        [
            ops.camera_motion(frames).flatten(),
            *(ops.block_motion(frames[:2, :75], block_size=size).flatten() for size in (8, 16)),
        ]
    ),
}


@cache
def fault_of(gpu: torch.device) -> str | None:
    """Return why a GPU cannot be trusted, or None. Its fused kernels are chosen on the way."""
    with working_on(CPU), offload.using(None):
        expected = _answers(CPU)
    try:
        with working_on(gpu), offload.using(LocalGpu(gpu)):
            _adopt_kernels(gpu)
            answers = _answers(gpu)
        release_memory()
    except Exception as error:  # whatever stops this would stop every file
        _log.warning("The GPU's start-up check stopped:\n%s", traceback.format_exc())
        return f"its start-up check stopped with {type(error).__name__}: {error}".splitlines()[0]
    for name, (wanted, tolerance) in expected.items():
        given = answers[name][0]
        if given.shape != wanted.shape or not (given - wanted).abs().max() <= tolerance:
            return f"in its start-up check, its {name} differed from the CPU's"
    return None


def _answers(device: torch.device) -> Answers:
    """Take every step that a scan gives to a device. Each answer comes with its tolerance."""
    frames = ArrayReader(_film(130, 200), frames_per_second=25).frames()
    batches = [batch.luma for batch in feed(frames, device=device, batch_size=8)]
    luma = torch.cat(batches)
    answers: Answers = {
        "frames": (luma, 0),
        "cell sums": (ops.cell_sums(luma, cell_size=11), 0),
        "reduced frames": (ops.cell_means(luma, cell_size=3), 0),
    }
    for trial in filter(None, (spec.gpu_trial for spec in SPECS.values())):
        answers |= resolve_name(trial)(batches)
    return {name: (value.cpu().double(), tolerance) for name, (value, tolerance) in answers.items()}


def _adopt_kernels(gpu: torch.device) -> None:
    """Keep each kernel that gives the CPU's result here, and sooner than the tensor code."""
    chosen = kernels.adopted[gpu] = {}
    samples = [_film(*size) for size in _KERNEL_SIZES]
    uploaded = [sample.to(gpu) for sample in samples]
    for name, trial in KERNEL_TRIALS.items():
        plain_seconds, better = _seconds(partial(trial, uploaded[0]), gpu), False
        try:
            chosen[name] = getattr(import_module("lbp_torch.ops.kernels.cuda"), name)
            pairs = zip(samples, uploaded, strict=True)
            right = all(torch.equal(trial(here), trial(there).cpu()) for here, there in pairs)
            better = right and _seconds(partial(trial, uploaded[0]), gpu) < plain_seconds
        except Exception as error:  # Triton may be missing, or lack a C compiler or Python.h
            _log.warning("The fused kernel %s cannot be used: %s", name, repr(error))
        if not better:
            chosen.pop(name, None)


def _seconds(work: Callable[[], object], gpu: torch.device) -> float:
    times = []
    for _ in range(3):
        torch.cuda.synchronize(gpu)
        start = time.perf_counter()
        work()
        torch.cuda.synchronize(gpu)
        times.append(time.perf_counter() - start)
    return min(times)


def _film(height: int, width: int) -> Tensor:
    """A blotchy scene through a drifting, noisy camera, with one patch that has no noise."""
    generator = torch.Generator().manual_seed(0)
    blotches = torch.rand(1, 1, 4 + height // 8, 4 + width // 8, generator=generator)
    scene = (40 + 160 * functional.interpolate(blotches, scale_factor=8, mode="bilinear")).byte()
    noise = torch.randint(6, (height + _FRAMES, width), generator=generator, dtype=torch.uint8)
    frames = [
        scene[0, 0, t // 3 :, t:][:height, :width] + noise[t:][:height] for t in range(_FRAMES)
    ]
    film = torch.stack(frames)
    film[:, 16:56, 24:72] = film[0, 16:56, 24:72].clone()
    return film
