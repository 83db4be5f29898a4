"""Moved copies from the whole history, by locality-sensitive hashing of keypoints.

A keypoint is a peak of the temporal residual, so it moves with the content. Its descriptor is the
patch around it. Keypoints that agree on the offset to their best earlier match make a candidate.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Candidate, Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS
from lbp_torch.detectors.copy_move.history import History

_PER_FRAME = 24
_SIDE = 7
_LENGTH = 200  # of a descriptor, so that it fills bytes
_TABLES, _KEY_BITS, _BUCKET = 10, 14, 24
_MAX_CANDIDATES = 3


class KeypointIndex:
    def __init__(self, history: History) -> None:
        self._history = history
        size = history.capacity * _PER_FRAME
        self._descriptors = torch.empty(size, _SIDE**2, dtype=torch.int8)
        self._places = torch.empty(size, 3, dtype=torch.int32)
        self._count = 0
        # A full bucket forgets its oldest entries: a descriptor that common says little.
        self._buckets = torch.zeros(_TABLES << _KEY_BITS, _BUCKET, dtype=torch.int32)
        self._filled = torch.zeros(_TABLES << _KEY_BITS, dtype=torch.int64)
        planes = torch.randn(
            _SIDE**2, _TABLES * _KEY_BITS, generator=torch.Generator().manual_seed(0)
        )
        self._planes = (planes * 8).round()  # whole numbers, so that machines agree

    def add(self, residual: Tensor, start: int) -> list[Candidate]:
        """Index a chunk's ``(T, H, W)`` cells, and return its candidates."""
        places, descriptors = self._keypoints(residual, start)
        if not len(places):
            return []
        bits = (descriptors @ self._planes > 0).view(-1, _TABLES, _KEY_BITS)
        steps = torch.arange(0, max(_KEY_BITS, _TABLES))
        keys = (bits << steps[:_KEY_BITS]).sum(2) + (steps[:_TABLES] << _KEY_BITS)
        self._insert(places, descriptors, keys)

        # An unused slot names keypoint 0, which is then just one more to compare.
        found = self._buckets[keys].flatten(1).long()
        others = (
            self._descriptors.index_select(0, found.flatten()).unflatten(0, found.shape).float()
        )
        similarity = torch.bmm(others, descriptors[..., None])[..., 0] / _LENGTH**2
        frames = self._places[:, 0][found]
        valid = (frames <= places[:, :1] - thresholds.MIN_LAG_FRAMES) & self._history.holds(frames)
        best, which = (similarity * valid).max(1)
        sources = self._places[found.gather(1, which[:, None])[:, 0]]
        good = best > thresholds.MIN_DESCRIPTOR_SIMILARITY
        return _vote(places[good], sources[good])

    def _keypoints(self, residual: Tensor, start: int) -> tuple[Tensor, Tensor]:
        """Return ``(N, 3)`` frames, x and y, and ``(N, 49)`` descriptors in whole numbers."""
        history = self._history
        # Smoothed, because a move need not be a whole number of cells.
        padded = functional.pad(residual, (1, 1, 1, 1))
        strips = padded[:, 2:] + padded[:, :-2] + 2 * padded[:, 1:-1]
        residual = (strips[..., 2:] + strips[..., :-2] + 2 * strips[..., 1:-1]) / 4
        strengths, within = history.to_blocks(residual.abs(), 0).max(2)
        strengths, blocks = strengths.topk(min(_PER_FRAME, strengths.shape[1]))
        t, rank = (strengths > thresholds.MIN_KEYPOINT_LEVELS).nonzero().T
        block = blocks[t, rank]
        x = block % history.columns * BLOCK_CELLS + within[t, block] % BLOCK_CELLS
        y = block // history.columns * BLOCK_CELLS + within[t, block] // BLOCK_CELLS
        padded = functional.pad(residual, (_SIDE // 2,) * 4)
        patches = padded.unfold(1, _SIDE, 1).unfold(2, _SIDE, 1)[t, y, x].flatten(1)
        # The square root keeps the peak, which every keypoint has, from outweighing the rest.
        descriptors = patches.sign() * patches.abs().sqrt()
        descriptors = (_LENGTH * functional.normalize(descriptors)).clamp(-127, 127)
        return torch.stack([t + start, x, y], 1).int(), descriptors.round()

    def _insert(self, places: Tensor, descriptors: Tensor, keys: Tensor) -> None:
        ids = torch.arange(self._count, self._count + len(places)) % len(self._places)
        self._count += len(places)
        self._places[ids], self._descriptors[ids] = places, descriptors.to(torch.int8)
        ordered, order = keys.flatten().sort(stable=True)
        rank = torch.arange(0, len(order)) - torch.searchsorted(ordered, ordered)
        fits = rank < _BUCKET
        ordered, slots = ordered[fits], (self._filled[ordered] + rank)[fits] % _BUCKET
        self._buckets[ordered, slots] = ids[order[fits] // _TABLES].int()
        self._filled.index_add_(0, ordered, torch.ones_like(ordered))


def _vote(places: Tensor, sources: Tensor) -> list[Candidate]:
    shifts = sources[:, 1:] - places[:, 1:]
    across, down = ((shift[:, None] - shift).abs_() <= 1 for shift in shifts.T.contiguous())
    close = across & down
    times = torch.stack([places[:, 0] - sources[:, 0], places[:, 0] + sources[:, 0]])
    agree = close & (times[:, :, None] == times[:, None])
    # Keypoints of one frame agree by themselves whenever two pictures look alike.
    frames = functional.one_hot((places[:, 0] % CHUNK_FRAMES).long(), CHUNK_FRAMES).float()
    candidates = []
    for _ in range(_MAX_CANDIDATES if len(places) else 0):
        votes = (agree.float() @ frames).pow(0.25).sum(2)
        backwards, index = divmod(int(votes.argmax()), len(places))
        if votes[backwards, index] < thresholds.MIN_VOTES:
            break
        voters = agree[backwards, index].clone()
        dx, dy = shifts[voters].float().mean(0).round().int().tolist()
        spots = places[voters, 1:]
        x, y = spots[(spots - spots.median(0).values).abs().sum(1).argmin()].tolist()
        offset = Offset.from_estimate(int(times[backwards, index]), bool(backwards), dx, dy)
        candidates.append(Candidate(offset=offset, x=x, y=y))
        agree &= ~voters
    return candidates
