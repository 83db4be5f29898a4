"""A network that sees the thumbnails on both sides of a join, and says how many frames are gone."""

import numpy as np
import torch
from scipy.special import logsumexp, softmax
from torch import Tensor, nn

from lbp_torch.detectors.continuity.chapters import Chapter

_SIDE = np.array([0, 1, 2, 3, 4, 5, 6, 8, 11, 16, 24])
OFFSETS = np.r_[-1 - _SIDE[::-1], _SIDE]
"""The frames that it sees, from the first after the join."""
GAPS = np.array([0, 1, 2, 3, 4, 6, 8, 10, 13, 17, 22, 28, 36, 47, 61, 81, 111, 151, 221])
"""The fewest missing frames in each of its classes."""
_WIDTHS = (40, 64, 96)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*_layer(width, width), nn.ReLU(), *_layer(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(maps + self.branch(maps))


def _layer(inputs: int, outputs: int, stride: int = 1) -> tuple[nn.Module, nn.Module]:
    return nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)


class GapNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.looks = nn.Sequential(
            *(
                module
                for inputs, width in zip((len(OFFSETS) + 2, *_WIDTHS), _WIDTHS, strict=False)
                for module in (*_layer(inputs, width, 2), nn.ReLU(), _Residual(width))
            )
        )
        self.head = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(2 * _WIDTHS[-1], 96), nn.SiLU(), nn.Linear(96, len(GAPS))
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, thumbnails: Tensor) -> Tensor:
        """Take ``(B, OFFSETS, H, W)`` grey levels, and return ``(B, GAPS)`` logits."""
        steps, middle = torch.asinh(thumbnails.diff(dim=1) / 2), len(_SIDE)
        pair = thumbnails[:, middle - 1 : middle + 1]
        pair = (pair - pair.mean((1, 2, 3), keepdim=True)) / 64
        maps = torch.cat([steps, steps[:, middle - 1 : middle].abs(), pair], 1)
        maps = self.looks(maps.contiguous(memory_format=torch.channels_last))
        logits: Tensor = self.head(torch.cat([maps.mean((2, 3)), maps.amax((2, 3)) / 2], 1))
        return logits.float()

    @torch.inference_mode()
    def at(self, chapter: Chapter, frame: int) -> np.ndarray:
        thumbnails = chapter.read(frame + OFFSETS[0], frame + OFFSETS[-1] + 1)[0]
        return np.asarray(self(torch.from_numpy(thumbnails[OFFSETS - OFFSETS[0]])[None].float())[0])


def cut_odds(logits: np.ndarray) -> float:
    """The log-odds of a cut, against none or the frame or two that any recorder may lose."""
    return float(logsumexp(logits[GAPS > 3]) - logsumexp(logits[GAPS < 3]))


def likely_gap(logits: np.ndarray) -> int:
    """The median of the frames that are missing, if any are."""
    return int(GAPS[1 + np.searchsorted(softmax(logits[1:]).cumsum(), 0.5)])
