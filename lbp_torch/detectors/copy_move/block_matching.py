"""Candidates in place, by correlating the signatures of each block with its own past."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, NEAR_FRAMES, Candidate, Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS
from lbp_torch.detectors.copy_move.history import History

# Block-frames read per chunk beyond the near frames, so that the cost stops growing with length.
_FAR_BUDGET = 200_000
_NEAR_CANDIDATES, _FAR_CANDIDATES = 4, 2
_NEAR_BLOCKS = 12  # at a time, so that their past stays in the cache
_SHRINKAGE = 8  # cells, so that a block with few signatures cannot correlate well


def match_blocks(history: History, start: int) -> list[Candidate]:
    """Search for the chunk at ``start``: all its blocks in the near past, and some in the far."""
    now = history.block_signatures(torch.arange(start, start + CHUNK_FRAMES))
    near = max(history.start, start - NEAR_FRAMES)
    candidates = _search_near(history, now, start, near)
    if near > history.start:
        candidates += _search_far(history, now, start, near)
    return candidates


def _search_near(history: History, now: Tensor, start: int, near: int) -> list[Candidate]:
    past = history.block_signatures(torch.arange(near, start + CHUNK_FRAMES))
    parts = zip(now.split(_NEAR_BLOCKS, 1), past.split(_NEAR_BLOCKS, 1), strict=True)
    pairs = torch.cat([_correlate(*part) for part in parts])
    scores = _diagonals(pairs, start - near).view(history.rows, history.columns, -1)
    fours = functional.avg_pool2d(scores.permute(2, 0, 1), 2, 1, 1)
    best, places = fours.flatten(1).max(1)
    candidates = []
    for index in _strongest(best, _NEAR_CANDIDATES, thresholds.MIN_NEAR_CORRELATION):
        row, column = divmod(int(places[index]), history.columns + 1)
        offset = _offset(index, len(past), start, near)
        candidates.append(Candidate(offset=offset, x=column * BLOCK_CELLS, y=row * BLOCK_CELLS))
    return candidates


def _search_far(history: History, now: Tensor, start: int, near: int) -> list[Candidate]:
    far = torch.arange(history.start, near + CHUNK_FRAMES)
    blocks = _sample_blocks(now, _FAR_BUDGET // len(far), start)
    first_own = len(far) + thresholds.MIN_LAG_FRAMES
    rows = [
        _diagonals(_correlate(now[:, some], history.block_signatures(far, some)), first_own)
        for some in blocks.split(max(1, 16_384 // len(far)))
    ]
    scores = torch.cat(rows)
    best, places = scores.max(0)
    # Agreement among the sampled blocks counts too: whole frames repeat in all of them.
    best = torch.maximum(best, scores.sum(0) / len(blocks) ** 0.5)
    candidates = []
    for index in _strongest(best, _FAR_CANDIDATES, thresholds.MIN_FAR_CORRELATION):
        row, column = divmod(int(blocks[places[index]]), history.columns)
        x, y = (int((place + 0.5) * BLOCK_CELLS) for place in (column, row))
        candidates.append(
            Candidate(offset=_offset(index, len(far), start, history.start), x=x, y=y)
        )
    return candidates


def _sample_blocks(now: Tensor, count: int, start: int) -> Tensor:
    """Draw blocks that have signatures, differently for each chunk, so that each has its turn."""
    nonzero = now.abs().sum((0, 2))
    chance = torch.rand(len(nonzero), generator=torch.Generator().manual_seed(start))
    return (chance * nonzero.sqrt()).topk(min(count, len(nonzero))).indices


def _correlate(now: Tensor, past: Tensor) -> Tensor:
    """Return each block's ``(blocks, now, past)`` correlations between frames."""
    return torch.bmm(_normalised(now).transpose(0, 1), _normalised(past).permute(1, 2, 0))


def _diagonals(pairs: Tensor, first_own: int) -> Tensor:
    """Return each block's mean correlation along every offset: the forward ones, then the backward.

    ``first_own`` is where the chunk's first frame stands in the past.
    """
    blocks, count, length = pairs.shape
    for t in range(count):
        pairs[:, t, max(0, first_own + t - thresholds.MIN_LAG_FRAMES + 1) :] = 0
    sums = pairs.new_zeros(blocks, 2, length + count - 1)
    for t in range(count):
        sums[:, 0, count - 1 - t :][:, :length] += pairs[:, t]
        sums[:, 1, t : t + length] += pairs[:, t]
    return sums.flatten(1) / count


def _offset(index: int, length: int, start: int, first_past: int) -> Offset:
    backwards, place = divmod(index, length + CHUNK_FRAMES - 1)
    if backwards:
        return Offset(time=start + first_past + place, backwards=True)
    return Offset(time=start - first_past - place + CHUNK_FRAMES - 1)


def _normalised(signatures: Tensor) -> Tensor:
    values = signatures.float()
    counts = torch.linalg.vector_norm(values, dim=2, keepdim=True).square_()
    return values.mul_(counts.add_(_SHRINKAGE).rsqrt_())


def _strongest(scores: Tensor, count: int, minimum: float) -> list[int]:
    # Rounded, so that ties fall the same way on every machine.
    order = (scores * 1000).round().sort(descending=True, stable=True).indices[:count]
    return [int(index) for index in order[scores[order] > minimum]]
