"""Regions of matched frames that differ by more than an encoder explains."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from lbp_torch.comparison.faint import Hold, faint_pastes
from lbp_torch.comparison.residuals import in_pieces
from lbp_torch.detectors.spill import SpilledRun

_MIN_LEVELS, _MIN_EXCESS, _MAX_USUAL_RISE = 5.0, 1.9, 0.7
_MAX_USUAL = 1.2  # no encoder's errors are so large all through a file
_MIN_BLOCK_FRAMES, _PLAIN_LEVELS = 6, 30.0
_NEAR_FRAMES, _CONTEXT_FRAMES = 3, 400
_FIXED_SHARE, _LAG_FRAMES = 0.8, 6
_REGION_SHARE, _MIN_RISE, _TRACE_SHARE = 0.3, 0.2, 0.25


@dataclass(frozen=True, kw_only=True)
class Alteration:
    start: int
    stop: int
    blocks: np.ndarray
    """``(rows, columns)`` bool."""
    plainest: int


def alterations(residuals: SpilledRun, held: list[Hold]) -> list[Alteration]:
    usual = in_pieces(residuals, range(residuals.frames), lambda records: records["usual"].copy())
    if not (matched := np.flatnonzero(~np.isnan(usual))).size:
        return []
    typical = min(float(np.median(usual[matched])), _MAX_USUAL)

    def flags(records: np.ndarray) -> np.ndarray:
        level = records["usual"].clip(typical, typical + _MAX_USUAL_RISE)[:, None, None]
        return np.asarray(
            (records["error"] > _MIN_LEVELS) & (records["excess"] > level + _MIN_EXCESS)
        )

    # A caption that the export added must not swallow the edits beside it.
    whole = range(residuals.frames)
    counts = in_pieces(residuals, whole, lambda records: flags(records).sum(0)[None]).sum(0)
    fixed = ndimage.maximum_filter(counts >= max(_FIXED_SHARE * len(matched), _MIN_BLOCK_FRAMES), 3)
    labels = ndimage.label(ndimage.maximum_filter(fixed, 5))[0] * fixed
    found = [
        Alteration(
            start=int(matched[0]),
            stop=int(matched[-1]) + 1,
            blocks=labels == label,
            plainest=int(matched[len(matched) // 2]),
        )
        for label in range(1, labels.max() + 1)
    ]
    near = ndimage.maximum_filter(fixed, 3)
    sizes = in_pieces(
        residuals, whole, lambda own: (own["error"] * (flags(own) & ~near)).sum((1, 2), "f4")
    )
    seeds = []
    for frames in _stretches(np.nan_to_num(sizes) > 0):
        counts = in_pieces(residuals, frames, lambda own: (flags(own) & ~near).sum(0)[None]).sum(0)
        plainest = frames.start + int(np.nanargmax(sizes[frames]))
        if counts.sum() >= _MIN_BLOCK_FRAMES or sizes[plainest] > _PLAIN_LEVELS:
            seeds.append(_alteration(frames, counts > 0, plainest))
    # A freeze has exact ends, which the encoder's errors after it must not blur.
    others, known = list[Alteration](), list[range]()
    for frames, _ in held:
        reach = range(frames.start - _LAG_FRAMES, frames.stop + _LAG_FRAMES)
        early = range(reach.start, frames.stop)
        if within := [own for own in seeds if own.start in early and own.stop - 1 in reach]:
            frames = range(min(frames.start, within[0].start), frames.stop)
            blocks = np.any([own.blocks for own in within], 0)
            own = _alteration(frames, blocks, min(within[-1].plainest, frames[-1]))
            blocks |= _region(residuals, own, _context(residuals, own), ~near)
            others, known = [*others, own], [*known, reach]
    for seed in [*seeds, *(_alteration(*own) for own in faint_pastes(residuals, ~near))]:
        if not any(seed.start in own and seed.stop - 1 in own for own in known):
            others.append(grown := _grown(residuals, seed, ~near))
            known.append(range(grown.start, grown.stop))
    return sorted([*found, *_merged(others)], key=lambda own: own.start)


def _alteration(frames: range, blocks: np.ndarray, plainest: int) -> Alteration:
    return Alteration(start=frames.start, stop=frames.stop, blocks=blocks, plainest=plainest)


def _stretches(flagged: np.ndarray) -> Iterator[range]:
    frames = np.flatnonzero(flagged)
    for own in np.split(frames, np.flatnonzero(np.diff(frames) > _NEAR_FRAMES) + 1):
        if len(own):
            yield range(own[0], own[-1] + 1)


def _merged(parts: list[Alteration]) -> list[Alteration]:
    """Join those that meet in time."""
    kept: list[Alteration] = []
    for own in sorted(parts, key=lambda own: own.start):
        if kept and own.start <= (last := kept[-1]).stop:
            kept[-1] = replace(last, stop=max(last.stop, own.stop), blocks=last.blocks | own.blocks)
        else:
            kept.append(own)
    return kept


def _grown(residuals: SpilledRun, seed: Alteration, free: np.ndarray) -> Alteration:
    """A paste is plain only while something moves behind it, but its noise is wrong throughout."""
    own = seed
    for _ in range(3):
        context = _context(residuals, own)
        own = _with_ends(residuals, own, seed, context)
        own = replace(own, blocks=_region(residuals, own, context, free) | seed.blocks)
    return own


def _context(residuals: SpilledRun, own: Alteration) -> range:
    start, stop = own.start - _CONTEXT_FRAMES, own.stop + _CONTEXT_FRAMES
    return range(max(start, 0), min(stop, residuals.frames))


def _with_ends(
    residuals: SpilledRun, own: Alteration, seed: Alteration, context: range
) -> Alteration:
    """Take in the frames on each side for as long as the region's excess stays raised."""
    usual = in_pieces(residuals, context, lambda records: records["usual"].copy())
    series = in_pieces(residuals, context, lambda r: r["excess"][:, own.blocks].mean(1, np.float32))
    start, stop = seed.start - context.start, seed.stop - context.start
    # What the rest of the picture shares is the encoder's doing, unless all of it was changed.
    all_risen = np.nanmedian(usual[start:stop]) > np.nanquantile(usual, 0.3) + _MIN_RISE
    if own.blocks.mean() < 0.4 and not all_risen:
        series -= usual
    outside = np.r_[series[: own.start - context.start], series[own.stop - context.start :]]
    if len(outside := outside[~np.isnan(outside)]) < 2 * _NEAR_FRAMES:
        return own
    low, middle, high = np.quantile(outside, [0.1, 0.4, 0.75])
    spread = 3.5 * min(middle - low, high - middle)  # about three standard deviations
    rise = float(np.nanmedian(series[start:stop]) - middle)
    # An encoder spends less on the frames just before other footage.
    least = max(min(0.4 * rise, spread), 0.12, 0.08 * rise * all_risen)

    def gains(outwards: np.ndarray) -> np.ndarray:
        # After a sharp drop, what is left is the encoder's trace of the edit.
        traces = _TRACE_SHARE * np.maximum.accumulate(np.nan_to_num(-np.diff(outwards)))
        own = np.nan_to_num(outwards[1:] - middle - traces.clip(min=least), nan=-99)
        return np.asarray(np.r_[0, own.clip(max=0.3).cumsum()])

    sums = gains(series[start::-1]), gains(series[stop - 1 :])
    # Where the very next frame is as it should be, it takes more to go on.
    before, after = (
        int(own.argmax()) * bool(own.max() > _MIN_RISE * (1 if own[:2].max() > 0 else 4))
        for own in sums
    )
    return replace(own, start=seed.start - before, stop=seed.stop + after)


def _region(residuals: SpilledRun, own: Alteration, context: range, free: np.ndarray) -> np.ndarray:
    """The blocks, joined to those that it has, that are plainly worse within it than outside."""

    def totals(frames: range) -> np.ndarray:
        def summed(records: np.ndarray) -> np.ndarray:
            kept = records["excess"][~np.isnan(records["usual"])]
            return np.stack([kept.sum(0, np.float32), np.full(free.shape, len(kept))])[None]

        return np.asarray(in_pieces(residuals, frames, summed).sum(0))

    inside = totals(range(own.start, own.stop))
    outside = totals(context) - inside
    if not outside[1].any():
        return own.blocks
    rise = inside[0] / inside[1] - outside[0] / outside[1]
    rise -= min(float(np.quantile(rise, 0.3)), _MIN_RISE)
    least = max(_REGION_SHARE * float(np.median(rise[own.blocks])), _MIN_RISE + 1 / inside[1].max())
    raised = ndimage.binary_opening((rise > least) & free, np.ones((2, 2)))
    return np.asarray(ndimage.binary_propagation(own.blocks & raised, mask=raised))
