"""Spatial and temporal local binary patterns.

Equation numbers are those of "Detection and Localization of Video Object Removal by
Spatio-Temporal LBP Coherence Analysis".
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from lbp_torch.ops._pieces import check_frames, pieces
from lbp_torch.ops.kernels import fusable

# Bit p is the neighbour at (dy, dx), clockwise from the top left.
_NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


def spatial_lbp(frames: Tensor) -> Tensor:
    """Code each pixel by which of its 3x3 neighbours are at least as bright (Eqs. 5-6).

    Bit 0 is the top-left neighbour and the bits run clockwise. Edge pixels are replicated.

    Args:
        frames: ``(T, H, W)`` uint8.

    Returns:
        ``(T, H, W)`` uint8 codes.

    Example:
        >>> ramp = torch.arange(9, dtype=torch.uint8).view(1, 3, 3)
        >>> bin(spatial_lbp(ramp)[0, 1, 1])
        '0b1111000'
    """
    check_frames(frames)
    return _spatial_lbp(frames)


def temporal_lbp(frames: Tensor, *, radius: int = 8) -> Tensor:
    """Code each pixel by whether it was at least as bright r frames ago as r frames on (Eq. 8).

    Args:
        frames: ``(T, H, W)`` uint8, aligned.
        radius: R, from 1 to 8. Bit ``r - 1`` compares frames ``t - r`` and ``t + r``.

    Returns:
        ``(max(T - 2R, 0), H, W)`` uint8 codes; the first belongs to frame R.

    Example:
        >>> fading = torch.tensor([9, 7, 5, 3, 1], dtype=torch.uint8).view(5, 1, 1)
        >>> temporal_lbp(fading, radius=2).item()
        3
    """
    check_frames(frames)
    if not 1 <= radius <= 8:
        raise ValueError(f"radius must be from 1 to 8, got {radius}")
    return _temporal_lbp(frames, radius)


@fusable
def _spatial_lbp(frames: Tensor) -> Tensor:
    _, height, width = frames.shape
    codes = frames.new_empty(frames.shape)
    pitch = width + 2
    layout = None
    for times, rows in pieces(frames):
        shape = (times.stop - times.start, rows.stop - rows.start + 2, pitch)
        if shape != layout:
            # In a flat, padded piece every neighbour is one contiguous run at a fixed offset.
            layout, size = shape, shape[0] * shape[1] * pitch
            length = -(-size // 4) * 4
            flat = frames.new_empty(length + 2 * pitch + 2)
            padded = flat[:size].view(shape)
            centre = flat[pitch + 1 :][:length]
            pairs = [(flat[(1 + dy) * pitch + 1 + dx :][:length], centre) for dy, dx in _NEIGHBOURS]
            packed, scratch = frames.new_empty(length), frames.new_empty(length)
            result = packed[:size].view(shape)[:, :-2, :-2]
        padded[:, 1:-1, 1:-1] = frames[times, rows]
        padded[:, 0, 1:-1] = frames[times, max(rows.start - 1, 0)]
        padded[:, -1, 1:-1] = frames[times, min(rows.stop, height - 1)]
        padded[:, :, 0] = padded[:, :, 1]
        padded[:, :, -1] = padded[:, :, -2]
        _pack_comparisons(pairs, packed, scratch)
        codes[times, rows] = result
    return codes


@fusable
def _temporal_lbp(frames: Tensor, radius: int) -> Tensor:
    count, height, width = frames.shape
    codes = frames.new_empty(max(count - 2 * radius, 0), height, width)
    # Band by band, so that consecutive frames find their shared neighbours in the cache.
    for times, rows in sorted(pieces(codes, planes=radius), key=lambda piece: piece[1].start):
        band, middle, end = frames[:, rows], times.start + radius, times.stop + radius
        pairs = [
            (band[middle - r : end - r], band[middle + r : end + r]) for r in range(1, radius + 1)
        ]
        piece = codes[times, rows]
        _pack_comparisons(pairs, piece, torch.empty_like(piece))
    return codes


def _pack_comparisons(pairs: Sequence[tuple[Tensor, Tensor]], out: Tensor, scratch: Tensor) -> None:
    """Set bit p of ``out`` where ``pairs[p][0] >= pairs[p][1]``."""
    # No byte carries into the next, and CPUs multiply words faster than bytes.
    word = torch.int32 if out.shape[-1] % 4 == 0 else torch.uint8
    out_words, scratch_words = out.view(word), scratch.view(word)
    torch.ge(*pairs[0], out=out)
    for bit in range(1, len(pairs)):
        torch.ge(*pairs[bit], out=scratch)
        out_words.add_(scratch_words, alpha=1 << bit)
