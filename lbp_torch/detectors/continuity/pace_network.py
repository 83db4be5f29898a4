"""A network that marks the frames at which everything in the picture changes its speed at once.

It measures motion energy in each region (Adelson and Bergen 1985). In logs, a change of speed is
the same step in every region, whatever moves there.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lbp_torch.detectors.layers import Residual

STEADY, FASTER, SLOWER = range(3)
CONTEXT_FRAMES = 24
"""What it sees on each side of a frame."""
_REGION_CELLS, _FILTERS, _WIDTH = 6, 8, 32
_MIN_REGIONS, _LIVELY_LOG = 32, -3.0


def _along(width: int, stride: int) -> Residual:
    """A residual convolution along time, of ``(B, width, T, regions)``."""
    return Residual(nn.Conv2d(width, width, (3, 1), 1, (stride, 0), (stride, 1), bias=False))


class PaceNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine, self.coarse = (nn.Conv2d(2, _FILTERS, 4, 2, 1, bias=False) for _ in range(2))
        self.each = nn.Sequential(
            nn.Conv2d(2 * _FILTERS, _WIDTH, (3, 1), padding=(1, 0)),
            *(_along(_WIDTH, stride) for stride in (1, 2, 4)),
        )
        self.say = nn.Conv2d(_WIDTH, 1, 1)
        self.together = nn.Sequential(
            nn.Conv2d(2 * _WIDTH + 1, 2 * _WIDTH, 1),
            *(_along(2 * _WIDTH, stride) for stride in (1, 3, 9, 1)),
            nn.Conv2d(2 * _WIDTH, 3, 1),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, thumbnails: Tensor) -> Tensor:
        """Take ``(B, T, H, W)`` grey levels. Return ``(B, 3, T - 2)`` logits, from frame 1 on."""
        down, across = (-side % _REGION_CELLS for side in thumbnails.shape[2:])
        steps = functional.pad(thumbnails.diff(dim=1), (0, across, 0, down))
        fine = functional.avg_pool2d(self.fine(_pairs(steps)).abs_().sub_(0.3).relu_(), 3)
        coarse = self.coarse(_pairs(functional.avg_pool2d(steps, 3))).abs_().sub_(0.1).relu_()
        energy = functional.avg_pool2d(torch.cat([fine, coarse], 1), 2, 1)
        logs = (energy.float() + 0.01).log().flatten(2).unflatten(0, (len(thumbnails), -1))
        logs = logs if self.training else _lively(logs)
        series = self.each(logs.transpose(1, 2).contiguous(memory_format=torch.channels_last))
        weights = functional.softplus(self.say(series))
        total = weights.sum(3, keepdim=True) + 1
        mean = (weights * series).sum(3, keepdim=True) / total
        pooled = torch.cat([mean, series.amax(3, keepdim=True), total.log()], 1)
        logits: Tensor = self.together(pooled)
        return logits[..., 0].float()


def _lively(logs: Tensor) -> Tensor:
    """Of ``(B, T, filters, regions)``, leave out the still regions: they cost as much as any."""
    busy = logs.mean((1, 2))
    count = max(int((busy > _LIVELY_LOG).sum(1).max()), min(_MIN_REGIONS, busy.shape[1]))
    return logs.take_along_dim(busy.topk(count).indices[:, None, None], 3)


def _pairs(steps: Tensor) -> Tensor:
    """From ``(B, T, H, W)`` to ``(B * (T - 1), 2, H, W)``, channels last."""
    # This interleaves four times as fast as torch.stack.
    pairs = torch.view_as_real(torch.complex(steps[:, :-1], steps[:, 1:]))
    return pairs.flatten(0, 1).permute(0, 3, 1, 2)
