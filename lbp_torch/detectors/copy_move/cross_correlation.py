"""Moved copies from the last few seconds, by correlating whole pictures at every shift at once.

This finds copies of bare noise, which are too faint for keypoints.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Candidate, Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS, TILE_CELLS
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.ops.signs import tile_agreement

_REACH_FRAMES = 160
_MAX_CANDIDATES = 2
_PEAKS = 12
_PIECE = 128  # frequencies at a time, which stay in the cache


class CrossCorrelator:
    def __init__(self, history: History) -> None:
        self._history = history
        self._spectra: Tensor | None = None

    def add(self, start: int) -> list[Candidate]:
        """Take in the history's latest chunk, and return its candidates."""
        history = self._history
        signatures = history.signatures(torch.arange(start, start + CHUNK_FRAMES))
        # The lower half of each axis's frequencies, which survive a move by part of a cell.
        height, width = signatures.shape[1] // 2, signatures.shape[2] // 2
        whole = torch.fft.rfft2(signatures.float())[..., : width // 2 + 1]
        now = torch.cat([whole[:, : height // 2], whole[:, -height // 2 :]], 1).flatten(1).T
        past = now if self._spectra is None else torch.cat([self._spectra, now], 1)
        self._spectra = past[:, -_REACH_FRAMES:]
        length, first = past.shape[1], start + CHUNK_FRAMES - past.shape[1]
        if length < 2 * CHUNK_FRAMES:
            return []

        # Sliding the chunk along the past, forwards and backwards, is a product of spectra too.
        size, kernels = length + CHUNK_FRAMES, torch.stack([now.flip(1), now]).conj_physical()
        # The last offsets would pair the chunk with itself or, backwards, with its own mirror.
        sums = now.new_empty(2, length - thresholds.MIN_LAG_FRAMES, len(now))
        pieces = kernels.split(_PIECE, 1), past.split(_PIECE), sums.split(_PIECE, 2)
        for mine, theirs, out in zip(*pieces, strict=True):
            slid = torch.fft.ifft(torch.fft.fft(mine, size).mul_(torch.fft.fft(theirs, size)))
            out.copy_(slid[..., : out.shape[1]].mT)
        planes = torch.fft.irfft2(sums.unflatten(2, (height, -1)), (height, width))
        planes[..., 0, 0] = 0  # copies in place have a search of their own
        return [
            self._place(offset, signatures, start) for offset in self._peaks(planes, start, first)
        ]

    def _peaks(self, planes: Tensor, start: int, first: int) -> list[Offset]:
        """Pick from ``(2, lags, H, W)`` correlations: forwards and backwards, at half size."""
        flat = planes.flatten(2)
        heights = flat.amax(2)
        z = heights / (torch.linalg.vector_norm(flat, dim=2) / flat.shape[2] ** 0.5 + 1e-3)

        ranked, (highest, indices) = [], z.flatten().topk(_PEAKS)
        for index in indices[highest > thresholds.MIN_PEAK_Z].tolist():
            backwards, step = divmod(index, z.shape[1])
            dy, dx = divmod(int(flat[backwards, step].numpy().argmax()), planes.shape[3])
            # Steady motion makes a ridge through neighbouring lags; a copy makes one peak.
            near = planes[backwards, max(0, step - 2) : step + 3].numpy()
            near = near.take(range(dy - 2, dy + 3), 1, mode="wrap").take(
                range(dx - 2, dx + 3), 2, mode="wrap"
            )
            near[min(step, 2)] = 0
            ridge, height_here = float(near.max()), float(heights[backwards, step])
            if ridge < thresholds.MAX_RIDGE_SHARE * height_here:
                time = (
                    start + first + step if backwards else start + CHUNK_FRAMES - 1 - first - step
                )
                offset = Offset(time=time, backwards=bool(backwards), dx=2 * dx, dy=2 * dy)
                ranked.append((float(z[backwards, step] * (1 - ridge / height_here)), offset))
        ranked.sort(key=lambda item: -item[0])
        return [offset for _, offset in ranked[:_MAX_CANDIDATES]]

    def _place(self, offset: Offset, signatures: Tensor, start: int) -> Candidate:
        """Find the exact shift, and where it holds. Until now, shifts wrap round the picture."""
        history, (height, width) = self._history, signatures.shape[1:]
        theirs = history.signatures(offset.sources(torch.arange(start, start + CHUNK_FRAMES)))
        shifts = [(offset.dx + x, offset.dy + y) for y in (-1, 0, 1) for x in (-1, 0, 1)]
        moved = [theirs.roll((-dy, -dx), (1, 2)) for dx, dy in shifts]
        tiles = torch.stack([tile_agreement(signatures, own)[0] for own in moved]).float().sum(1)
        blocks = ops.block_sum(tiles, block_size=BLOCK_CELLS // TILE_CELLS)
        fours = functional.avg_pool2d(blocks, 2, 1)
        which, row, column = map(int, np.unravel_index(int(fours.argmax()), fours.shape))
        x, y = (column + 1) * BLOCK_CELLS, (row + 1) * BLOCK_CELLS
        dx, dy = (x + shifts[which][0]) % width - x, (y + shifts[which][1]) % height - y
        return Candidate(
            offset=Offset.from_estimate(offset.time, offset.backwards, dx, dy), x=x, y=y
        )
