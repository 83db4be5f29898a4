"""Moved copies from the whole history, by locality-sensitive hashing of keypoints.

A keypoint is a peak of the temporal residual, so it moves with the content. Its descriptor is the
patch around it. Keypoints that agree on the offset to their best earlier match make a candidate.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Candidate, Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.ops.signs import gathered_products

_PER_FRAME = 24
_SIDE, _STORED = 7, 64
_LENGTH = 200  # of a descriptor, so that it fills bytes
_TABLES, _KEY_BITS, _BUCKET = 10, 14, 24
_MAX_CANDIDATES = 3


class KeypointIndex:
    def __init__(self, history: History) -> None:
        self._history = history
        size = history.capacity * _PER_FRAME
        self._descriptors = torch.empty(size, _STORED, dtype=torch.int8)
        self._places = torch.empty(size, 3, dtype=torch.int32)
        self._frames = torch.empty(size, dtype=torch.int32)  # apart, since most reads are of these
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
        stored = functional.pad(descriptors, (0, _STORED - _SIDE**2)).to(torch.int8)
        self._insert(places, stored, keys)

        # An unused slot names keypoint 0, which is then just one more to compare.
        found = self._buckets.index_select(0, keys.flatten()).view(len(keys), -1)
        similarity = gathered_products(stored, self._descriptors, found) / _LENGTH**2
        frames = self._frames.index_select(0, found.flatten()).view(found.shape)
        valid = (frames <= places[:, :1] - thresholds.MIN_LAG_FRAMES) & (
            frames >= self._history.start
        )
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
        sizes = history.to_blocks(residual.abs(), 0)
        strengths, blocks = sizes.amax(2).topk(min(_PER_FRAME, sizes.shape[1]))
        t, rank = (strengths > thresholds.MIN_KEYPOINT_LEVELS).nonzero().T
        block = blocks[t, rank]
        within = sizes[t, block].argmax(1)
        x = block % history.columns * BLOCK_CELLS + within % BLOCK_CELLS
        y = block // history.columns * BLOCK_CELLS + within // BLOCK_CELLS
        padded = functional.pad(residual, (_SIDE // 2,) * 4)
        patches = padded.unfold(1, _SIDE, 1).unfold(2, _SIDE, 1)[t, y, x].flatten(1)
        # The square root keeps the peak, which every keypoint has, from outweighing the rest.
        descriptors = patches.sign() * patches.abs().sqrt()
        descriptors = (_LENGTH * functional.normalize(descriptors)).clamp(-127, 127)
        return torch.stack([t + start, x, y], 1).int(), descriptors.round()

    def _insert(self, places: Tensor, descriptors: Tensor, keys: Tensor) -> None:
        ids = torch.arange(self._count, self._count + len(places)) % len(self._places)
        self._count += len(places)
        self._places[ids], self._descriptors[ids] = places, descriptors
        self._frames[ids] = places[:, 0]
        ordered, order = keys.flatten().sort(stable=True)
        rank = torch.arange(0, len(order)) - torch.searchsorted(ordered, ordered)
        fits = rank < _BUCKET
        ordered, slots = ordered[fits], (self._filled[ordered] + rank)[fits] % _BUCKET
        self._buckets[ordered, slots] = ids[order[fits] // _TABLES].int()
        self._filled.index_add_(0, ordered, torch.ones_like(ordered))


def _vote(places: Tensor, sources: Tensor) -> list[Candidate]:
    shifts = sources[:, 1:] - places[:, 1:]
    across, down = (np.abs(shift[:, None] - shift) <= 1 for shift in shifts.T.numpy().astype("i2"))
    times = torch.stack([places[:, 0] - sources[:, 0], places[:, 0] + sources[:, 0]]).numpy()
    # Few pairs agree, so they are kept as a list.
    agree = np.flatnonzero(across & down & (times[:, :, None] == times[:, None]))
    proposals, others = np.divmod(agree, max(len(places), 1))
    # Keypoints of one frame agree by themselves whenever two pictures look alike.
    frames = places[:, 0].numpy() % CHUNK_FRAMES
    candidates = []
    for _ in range(_MAX_CANDIDATES if len(places) else 0):
        counts = np.bincount(
            proposals * CHUNK_FRAMES + frames[others], minlength=times.size * CHUNK_FRAMES
        )
        votes = np.sqrt(np.sqrt(counts)).reshape(-1, CHUNK_FRAMES).sum(1).round(4)
        if votes[best := int(votes.argmax())] < thresholds.MIN_VOTES:
            break
        (backwards, index), voters = divmod(best, len(places)), others[proposals == best]
        dx, dy = shifts[voters].float().mean(0).round().int().tolist()
        spots = places[voters, 1:]
        x, y = spots[(spots - spots.median(0).values).abs().sum(1).argmin()].tolist()
        offset = Offset.from_estimate(int(times[backwards, index]), bool(backwards), dx, dy)
        candidates.append(Candidate(offset=offset, x=x, y=y))
        left = ~np.isin(others, voters)
        proposals, others = proposals[left], others[left]
    return candidates
