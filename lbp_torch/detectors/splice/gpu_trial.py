"""The steps of `splice` that a GPU must take as the CPU does."""

import torch
from torch import Tensor

from lbp_torch.detectors.protocol import Answers
from lbp_torch.detectors.splice.faces import find_faces
from lbp_torch.detectors.splice.features import measure_faces
from lbp_torch.detectors.splice.pairs import view_of
from lbp_torch.ops.illuminant import gaussian_blur

_FACES = [(30 + 130 * index, 24, 90, 110) for index in range(3)]


def answers(batches: list[Tensor]) -> Answers:
    device, portraits = batches[0].device, _portraits()
    features = measure_faces(portraits, _FACES, device)
    return {
        "face boxes": (torch.tensor(find_faces(portraits, still=True)), 1),
        "faces' features": (view_of(features, "all"), 0.05),
    }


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
