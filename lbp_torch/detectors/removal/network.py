"""A small U-Net over the block grid and time: statistics in, log-odds of removal out."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lbp_torch.detectors.layers import Layer
from lbp_torch.detectors.removal.statistics import FRAME_STATISTICS, STEP_FRAMES, STEP_STATISTICS

CONTEXT_BLOCKS = 24
"""The side of a block's surroundings, and of a training crop. If a scan averaged over more than
training did, one live object in a large, quiet picture would stand out as it never had before."""
_PER_FRAME = 16
_WIDTHS = (32, 48, 64, 64)


class RemovalNetwork(nn.Module):
    """Inside, steps of ``STEP_FRAMES`` frames lie along the batch axis, and channels lie last."""

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse, widest = _WIDTHS
        self.frame = nn.Linear(len(FRAME_STATISTICS), _PER_FRAME)
        self.fast = nn.Linear(STEP_FRAMES * _PER_FRAME, fine, bias=False)
        self.slow = nn.Linear(len(STEP_STATISTICS), fine, bias=False)
        self.normalise = nn.BatchNorm2d(fine)
        self.context = _Context(fine, CONTEXT_BLOCKS)
        self.fine = _layer(fine, fine)
        self.down = nn.ModuleList(
            [_Level(fine, middle, 1), _Level(middle, coarse, 2), _Level(coarse, widest, 3)]
        )
        self.narrow = nn.ModuleList(
            [nn.Conv2d(widest, coarse, 1), nn.Conv2d(coarse, middle, 1), nn.Conv2d(middle, fine, 1)]
        )
        self.up = nn.ModuleList([_layer(coarse, coarse), _layer(middle, middle), _layer(fine, 16)])
        self.over_time = _OverTime(16, 1)
        self.head = nn.Conv2d(16, STEP_FRAMES, 3, padding=1)
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias, -3)
        self.to(memory_format=torch.channels_last)

    def forward(self, frames: Tensor, steps: Tensor) -> Tensor:
        """Take batches of ``Statistics`` fields; return ``(B, frames, rows, columns)`` log-odds."""
        return self.decide(embed([self], frames, steps)[0], len(steps))

    def decide(self, embedded: Tensor, batch: int) -> Tensor:
        """Go on from what ``embed`` gives."""
        x = self.normalise(embedded.permute(0, 3, 1, 2)).relu_()
        x = self.fine(self.context(x, batch))
        skips = []
        for level in self.down:
            skips.append(x)
            x = level(x, batch)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            skip = skips.pop()
            x = up(functional.interpolate(narrow(x), size=skip.shape[2:]).add_(skip))
        logits: Tensor = self.head(self.over_time(x, batch))
        return logits.reshape(batch, -1, *logits.shape[2:]).float()


def embed(networks: Sequence[RemovalNetwork], frames: Tensor, steps: Tensor) -> list[Tensor]:
    """Return each network's ``(B * steps, rows, columns, channels)`` view of the statistics."""
    by_step = frames.unflatten(1, (-1, STEP_FRAMES)).flatten(0, 1).permute(0, 2, 3, 1, 4)
    # As floats the statistics are large, so a scan on a CPU takes them a step at a time.
    at_once = 1 if frames.is_cpu and not networks[0].training else len(by_step)
    parts: list[list[Tensor]] = [[] for _ in networks]
    for some, others in zip(
        by_step.split(at_once), steps.flatten(0, 1).split(at_once), strict=True
    ):
        fast, slow = _centred(some.contiguous()), _centred(others)
        for network, own in zip(networks, parts, strict=True):
            each = network.frame(fast).relu_().flatten(3)
            own.append(network.fast(each).add_(network.slow(slow)))
    return [torch.cat(own) for own in parts]


class _Level(nn.Module):
    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.halve, self.around = _layer(inputs, width, stride=2), _layer(width, width)
        self.over_time = _OverTime(width, reach=depth)
        self.context = _Context(width, CONTEXT_BLOCKS >> depth)

    def forward(self, x: Tensor, batch: int) -> Tensor:
        x = self.context(self.over_time(self.halve(x), batch), batch)
        out: Tensor = x + self.around(x)
        return out


class _OverTime(nn.Module):
    """Mixes each step with those ``reach`` before and after it."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(width, width, (3, 1), padding=(reach, 0), dilation=(reach, 1))

    def forward(self, x: Tensor, batch: int) -> Tensor:
        _, width, rows, columns = x.shape
        timeline = x.permute(0, 2, 3, 1).reshape(batch, -1, rows * columns, width)
        mixed: Tensor = self.mix(timeline.permute(0, 3, 1, 2)).relu_()
        return x + mixed.permute(0, 2, 3, 1).reshape(-1, rows, columns, width).permute(0, 3, 1, 2)


class _Context(nn.Module):
    """Sets a block against its surroundings, which show what the encoder did to this frame, and
    against its own history over the window."""

    def __init__(self, width: int, span: int) -> None:
        super().__init__()
        self.around, self.history = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self._span = span

    def forward(self, x: Tensor, batch: int) -> Tensor:
        _, width, rows, columns = x.shape
        cells = x.permute(0, 2, 3, 1)
        around = self.around(_sliding_mean(_sliding_mean(cells, 1, self._span), 2, self._span))
        # A sum, because the gradient of a mean is a full-size copy.
        total = cells.reshape(batch, -1, rows, columns, width).sum(1, keepdim=True)
        history = self.history(total * (batch / len(x)))
        # Near an edge the surroundings slide inwards, so the cells there share theirs.
        for axis, length in ((2, columns), (1, rows)):
            places = torch.arange(length, device=x.device) - self._span // 2
            around = around.index_select(axis, places.clamp(0, around.shape[axis] - 1))
        out: Tensor = around.add_(cells).view(batch, -1, rows, columns, width).add_(history)
        return out.flatten(0, 1).permute(0, 3, 1, 2)


def _sliding_mean(cells: Tensor, axis: int, span: int) -> Tensor:
    """Average each run of ``span`` cells; or all of them, if they are fewer."""
    length = cells.shape[axis]
    if length <= span:
        return cells.sum(axis, keepdim=True) / length
    places = torch.arange(length, device=cells.device)
    offsets = places - places[: length - span + 1, None]
    weights = ((offsets >= 0) & (offsets < span)).to(cells.dtype) / span
    return torch.unflatten(weights @ cells.flatten(axis + 1), -1, cells.shape[axis + 1 :])


def _layer(inputs: int, outputs: int, *, stride: int = 1) -> Layer:
    return Layer(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False))


def _centred(statistics: Tensor) -> Tensor:
    kind = statistics.device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
    return statistics.to(dtype).sub_(100).div_(32)
