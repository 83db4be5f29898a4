"""Fit one network to the samples of some sources."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from lbp_torch.archive.resources import keep_freed_memory
from lbp_torch.detectors.removal.inpainting.glimpses import CELL_SIZE, PLANE_COUNT
from lbp_torch.detectors.removal.inpainting.network import InpaintingNetwork
from lbp_torch.lab.dataset import PROPAGATION_TOOLS, Clip
from lbp_torch.lab.inpainting.samples import KINDS, SIDE
from lbp_torch.lab.optimiser import Optimiser, has_fast_bfloat16

_BATCH, _CROP = 16, 160
_LEARNING_RATE, _WEIGHT_DECAY, _CHECKPOINT_STEPS = 0.008, 0.1, 500
# Real removals are few, and soon learnt by heart. Much of a diffusion tool's work leaves no trace.
_SHARES = {"untouched": 0.3, "made": 0.58, "propagation": 0.07, "diffusion": 0.05}
_EASY_LOSS, _HARD_LOSS = 0.08, 0.6


class _Pool:
    """Draws samples by their share, and untouched ones also by how much they last misled."""

    def __init__(self, sources: Sequence[tuple[Clip, Path]], seed: int) -> None:
        self._rng, groups = np.random.default_rng(seed), []
        self._samples: list[tuple[np.ndarray, int]] = []
        for clip, path in sources:
            own = np.load(path, mmap_mode="r")
            real = "propagation" if clip.tool in PROPAGATION_TOOLS else "diffusion"
            groups += [real if KINDS[kind] == "real" else KINDS[kind] for kind in own["kind"]]
            self._samples += [(own, index) for index in range(len(own))]
        self._groups = np.array([list(_SHARES).index(group) for group in groups])
        self._weights = np.ones(len(groups))

    def draw(self) -> tuple[np.ndarray, Tensor, Tensor]:
        totals, shares = np.bincount(self._groups, self._weights), np.array([*_SHARES.values()])
        chances = self._weights * shares[self._groups] / totals[self._groups]
        chosen = self._rng.choice(len(chances), _BATCH, p=chances / chances.sum())
        planes, truths = zip(*map(self._cropped, chosen), strict=True)
        together = torch.from_numpy(np.array(planes, order="C")[..., None].view("i1"))
        return chosen, together.permute(0, 3, 1, 2), torch.from_numpy(np.stack(truths)) / 255

    def record(self, chosen: np.ndarray, losses: np.ndarray) -> None:
        untouched = self._groups[chosen] == list(_SHARES).index("untouched")
        self._weights[chosen[untouched]] = (losses[untouched] + _EASY_LOSS).clip(max=_HARD_LOSS)

    def _cropped(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        samples, index = self._samples[number]
        y, x = self._rng.integers((SIDE - _CROP) // CELL_SIZE + 1, size=2)
        down, across, turned = self._rng.choice([1, -1], 3)
        # As one value a pixel, the planes are turned many times faster.
        pair = samples["planes"][index].view(f"V{PLANE_COUNT}")[..., 0], samples["truth"][index]
        crops = (
            own[y * n : y * n + _CROP * n // CELL_SIZE, x * n : x * n + _CROP * n // CELL_SIZE]
            for own, n in zip(pair, (CELL_SIZE, 1), strict=True)
        )
        planes, truth = ((own.T if turned < 0 else own)[::down, ::across] for own in crops)
        return planes, truth


def fit(
    steps: int, seed: int, device: torch.device, job: tuple[Sequence[tuple[Clip, Path]], Path]
) -> None:
    """Take the sources, and the checkpoint to go on from and to write."""
    keep_freed_memory()
    sources, checkpoint = job
    torch.manual_seed(seed)
    network, done = read_checkpoint(checkpoint) if checkpoint.exists() else (InpaintingNetwork(), 0)
    pool, halved = _Pool(sources, seed + done), has_fast_bfloat16(device)
    optimiser = Optimiser(network.to(device).train(), weight_decay=_WEIGHT_DECAY)
    for step in range(done + 1, steps + 1):
        chosen, planes, truth = pool.draw()
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            logits = network(planes.to(device, torch.bfloat16 if halved else torch.float32))
        losses = functional.binary_cross_entropy_with_logits(
            logits, truth.to(device), reduction="none"
        ).mean((1, 2))
        network.zero_grad()
        torch.autograd.backward(losses.mean())
        optimiser.step(_LEARNING_RATE * min(step / 50, 1, (1 - (step - 1) / steps) / 0.8))
        pool.record(chosen, losses.detach().cpu().numpy())
        if step % _CHECKPOINT_STEPS == 0 or step == steps:
            weights = {key: own.contiguous() for key, own in network.state_dict().items()}
            save_file(weights | {"step": torch.tensor(step)}, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)


def read_checkpoint(path: Path) -> tuple[InpaintingNetwork, int]:
    network, weights = InpaintingNetwork(), load_file(path)
    step = int(weights.pop("step"))
    network.load_state_dict(weights)
    return network.eval(), step
