"""Seek a sample of the questioned frames in all of the reference."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.comparison.thumbnails import Thumbnails

_FRAMES_PER_PROBE, _MIN_PROBES, _MAX_PROBES = 24, 24, 1000
_PIECE_FRAMES = 256
_MIN_CORRELATION, _MIN_CONTRAST = 0.7, 3.0
_LEVEL_PROBES, _OVERLAID_LEVELS = 32, 6.0
# From video's range to the full one and back, as gain and offset; and no change.
_USUAL_LEVELS = ((1.0, 0.0), (255 / 219, -16 * 255 / 219), (219 / 255, 16.0))


@dataclass(frozen=True, kw_only=True)
class Probes:
    frames: np.ndarray
    matches: np.ndarray
    """Each one's likeliest frame in the reference."""
    are_related: bool
    levels: np.ndarray
    """By a grey level of the reference, that of the questioned copy."""
    is_regraded: bool
    shown: Tensor
    """The cells of a sketch that no caption or logo covers throughout."""


def sketches(luma: np.ndarray) -> Tensor:
    """Return ``(T, cells)`` floats, at the size at which frames are matched."""
    return ops.cell_means(torch.from_numpy(luma.copy()), cell_size=2).flatten(1).float()


def probe(questioned: Thumbnails, reference: Thumbnails) -> Probes:
    count = min(max(len(questioned) // _FRAMES_PER_PROBE, _MIN_PROBES), _MAX_PROBES)
    frames = np.unique(np.linspace(0, len(questioned) - 1, count).round().astype(int))
    sought = _shapes(questioned.at(frames)["luma"])
    best, matches = torch.full((len(frames),), -2.0), torch.zeros(len(frames), dtype=torch.int64)
    for start in range(0, len(reference), _PIECE_FRAMES):
        piece = _shapes(reference.records.read(start, start + _PIECE_FRAMES)["luma"])
        likeness, places = (sought @ piece.T).max(1)
        matches, best = (
            torch.where(likeness > best, start + places, matches),
            best.maximum(likeness),
        )
    plain = np.flatnonzero(best.numpy() > _MIN_CORRELATION)
    chosen = plain[:: len(plain) // _LEVEL_PROBES + 1]
    pairs = [
        [
            sketches(copy.at(own[[one]])["luma"])[0].numpy()
            for copy, own in zip((questioned, reference), (frames, matches.numpy()), strict=True)
        ]
        for one in chosen
    ]
    lines = [_line(*pair) for pair in pairs] or [np.array(_USUAL_LEVELS[0])]
    levels, is_regraded = _levels(np.median(lines, 0))
    errors = [np.abs(own - levels[theirs.astype(int)]) for own, theirs in pairs]
    overlaid = np.quantile(errors, 0.4, 0) > _OVERLAID_LEVELS if errors else np.zeros(1, bool)
    return Probes(
        frames=frames,
        matches=matches.numpy(),
        are_related=bool(pairs) or not sought.any(),
        levels=levels,
        is_regraded=is_regraded,
        shown=torch.from_numpy(~overlaid | (overlaid.mean() > 0.5)),
    )


def _shapes(luma: np.ndarray) -> Tensor:
    """Whatever the brightness and the contrast. A blank frame has none."""
    own = ops.cell_means(torch.from_numpy(luma.copy()), cell_size=4).flatten(1).float()
    own -= own.mean(1, keepdim=True)
    return functional.normalize(own * (own.std(1, keepdim=True) > _MIN_CONTRAST / 4))


def _line(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Fit a gain and an offset, without the cells that an edit has changed."""
    line = np.array([1.0, np.median(y - x)])
    for _ in range(4):
        errors = np.abs(y - line[0] * x - line[1])
        kept = errors <= 3 * np.median(errors) + 1
        if x[kept].std() > _MIN_CONTRAST:
            line = np.polyfit(x[kept], y[kept], 1)
    return line


def _levels(line: np.ndarray) -> tuple[np.ndarray, bool]:
    greys, middle = np.arange(256), slice(40, 216)
    fitted = line[0] * greys + line[1]
    usual = [gain * greys + offset for gain, offset in _USUAL_LEVELS]
    nearest = min(usual, key=lambda own: np.abs(own - fitted)[middle].max())
    apart = np.abs(nearest - fitted)[middle].max()
    return (nearest if apart < 1.5 else fitted).round().clip(0, 255).astype(np.uint8), apart > 4
