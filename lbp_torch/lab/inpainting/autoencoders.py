"""Small autoencoders, whose decoders upsample in the ways that inpainters' do.

They learn on dead leaves (Lee, Mumford and Huang 2001), so they owe nothing to any scene.
"""

from collections.abc import Callable
from itertools import chain

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lbp_torch.lab.optimiser import Optimiser

STRIDE = 8
_WIDTH, _PATCH, _BATCH, _CANVAS = 32, 40, 8, 512


def _convolution(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.LeakyReLU(0.2)]


def _interpolating(mode: str) -> Callable[[int, int], list[nn.Module]]:
    return lambda a, b: [nn.Upsample(scale_factor=2, mode=mode), *_convolution(a, b)]


_UPSAMPLERS: dict[str, Callable[[int, int], list[nn.Module]]] = {
    "bilinear": _interpolating("bilinear"),
    "nearest": _interpolating("nearest"),
    "transposed": lambda a, b: [nn.ConvTranspose2d(a, b, 4, 2, 1), nn.LeakyReLU(0.2)],
    "shuffled": lambda a, b: [*_convolution(a, 4 * b), nn.PixelShuffle(2)],
}
# The upsampler, the halvings and the latent channels: as propagation tools, and as diffusion tools.
_DESIGNS = (
    ("bilinear", 2, 24),
    ("bilinear", 2, 8),
    ("transposed", 2, 12),
    ("nearest", 3, 16),
    ("shuffled", 3, 32),
)


class Autoencoder(nn.Module):
    def __init__(self, upsampler: str, halvings: int, latent: int) -> None:
        super().__init__()
        widths = [_WIDTH // 2, _WIDTH, 2 * _WIDTH, 2 * _WIDTH][: halvings + 1]
        down = [_convolution(a, b, 2) for a, b in zip([3, *widths[1:]], widths[1:], strict=False)]
        up = [_UPSAMPLERS[upsampler](widths[i + 1], widths[i]) for i in reversed(range(halvings))]
        self.encode = nn.Sequential(*chain(*down), nn.Conv2d(widths[-1], latent, 3, 1, 1))
        self.decode = nn.Sequential(
            *_convolution(latent, widths[-1]), *chain(*up), nn.Conv2d(widths[0], 3, 3, 1, 1)
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor, unsure: float = 0.0) -> Tensor:
        """Take ``(T, 3, H, W)`` grey levels. ``unsure`` is noise, relative to the latent's size."""
        latent = self.encode(pictures / 64 - 2)
        if unsure:
            latent = latent + unsure * latent.std((2, 3), keepdim=True) * torch.randn_like(latent)
        redrawn: Tensor = 64 * (self.decode(latent).float() + 2)
        return redrawn


def train_autoencoders(steps: int, seed: int) -> list[Autoencoder]:
    canvas = torch.from_numpy(_dead_leaves(np.random.default_rng(seed))).permute(2, 0, 1)
    patches = canvas.unfold(1, _PATCH, 1).unfold(2, _PATCH, 1).permute(1, 2, 0, 3, 4)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        networks = [Autoencoder(*design) for design in _DESIGNS]
        for network in networks:
            optimiser = Optimiser(network, weight_decay=0)
            for step in range(steps):
                y, x = torch.randint(len(patches), (2, _BATCH))
                contrast, tint = torch.rand(_BATCH, 1, 1, 1), 20 * torch.randn(_BATCH, 3, 1, 1)
                level = 40 + 170 * torch.rand(_BATCH, 1, 1, 1) + tint
                batch = contrast * (patches[y, x] - 128) + level
                batch = batch.contiguous(memory_format=torch.channels_last)
                network.zero_grad()
                functional.l1_loss(network(batch), batch).backward()
                optimiser.step(0.012 * (1 - step / steps))
    return [network.eval().requires_grad_(False) for network in networks]


def _dead_leaves(rng: np.random.Generator) -> np.ndarray:
    canvas = np.full((2 * _CANVAS, 2 * _CANVAS, 3), 128, np.uint8)
    for radius in (2 / np.sqrt(rng.uniform(1e-3, 1, 40_000))).astype(int).tolist():
        colour = rng.uniform(20, 235) + rng.normal(0, 12, 3)
        cv2.circle(canvas, rng.integers(2 * _CANVAS, size=2).tolist(), radius, colour.tolist(), -1)
    return cv2.GaussianBlur(canvas.astype(np.float32), (0, 0), 1.2)[::2, ::2].copy()
