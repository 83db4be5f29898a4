"""Moved copies from the last few seconds, by correlating whole pictures at every shift at once.

This finds copies of bare noise, which are too faint for keypoints.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Candidate, Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS
from lbp_torch.detectors.copy_move.history import History

_REACH_FRAMES = 160
_MAX_CANDIDATES = 2
_PEAKS = 12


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
        size = length + CHUNK_FRAMES
        kernels = torch.fft.fft(torch.stack([now.flip(1), now]).conj_physical(), size)
        sums = torch.fft.ifft(kernels * torch.fft.fft(past, size))
        # The last offsets would pair the chunk with itself or, backwards, with its own mirror.
        sums = sums[..., : length - thresholds.MIN_LAG_FRAMES].mT.unflatten(2, (height, -1))
        planes = torch.fft.irfft2(sums, (height, width))
        planes[..., 0, 0] = 0  # copies in place have a search of their own
        return [
            self._place(offset, signatures, start) for offset in self._peaks(planes, start, first)
        ]

    def _peaks(self, planes: Tensor, start: int, first: int) -> list[Offset]:
        """Pick from ``(2, lags, H, W)`` correlations: forwards and backwards, at half size."""
        flat = planes.flatten(2)
        heights, places = flat.max(2)
        z = heights / (torch.linalg.vector_norm(flat, dim=2) / flat.shape[2] ** 0.5 + 1e-3)

        ranked = []
        for index in z.flatten().topk(_PEAKS).indices.tolist():
            backwards, step = divmod(index, z.shape[1])
            dy, dx = divmod(int(places[backwards, step]), planes.shape[3])
            # Steady motion makes a ridge through neighbouring lags; a copy makes one peak.
            near = planes[backwards, max(0, step - 2) : step + 3].clone()
            near[min(step, 2)] = 0
            ridge = near.roll((2 - dy, 2 - dx), (1, 2))[:, :5, :5].max()
            height_here = heights[backwards, step]
            if (
                z[backwards, step] > thresholds.MIN_PEAK_Z
                and ridge < thresholds.MAX_RIDGE_SHARE * height_here
            ):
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
        products = [
            (signatures * theirs.roll((-dy, -dx), (1, 2))).sum(0, dtype=torch.int8)
            for dx, dy in shifts
        ]
        blocks = ops.block_sum(torch.stack(products).float(), block_size=BLOCK_CELLS)
        fours = functional.avg_pool2d(blocks, 2, 1)
        which, row, column = map(int, torch.unravel_index(fours.argmax(), fours.shape))
        x, y = (column + 1) * BLOCK_CELLS, (row + 1) * BLOCK_CELLS
        dx, dy = (x + shifts[which][0]) % width - x, (y + shifts[which][1]) % height - y
        return Candidate(
            offset=Offset.from_estimate(offset.time, offset.backwards, dx, dy), x=x, y=y
        )
