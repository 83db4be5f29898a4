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
_BAND_LEVELS, _MIN_BAND_SHARE, _REGRADED_LEVELS = 12, 0.002, 2.5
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
    # A short reference holds the matches of only so many.
    share = (reference.seconds[-1] + 0.01) / (questioned.seconds[-1] + 0.01)
    plain = np.sort(best.argsort(descending=True)[: max(round(share * len(frames)), 1)].numpy())
    plain = plain[best.numpy()[plain] > _MIN_CORRELATION]
    chosen = plain[:: len(plain) // _LEVEL_PROBES + 1]
    pairs = [
        [
            sketches(copy.at(own[[one]])["luma"])[0].numpy()
            for copy, own in zip((questioned, reference), (frames, matches.numpy()), strict=True)
        ]
        for one in chosen
    ]
    levels, is_regraded = _levels(pairs)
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


def _levels(pairs: list[list[np.ndarray]]) -> tuple[np.ndarray, bool]:
    """Take the median change in each band of greys, which an edit of a region does not move."""
    greys, points = np.arange(256), []
    own, theirs = np.concatenate(pairs, 1) if pairs else np.zeros((2, 0))
    for band in np.unique(bands := theirs // _BAND_LEVELS):
        if (within := bands == band).sum() >= max(_MIN_BAND_SHARE * len(own), 20):
            points.append((np.median(theirs[within]), np.median((own - theirs)[within])))
    if not points:
        return greys.astype(np.uint8), False
    places, changes = np.array(points).T
    apart = [np.abs((gain - 1) * places + offset - changes) for gain, offset in _USUAL_LEVELS]
    nearest = int(np.mean(apart, 1).argmin())
    gain, offset = _USUAL_LEVELS[nearest]
    # One band alone may be a caption's.
    is_regraded = bool(np.quantile(apart[nearest], 0.75) > _REGRADED_LEVELS)
    curve = greys + np.interp(greys, places, changes) if is_regraded else gain * greys + offset
    return curve.round().clip(0, 255).astype(np.uint8), is_regraded
