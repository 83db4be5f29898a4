"""Straight lines that stay put while the scene moves through them."""

from collections.abc import Iterator

import numpy as np

from lbp_torch.detectors.removal.cover_ups.tubes import Rect

_MOVING_LEVELS = 8
_REACH_PIXELS = 30
_PLAIN_SEAM, _PLAIN_EVIDENCE = 4.0, 0.5


def sides(maps: np.ndarray, rect: Rect) -> Iterator[tuple[np.ndarray, int]]:
    """Yield, for each side within the picture, its strip turned so that outside is on the left."""
    for turned, (first, last), (start, stop) in (
        (maps, rect[:2], rect[2:]),
        (maps.swapaxes(-1, -2), rect[2:], rect[:2]),
    ):
        strip, length = turned[..., first:last, :], turned.shape[-1]
        for facing, edge in ((strip, start), (strip[..., ::-1], length - stop)):
            if 6 <= edge <= length - 6:
                yield facing, edge


def clipped_motion(changes: np.ndarray) -> np.ndarray:
    """Count the frames in which change stops dead between two pixels.

    Returns ``(2, H, W)``: for the line above each pixel, and for the line to its left.
    """
    sizes, counts = np.abs(changes), np.zeros((2, *changes.shape[1:]), np.float32)
    for turned, own in ((sizes, counts[0]), (sizes.swapaxes(1, 2), counts[1].T)):
        least = np.minimum(turned[:, 1:], turned[:, :-1])
        most = 3 * np.maximum(turned[:, 1:], turned[:, :-1]) + _MOVING_LEVELS
        own[2:-1] = ((least[:, 2:] > most[:, :-2]) | (least[:, :-2] > most[:, 2:])).sum(0, np.uint8)
    return counts


def seam_strengths(counts: np.ndarray, rect: Rect) -> list[tuple[float, int]]:
    """For the top, bottom, left and right: the plainest line near it, in standard deviations."""
    found = []
    for turned, along, edges in (
        (counts[0], rect[2:], rect[:2]),
        (counts[1].T, rect[:2], rect[2:]),
    ):
        # A root, so that a long line counts for more than one busy point.
        lines = np.pad(np.sqrt(turned[:, along[0] : along[1]]).sum(1), 8)
        beside = np.sort([np.roll(lines, shift) for shift in (-8, -4, -3, -2, 2, 3, 4, 8)], 0)[-2]
        strengths = ((lines - beside) / np.sqrt(2 * beside + 4))[8:-8]
        inwards = min(_REACH_PIXELS, (edges[1] - edges[0]) // 3)
        for edge, before, after in (
            (edges[0], _REACH_PIXELS, inwards),
            (edges[1], inwards, _REACH_PIXELS),
        ):
            first = max(edge - before, 0)
            near = strengths[first : edge + after + 1]
            found.append((float(near.max()), first + int(near.argmax())))
    return found


def on_seams(counts: np.ndarray, rect: Rect, evidence: np.ndarray) -> Rect:
    """Move each side to a plain seam near it, unless the evidence in between says otherwise."""
    level, moved = rect.of(evidence).mean(), []
    for index, ((strength, line), side) in enumerate(
        zip(seam_strengths(counts, rect), rect, strict=True)
    ):
        agrees = strength > _PLAIN_SEAM
        if agrees and abs(line - side) > 2 and level > _PLAIN_EVIDENCE:
            first, last = sorted((line, side))
            band = Rect(first, last, *rect[2:]) if index < 2 else Rect(*rect[:2], first, last)
            share, inwards = band.of(evidence).mean() / level, (line > side) == (index % 2 == 0)
            agrees = share < 0.5 if inwards else share > 0.25
        moved.append(line if agrees else side)
    return Rect(*moved)
