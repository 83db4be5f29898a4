"""A hashed index of the strongest changes, which finds copies that were moved.

A landmark is a peak of ``ops.surprise``, so it moves with the content. Its signature is the patch
around it. Landmarks that agree on a lag and a shift with their best earlier match make a guess.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move.candidates import LEAST_LAG, Guess, Link
from lbp_torch.detectors.copy_move.history import BLOCK_CELLS, History

_PER_FRAME = 24
_SIDE = 7
_LENGTH = 200  # of a signature, so that it fills bytes
_TABLES, _KEY_BITS, _BUCKET = 10, 14, 24
_FAINTEST_LEVELS = 0.8
_LEAST_LIKENESS = 0.6
_LEAST_VOTES = 3
_GUESSES = 3


class LandmarkIndex:
    def __init__(self, history: History) -> None:
        self._history = history
        size = history.capacity * _PER_FRAME
        self._signatures = torch.empty(size, _SIDE**2, dtype=torch.int8)
        self._places = torch.empty(size, 3, dtype=torch.int32)
        self._count = 0
        # A full bucket forgets its oldest entries: a signature that common says little.
        self._buckets = torch.zeros(_TABLES << _KEY_BITS, _BUCKET, dtype=torch.int32)
        self._filled = torch.zeros(_TABLES << _KEY_BITS, dtype=torch.int64)
        planes = torch.randn(
            _SIDE**2, _TABLES * _KEY_BITS, generator=torch.Generator().manual_seed(0)
        )
        self._planes = (planes * 8).round()  # whole numbers, so that machines agree

    def add(self, surprise: Tensor, start: int) -> list[Guess]:
        """Index a chunk's ``(T, H, W)`` cells, and return its guesses."""
        places, signatures = self._landmarks(surprise, start)
        if not len(places):
            return []
        bits = (signatures @ self._planes > 0).view(-1, _TABLES, _KEY_BITS)
        steps = torch.arange(0, max(_KEY_BITS, _TABLES))
        keys = (bits << steps[:_KEY_BITS]).sum(2) + (steps[:_TABLES] << _KEY_BITS)
        self._insert(places, signatures, keys)

        # An unused slot names landmark 0, which is then just one more to compare.
        found = self._buckets[keys].flatten(1).long()
        others = self._signatures.index_select(0, found.flatten()).unflatten(0, found.shape).float()
        likeness = torch.bmm(others, signatures[..., None])[..., 0] / _LENGTH**2
        frames = self._places[:, 0][found]
        usable = (frames <= places[:, :1] - LEAST_LAG) & self._history.holds(frames)
        best, which = (likeness * usable).max(1)
        sources = self._places[found.gather(1, which[:, None])[:, 0]]
        good = best > _LEAST_LIKENESS
        return _vote(places[good], sources[good])

    def _landmarks(self, surprise: Tensor, start: int) -> tuple[Tensor, Tensor]:
        """Return ``(N, 3)`` frames, x and y, and ``(N, 49)`` signatures in whole numbers."""
        history = self._history
        # Smoothed, because a move need not be a whole number of cells.
        padded = functional.pad(surprise, (1, 1, 1, 1))
        strips = padded[:, 2:] + padded[:, :-2] + 2 * padded[:, 1:-1]
        surprise = (strips[..., 2:] + strips[..., :-2] + 2 * strips[..., 1:-1]) / 4
        strengths, within = history.to_blocks(surprise.abs(), 0).max(2)
        strengths, blocks = strengths.topk(min(_PER_FRAME, strengths.shape[1]))
        t, rank = (strengths > _FAINTEST_LEVELS).nonzero().T
        block = blocks[t, rank]
        x = block % history.columns * BLOCK_CELLS + within[t, block] % BLOCK_CELLS
        y = block // history.columns * BLOCK_CELLS + within[t, block] // BLOCK_CELLS
        padded = functional.pad(surprise, (_SIDE // 2,) * 4)
        patches = padded.unfold(1, _SIDE, 1).unfold(2, _SIDE, 1)[t, y, x].flatten(1)
        # The square root keeps the peak, which every landmark has, from outweighing the rest.
        signatures = patches.sign() * patches.abs().sqrt()
        signatures = (_LENGTH * functional.normalize(signatures)).clamp(-127, 127)
        return torch.stack([t + start, x, y], 1).int(), signatures.round()

    def _insert(self, places: Tensor, signatures: Tensor, keys: Tensor) -> None:
        ids = torch.arange(self._count, self._count + len(places)) % len(self._places)
        self._count += len(places)
        self._places[ids], self._signatures[ids] = places, signatures.to(torch.int8)
        ordered, order = keys.flatten().sort(stable=True)
        rank = torch.arange(0, len(order)) - torch.searchsorted(ordered, ordered)
        fits = rank < _BUCKET
        ordered, slots = ordered[fits], (self._filled[ordered] + rank)[fits] % _BUCKET
        self._buckets[ordered, slots] = ids[order[fits] // _TABLES].int()
        self._filled.index_add_(0, ordered, torch.ones_like(ordered))


def _vote(places: Tensor, sources: Tensor) -> list[Guess]:
    shifts = sources[:, 1:] - places[:, 1:]
    close = ((shifts[:, None] - shifts).abs() <= 1).all(2)
    offsets = torch.stack([places[:, 0] - sources[:, 0], places[:, 0] + sources[:, 0]])
    agree = close & (offsets[:, :, None] == offsets[:, None])
    # Landmarks of one frame agree by themselves whenever two pictures look alike.
    frames = functional.one_hot((places[:, 0] % 64).long(), 64).float()
    guesses = []
    for _ in range(_GUESSES if len(places) else 0):
        votes = (agree.float() @ frames).pow(0.25).sum(2)
        backwards, index = divmod(int(votes.argmax()), len(places))
        if votes[backwards, index] < _LEAST_VOTES:
            break
        voters = agree[backwards, index].clone()
        dx, dy = shifts[voters].float().mean(0).round().int().tolist()
        spots = places[voters, 1:]
        x, y = spots[(spots - spots.median(0).values).abs().sum(1).argmin()].tolist()
        link = Link.near(int(offsets[backwards, index]), bool(backwards), dx, dy)
        guesses.append(Guess(link=link, x=x, y=y))
        agree &= ~voters
    return guesses
