"""Moved copies from the last few seconds, by correlating whole pictures at every shift at once.

This finds copies of bare noise, which are too faint for keypoints.
"""

from itertools import count, product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors import offload
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Candidate, Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS, TILE_CELLS
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.ops.blocks import box_sum
from lbp_torch.ops.signs import tile_agreement

_REACH_FRAMES, _SPAN_FRAMES = 160, 2 * CHUNK_FRAMES
_MAX_CANDIDATES = 2
_PEAKS = 12
_PIECE, _PLANES = 128, 16  # frequencies and lags at a time, which stay in the cache


class CrossCorrelator:
    def __init__(self, history: History) -> None:
        self._history, self._spectra = history, list[Tensor]()
        self._stop, self._is_waiting = 0, False
        self._half_size = [
            _quick_length(BLOCK_CELLS * n) // 2 for n in (history.rows, history.columns)
        ]

    def add(self, start: int) -> list[tuple[int, Candidate]]:
        """Take in the history's latest chunk. Every other gives candidates, each by its chunk."""
        self._stop, self._is_waiting = start + CHUNK_FRAMES, not self._is_waiting
        signatures = self._signatures(torch.arange(start, self._stop))
        lower = lower_spectra(signatures.float(), *self._half_size)
        self._spectra = [*self._spectra, lower][-(_REACH_FRAMES + _SPAN_FRAMES) // CHUNK_FRAMES :]
        return [] if self._is_waiting else self._correlate()

    def finish(self) -> list[tuple[int, Candidate]]:
        """A last chunk that has no partner takes the one before it."""
        return self._correlate() if self._is_waiting else []

    def _correlate(self) -> list[tuple[int, Candidate]]:
        past, start = torch.cat(self._spectra, 1), self._stop - _SPAN_FRAMES
        if past.shape[1] < _SPAN_FRAMES:
            return []
        first, (peaks,) = (
            self._stop - past.shape[1],
            offload.run(best_peaks, past, *self._half_size),
        )
        offsets = (
            Offset(
                time=start + first + step if backwards else self._stop - 1 - first - step,
                backwards=bool(backwards),
                dx=2 * dx,
                dy=2 * dy,
            )
            for score, backwards, step, dy, dx in peaks.tolist()
            if score > 0
        )
        return [self._place(offset, start) for offset in offsets]

    def _signatures(self, frames: Tensor) -> Tensor:
        """Padded to sides with small factors, on which a transform is twice as quick."""
        signatures = self._history.signatures(frames)
        below, beside = (_quick_length(side) - side for side in signatures.shape[1:])
        return functional.pad(signatures, (0, beside, 0, below)) if below or beside else signatures

    def _place(self, offset: Offset, start: int) -> tuple[int, Candidate]:
        """Find the exact shift, and where it holds. Until now, shifts wrap round the picture."""
        frames = torch.arange(start, start + _SPAN_FRAMES)
        own, theirs = self._signatures(frames), self._signatures(offset.sources(frames))
        (height, width), shifts = own.shape[1:], list(product((-1, 0, 1), repeat=2))
        theirs = theirs.roll((-offset.dy, -offset.dx), (1, 2))
        theirs = functional.pad(theirs[None], (1, 1, 1, 1), mode="circular")[0]
        moved = (theirs[:, 1 + y :, 1 + x :][:, :height, :width] for y, x in shifts)
        tiles = np.stack([tile_agreement(own, other)[0].numpy() for other in moved])
        chunks = tiles.reshape(len(shifts), -1, CHUNK_FRAMES, *tiles.shape[2:]).sum(2, np.int16)
        blocks = ops.block_sum(torch.from_numpy(chunks), block_size=BLOCK_CELLS // TILE_CELLS)
        fours = box_sum(blocks[..., : self._history.rows, : self._history.columns], 2).numpy()
        which, row, column = map(int, np.unravel_index(fours.sum(1).argmax(), fours[:, 0].shape))
        x, y = (column + 1) * BLOCK_CELLS, (row + 1) * BLOCK_CELLS
        dx = (x + offset.dx + shifts[which][1]) % width - x
        dy = (y + offset.dy + shifts[which][0]) % height - y
        exact = Offset.from_estimate(offset.time, offset.backwards, dx, dy)
        # A match is followed onwards only, so it begins with the first chunk that has much of it.
        first, second = fours[which, :, row, column].tolist()
        chunk = start + CHUNK_FRAMES * (2 * first < second)
        return chunk, Candidate(offset=exact, x=x, y=y)


def lower_spectra(pictures: Tensor, height: int, width: int) -> Tensor:
    """Keep the frequencies of a half-sized picture, which survive a move by part of a cell."""
    whole = torch.fft.rfft2(pictures)[..., : width // 2 + 1]
    return torch.cat([whole[:, : height // 2], whole[:, -height // 2 :]], 1).flatten(1).T


def best_peaks(past: Tensor, height: int, width: int) -> tuple[Tensor]:
    """A step. Take ``(frequencies, frames)`` spectra, of which the last span is sought.

    Return rows of a score, which is 0 for no peak, the direction, the lag's index, dy and dx.
    """
    planes = _correlations(past, height, width)
    flat, lags = planes.flatten(0, 1).flatten(1), planes.shape[1]
    heights = flat.amax(1)
    z = heights / (torch.linalg.vector_norm(flat, dim=1) / flat.shape[1] ** 0.5 + 1e-3)
    chosen = _highest(z, _PEAKS)
    z, heights, places = z[chosen], heights[chosen], flat[chosen].argmax(1)
    backwards, step, dy, dx = chosen // lags, chosen % lags, places // width, places % width

    # Steady motion makes a ridge through neighbouring lags; a copy makes one peak.
    near = torch.arange(-2, 3, device=past.device)
    steps = step[:, None] + near
    around = planes[
        backwards[:, None, None, None],
        steps.clamp(0, lags - 1)[:, :, None, None],
        ((dy[:, None] + near) % height)[:, None, :, None],
        ((dx[:, None] + near) % width)[:, None, None],
    ]
    counted = (near != 0) & (steps >= 0) & (steps < lags)
    ridge = (around.amax((2, 3)) * counted).amax(1) / heights.clamp(min=1e-6)
    is_peak = (z > thresholds.MIN_PEAK_Z) & (ridge < thresholds.MAX_RIDGE_SHARE)
    scores = z * (1 - ridge) * is_peak
    rows = torch.stack([(100 * scores).round().long(), backwards, step, dy, dx], 1)
    return (rows[_highest(scores, _MAX_CANDIDATES)],)


def _correlations(past: Tensor, height: int, width: int) -> Tensor:
    """Return ``(2, lags, H, W)``: forwards and backwards, at half size."""
    now, length = past[:, -_SPAN_FRAMES:], past.shape[1]
    # Sliding the span along the past, forwards and backwards, is a product of spectra too.
    size, kernels = length + _SPAN_FRAMES, torch.stack([now.flip(1), now]).conj_physical()
    # The last offsets would pair the span with itself or, backwards, with its own mirror.
    sums = now.new_empty(2, length - thresholds.MIN_LAG_FRAMES, len(now))
    piece, count = (_PIECE, _PLANES) if past.is_cpu else (len(past), 2 * length)
    pieces = kernels.split(piece, 1), past.split(piece), sums.split(piece, 2)
    for mine, theirs, out in zip(*pieces, strict=True):
        slid = torch.fft.ifft(torch.fft.fft(mine, size).mul_(torch.fft.fft(theirs, size)))
        out.copy_(slid[..., : out.shape[1]].mT)
    lags = sums.view(-1, height, width // 2 + 1)
    # A cropped spectrum is not that of a real picture, and cuFFT's answer to such is undefined.
    rims = lags[..., :: width // 2]
    rims.add_(rims.flip(1).roll(1, 1).conj_physical()).mul_(0.5)
    planes = torch.cat([torch.fft.irfft2(own, (height, width)) for own in lags.split(count)])
    planes[..., 0, 0].zero_()  # copies in place have a search of their own
    return planes.view(2, -1, height, width)


def _highest(scores: Tensor, count: int) -> Tensor:
    """Rounded, so that ties fall the same way on every device."""
    return (100 * scores).round().sort(descending=True, stable=True).indices[:count]


def _quick_length(side: int) -> int:
    """The next in whole blocks that has no prime factor over 7."""
    return next(n for n in count(side, BLOCK_CELLS) if 210**12 % n == 0)
