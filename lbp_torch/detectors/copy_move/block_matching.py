"""Candidates in place, by correlating the signatures of each block with its own past."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, NEAR_FRAMES, Candidate, Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.ops.blocks import box_sum
from lbp_torch.ops.signs import correlate_signs

# Block-frames read per chunk beyond the near frames, so that the cost stops growing with length.
_FAR_BUDGET = 200_000
_NEAR_CANDIDATES, _FAR_CANDIDATES = 4, 2
_SHRINKAGE = 8  # cells, so that a block with few signatures cannot correlate well
_SCALES = (
    torch.arange(BLOCK_CELLS**2 + 1.0, device="cpu", dtype=torch.float32) + _SHRINKAGE
).rsqrt()


def match_blocks(history: History, start: int) -> list[Candidate]:
    """Search for the chunk at ``start``: all its blocks in the near past, and some in the far."""
    now = history.packed(torch.arange(start, start + CHUNK_FRAMES))
    near = max(history.start, start - NEAR_FRAMES)
    candidates = _search_near(history, now, start, near)
    if near > history.start:
        candidates += _search_far(history, now, start, near)
    return candidates


def _search_near(history: History, now: Tensor, start: int, near: int) -> list[Candidate]:
    past = history.packed(torch.arange(near, start + CHUNK_FRAMES))
    scores = _correlations(now, past, start - near).view(history.rows, history.columns, -1)
    padded = functional.pad(scores, (0, 0, 1, 1, 1, 1)).permute(2, 0, 1)
    fours = box_sum(padded, 2).permute(1, 2, 0).flatten(0, 1)
    best = fours.amax(0) / 4
    candidates = []
    for index in _strongest(best, _NEAR_CANDIDATES, thresholds.MIN_NEAR_CORRELATION):
        row, column = divmod(int(fours[:, index].argmax()), history.columns + 1)
        offset = _offset(index, len(past), start, near)
        candidates.append(Candidate(offset=offset, x=column * BLOCK_CELLS, y=row * BLOCK_CELLS))
    return candidates


def _search_far(history: History, now: Tensor, start: int, near: int) -> list[Candidate]:
    far = torch.arange(history.start, near + CHUNK_FRAMES)
    counts = history.counts(torch.arange(start, start + CHUNK_FRAMES)).sum(0)
    blocks = _sample_blocks(counts, _FAR_BUDGET // len(far), start)
    first_own = len(far) + thresholds.MIN_LAG_FRAMES
    scores = _correlations(now[:, blocks], history.packed(far, blocks), first_own)
    # Agreement among the sampled blocks counts too: whole frames repeat in all of them.
    best = torch.maximum(scores.amax(0), scores.sum(0) / len(blocks) ** 0.5)
    candidates = []
    for index in _strongest(best, _FAR_CANDIDATES, thresholds.MIN_FAR_CORRELATION):
        row, column = divmod(int(blocks[scores[:, index].argmax()]), history.columns)
        x, y = (int((place + 0.5) * BLOCK_CELLS) for place in (column, row))
        candidates.append(
            Candidate(offset=_offset(index, len(far), start, history.start), x=x, y=y)
        )
    return candidates


def _sample_blocks(nonzero: Tensor, count: int, start: int) -> Tensor:
    """Draw blocks that have signatures, differently for each chunk, so that each has its turn."""
    chance = torch.rand(len(nonzero), generator=torch.Generator().manual_seed(start))
    return (chance * nonzero.sqrt()).topk(min(count, len(nonzero))).indices


def _correlations(now: Tensor, past: Tensor, first_own: int) -> Tensor:
    """Return each block's mean correlation along every offset: the forward ones, then the backward.

    ``first_own`` is where the chunk's first frame stands in the past.
    """
    reach = first_own - thresholds.MIN_LAG_FRAMES + 1
    return correlate_signs(now, past, _SCALES, reach).flatten(1).div_(len(now))


def _offset(index: int, length: int, start: int, first_past: int) -> Offset:
    backwards, place = divmod(index, length + CHUNK_FRAMES - 1)
    if backwards:
        return Offset(time=start + first_past + place, backwards=True)
    return Offset(time=start - first_past - place + CHUNK_FRAMES - 1)


def _strongest(scores: Tensor, count: int, minimum: float) -> list[int]:
    # Rounded, so that ties fall the same way on every machine.
    rounded = (scores * 1000).round()
    contenders = (rounded >= rounded.topk(min(count, len(scores))).values[-1]).nonzero()[:, 0]
    order = contenders[rounded[contenders].sort(descending=True, stable=True).indices[:count]]
    return [int(index) for index in order[scores[order] > minimum]]
