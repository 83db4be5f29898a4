"""Before a GPU is trusted, it must give the CPU's answers on a few generated frames."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.core.settings import PaperSettings
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.removal.model import load_model
from lbp_torch.detectors.removal.paper_maps import SegmentMaps
from lbp_torch.detectors.removal.statistics import measure
from lbp_torch.detectors.splice.faces import find_faces
from lbp_torch.detectors.splice.features import measure_faces
from lbp_torch.detectors.splice.model import load_splice_model
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.feed import feed
from lbp_torch.ops import kernels
from lbp_torch.ops.illuminant import gaussian_blur
from lbp_torch.runtime.devices import CPU, working_on

_FRAMES = 20
# The first is timed. Triton compiles other code for sizes that are no multiple of 16.
_KERNEL_SIZES = ((1080, 1920), (75, 133))
_FACES = [(30 + 130 * index, 24, 90, 110) for index in range(3)]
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
    with working_on(CPU):
        expected = _answers(CPU)
    try:
        with working_on(gpu):
            _adopt_kernels(gpu)
            answers = _answers(gpu)
        torch.cuda.empty_cache()
    except Exception as error:  # whatever stops this would stop every file
        return f"its start-up check stopped with {type(error).__name__}: {error}".splitlines()[0]
    for name, (wanted, tolerance) in expected.items():
        given = answers[name][0]
        if given.shape != wanted.shape or not (given - wanted).abs().max() <= tolerance:
            return f"in its start-up check, its {name} differed from the CPU's"
    return None


def _answers(device: torch.device) -> dict[str, tuple[Tensor, float]]:
    """Take every step that a scan gives to a device. Each answer comes with its tolerance."""
    reader, maps = ArrayReader(_film(130, 200), frames_per_second=25), SegmentMaps(PaperSettings())
    parts = [batch.luma for batch in feed(reader.frames(), device=device, batch_size=8)]
    for part in parts:
        maps.update(part)
    luma, paper = torch.cat(parts), maps.finish()
    statistics, portraits = measure(luma), _portraits()
    splice = load_splice_model(model_folder(None, "splice"), device)
    answers = {
        "frames": (luma, 0),
        "alignment": (paper.shifts, 0),
        "LBP maps": (torch.stack([paper.flags, paper.judged, paper.too_alike]), 0),
        "cell sums": (ops.cell_sums(luma, cell_size=11), 0),
        "reduced frames": (ops.cell_means(luma, cell_size=3), 0),
        # Means, because rounding may tip one block's motion over to the next whole pixel.
        "block statistics": (
            torch.cat([s.float().mean((0, 1, 2)) for s in vars(statistics).values()]),
            0.2,
        ),
        "removal scores": (load_model(None, device).logits(statistics).mean((1, 2)), 0.02),
        "face boxes": (torch.tensor(find_faces(portraits, still=True, device=device)), 1),
        "splice scores": (
            splice.strengths(measure_faces(portraits, _FACES, device), "calibrated"),
            0.05,
        ),
    }
    return {name: (value.cpu().double(), tolerance) for name, (value, tolerance) in answers.items()}


def _adopt_kernels(gpu: torch.device) -> None:
    """Keep each kernel that gives the CPU's result here, and sooner than the tensor code."""
    chosen = kernels.adopted[gpu] = {}
    samples = [_film(*size) for size in _KERNEL_SIZES]
    uploaded = [sample.to(gpu) for sample in samples]
    for name, trial in KERNEL_TRIALS.items():
        plain_seconds, better = _seconds(partial(trial, uploaded[0]), gpu), False
        with suppress(Exception):  # Triton may be missing, or lack the C compiler that it needs
            chosen[name] = getattr(import_module("lbp_torch.ops.kernels.cuda"), name)
            pairs = zip(samples, uploaded, strict=True)
            right = all(torch.equal(trial(here), trial(there).cpu()) for here, there in pairs)
            better = right and _seconds(partial(trial, uploaded[0]), gpu) < plain_seconds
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


def _portraits() -> Tensor:
    """Three drawn faces under different lights, lifelike enough for the face finder."""
    y, x = torch.meshgrid(torch.arange(160.0) - 80, torch.arange(130.0) - 65, indexing="ij")
    face = torch.tensor([120.0, 130, 140]).expand(160, 130, 3).clone()
    # Mirrored ellipses: hair, skin, brows, eyes, pupils, nostrils and the mouth.
    for across, down, width, height, colour in (
        (0, -14, 50, 58, (50, 35, 25)),
        (0, 4, 43, 57, (215, 165, 135)),
        (19, -21, 13, 3, (80, 55, 40)),
        (19, -10, 10, 4, (225, 215, 205)),
        (19, -10, 5, 5, (45, 30, 25)),
        (5, 17, 4, 3, (120, 75, 60)),
        (0, 34, 17, 5, (160, 75, 75)),
    ):
        inside = ((x.abs() - across) / width).square() + ((y - down) / height).square() < 1
        face[inside] = torch.tensor(colour).float()
    face = gaussian_blur(face.permute(2, 0, 1) * (1 - (x / 90).square()), 1.5).permute(1, 2, 0)
    lights = torch.tensor([[1, 1, 1], [1.05, 0.95, 0.8], [0.85, 0.9, 1]])
    row = torch.cat([face * light for light in lights], 1)
    noise = 2 * torch.randn(row.shape, generator=torch.Generator().manual_seed(0))
    return (row + noise).clamp(0, 255).byte()
