"""Guesses at where the latest frames come from, for ``verify`` to test."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move.history import BLOCK_CELLS, TILE_CELLS, History

CHUNK_FRAMES = 16
LEAST_LAG = 12
NEAR_FRAMES = 384
# Block-frames read per chunk beyond the near frames, so that the cost stops growing with length.
_FAR_BUDGET = 200_000
_NEAR_GUESSES, _FAR_GUESSES = 4, 2
_LEAST_NEAR_SCORE, _LEAST_FAR_SCORE = 0.035, 0.22
_SPARSE_MARKS = 8


@dataclass(frozen=True, kw_only=True)
class Link:
    """Frame t at cell (x, y) repeats frame ``source(t)`` at (x + dx, y + dy)."""

    offset: int
    backwards: bool = False
    dx: int = 0
    dy: int = 0

    @classmethod
    def near(cls, offset: int, backwards: bool, dx: int, dy: int) -> "Link":
        """Make a link from an estimated shift, in which one cell is too little to call a move."""
        moved = max(abs(dx), abs(dy)) > 1
        return cls(offset=offset, backwards=backwards, dx=dx * moved, dy=dy * moved)

    def source(self, frame: int) -> int:
        return self.offset - frame if self.backwards else frame - self.offset

    def sources(self, frames: Tensor) -> Tensor:
        return self.offset - frames if self.backwards else frames - self.offset

    @property
    def moved(self) -> bool:
        return bool(self.dx or self.dy)


@dataclass(frozen=True, kw_only=True)
class Guess:
    link: Link
    x: int
    y: int
    """A cell at which the link seems to hold."""

    @property
    def tiles(self) -> tuple[slice, slice]:
        """The rows and columns of the tiles round that cell."""
        row, column = self.y // TILE_CELLS, self.x // TILE_CELLS
        return slice(max(row - 2, 0), row + 2), slice(max(column - 2, 0), column + 2)


def guess_in_place(history: History, start: int) -> list[Guess]:
    """Correlate a chunk's blocks with their own past: all for the near past, some for the far."""
    frames = torch.arange(start, start + CHUNK_FRAMES)
    now = history.block_marks(frames)
    near = max(history.start, start - NEAR_FRAMES)
    past = history.block_marks(torch.arange(near, start + CHUNK_FRAMES))
    scores = _diagonals(now, past, start - near).view(history.rows, history.columns, -1)
    fours = functional.avg_pool2d(scores.permute(2, 0, 1), 2, 1, 1)
    best, places = fours.flatten(1).max(1)
    guesses = []
    for index in _strongest(best, _NEAR_GUESSES, _LEAST_NEAR_SCORE):
        row, column = divmod(int(places[index]), history.columns + 1)
        link = _link(index, len(past), start, near)
        guesses.append(Guess(link=link, x=column * BLOCK_CELLS, y=row * BLOCK_CELLS))

    if near > history.start:
        far = torch.arange(history.start, near + CHUNK_FRAMES)
        blocks = _probes(now, _FAR_BUDGET // len(far), start)
        rows = [
            _diagonals(now[:, some], history.block_marks(far, some), len(far) + LEAST_LAG)
            for some in blocks.split(max(1, 16_384 // len(far)))
        ]
        scores = torch.cat(rows)
        best, places = scores.max(0)
        # Agreement among the probes counts too: whole frames repeat in all of them.
        best = torch.maximum(best, scores.sum(0) / len(blocks) ** 0.5)
        for index in _strongest(best, _FAR_GUESSES, _LEAST_FAR_SCORE):
            row, column = divmod(int(blocks[places[index]]), history.columns)
            x, y = (int((place + 0.5) * BLOCK_CELLS) for place in (column, row))
            guesses.append(Guess(link=_link(index, len(far), start, history.start), x=x, y=y))
    return guesses


def _probes(now: Tensor, count: int, start: int) -> Tensor:
    """Draw blocks that have marks, differently for each chunk, so that each has its turn."""
    marked = now.abs().sum((0, 2))
    chance = torch.rand(len(marked), generator=torch.Generator().manual_seed(start))
    return (chance * marked.sqrt()).topk(min(count, len(marked))).indices


def _diagonals(now: Tensor, past: Tensor, first_own: int) -> Tensor:
    """Return each block's mean correlation along every link: the forward ones, then the backward.

    ``first_own`` is where the chunk's first frame stands in ``past``.
    """
    pairs = torch.bmm(_unit(now).transpose(0, 1), _unit(past).permute(1, 2, 0))
    blocks, count, length = pairs.shape
    for t in range(count):
        pairs[:, t, max(0, first_own + t - LEAST_LAG + 1) :] = 0
    sums = pairs.new_zeros(blocks, 2, length + count - 1)
    for t in range(count):
        sums[:, 0, count - 1 - t :][:, :length] += pairs[:, t]
        sums[:, 1, t : t + length] += pairs[:, t]
    return sums.flatten(1) / count


def _link(index: int, length: int, start: int, first_past: int) -> Link:
    backwards, place = divmod(index, length + CHUNK_FRAMES - 1)
    if backwards:
        return Link(offset=start + first_past + place, backwards=True)
    return Link(offset=start - first_past - place + CHUNK_FRAMES - 1)


def _unit(marks: Tensor) -> Tensor:
    values = marks.float()
    counts = torch.linalg.vector_norm(values, dim=2, keepdim=True).square_()
    return values.mul_(counts.add_(_SPARSE_MARKS).rsqrt_())


def _strongest(scores: Tensor, count: int, least: float) -> list[int]:
    # Rounded, so that ties fall the same way on every machine.
    order = (scores * 1000).round().sort(descending=True, stable=True).indices[:count]
    return [int(index) for index in order[scores[order] > least]]
