"""What a candidate's pixels say: its ends, its seam, and what fills it."""

import numpy as np

from lbp_torch.detectors.comparing import after_motion, correlation, quantile
from lbp_torch.detectors.forest import Cues
from lbp_torch.detectors.removal.cover_ups.block_cues import by_strength, mean
from lbp_torch.detectors.removal.cover_ups.closeup import Closeup, End, detail, smoothed
from lbp_torch.detectors.removal.cover_ups.seams import clipped_motion, seam_strengths, sides
from lbp_torch.detectors.removal.cover_ups.tubes import Rect

_PLAIN_CHANGE_LEVELS = 14
_SEAM_REACH = 12  # pixels from a side
_SEARCH_PIXELS = 12
_RANKS = ("best", "second", "third", "worst")


def pixel_cues(closeup: Closeup) -> Cues:
    cues = by_strength([_end(closeup, end) for end in closeup.ends], "pixel_step") | _fill(closeup)
    if len(closeup.tube.path) == 1:
        cues |= _seam(closeup)
    if len(closeup.ends) == 2:
        cues |= _pair(closeup)
    return {name: float(value) for name, value in cues.items()}


def _ring(rect: Rect, shape: tuple[int, ...]) -> np.ndarray:
    ring = np.zeros(shape, bool)
    rect.grown(24).of(ring)[:] = True
    rect.grown(6).of(ring)[:] = False
    return ring


def _ranked(name: str, values: list[float]) -> Cues:
    ordered = sorted(values, reverse=True)
    return {f"{name}_{rank}": value for rank, value in zip(_RANKS, ordered, strict=False)}


def _end(closeup: Closeup, end: End) -> Cues:
    rect, step = closeup.rect_at(end.frame), end.step
    ring, own = _ring(rect, step.shape), rect.of(step)
    outer, inner = (closeup.pictures[end.frame - i] for i in (1, 0)[:: end.inwards])
    outer_detail, inner_detail = rect.of(detail(outer)), rect.of(detail(inner))
    outer, inner = rect.of(outer), rect.of(inner)
    change, usual = rect.of(end.change), rect.of(end.usual_change)
    plain = (change > _PLAIN_CHANGE_LEVELS) & (change > 2 * usual)
    gain = np.log((inner + 8) / (outer + 8), dtype=np.float32)
    outer_fine, inner_fine = outer - smoothed(outer, 5), inner - smoothed(inner, 5)
    counts = np.bincount(inner.ravel() >> 3, minlength=32) / inner.size
    # Along a straight cut, nearly every pixel within steps and its neighbour without does not.
    edges = [
        (strip[:, edge + 1 : edge + 4].mean(1), strip[:, edge - 4 : edge - 1].mean(1))
        for strip, edge in sides(step, rect)
    ]
    return {
        "pixel_step": mean(own) - mean(step[ring].clip(min=0)) if ring.any() else mean(own),
        "pixel_step_share": mean(own > 0.4),
        "pixel_step_share_ring": mean(step[ring] > 0.4),
        "pixel_step_centre": mean(rect.core.of(step)) - mean(own),
        "pixel_change": np.log(mean(change) + 0.3),
        "pixel_change_low": np.log(quantile(change.ravel(), 0.2) + 0.3),
        **_ranked("cut", [mean(within - without) for within, without in edges]),
        **_ranked("cut_length", [mean(within - without > 0.4) for within, without in edges]),
        "vanishes": np.log1p(plain.sum()),
        "vanishes_share": mean(plain),
        "vanishes_from_rest": np.log1p((plain & (usual < 4)).sum()),
        "vanishes_detail": np.log(
            (inner_detail[plain].sum() + 50) / (outer_detail[plain].sum() + 50)
        ),
        "keeps_detail": np.log((mean(inner_detail) + 0.5) / (mean(outer_detail) + 0.5)),
        "keeps_fine": correlation(outer_fine, inner_fine),
        "keeps_coarse": correlation(outer, inner),
        "gain": abs(mean(gain)),
        "gain_roughness": mean(np.abs(gain - smoothed(gain, 7))) / (mean(np.abs(gain)) + 0.002),
        "colour_step": np.log((mean(rect.of(end.colour_change)) + 0.3) / (mean(change) + 0.3)),
        "colour_over_ring": np.log(
            (mean(rect.of(end.colour_change)) + 0.3) / (mean(end.colour_change[ring]) + 0.3)
        ),
        **_unexplained(closeup, end, rect),
        "one_tone": counts.max(),
        "ink": mean((inner[plain] > 215) | (inner[plain] < 28)),
    }


def _unexplained(closeup: Closeup, end: End, rect: Rect) -> Cues:
    """The step once each block's motion is allowed for: a thing that jumps is still there."""
    whole = Rect(0, end.change.shape[0], 0, end.change.shape[1])
    area = rect.grown(_SEARCH_PIXELS).within(whole)
    residuals = []
    for frame in (end.frame, *end.beside[:: max(len(end.beside) // 2, 1)][:2]):
        pair = area.of(closeup.stack([frame - 1, frame])).astype(np.uint8)
        # What vanishes has no match ahead, and what appears has none behind.
        apart, _ = after_motion(np.stack([*pair, pair[0]]), 8, _SEARCH_PIXELS)
        residuals.append(apart.reshape(2, -1, 8, apart.shape[2] // 8, 8).mean((2, 4)).max(0))
    own, usual = residuals[0], np.max([0 * residuals[0], *residuals[1:]], 0)
    ratio = np.log((own + 1) / (usual + 1))
    return {
        "unexplained": mean(ratio),
        "unexplained_blocks": np.log1p(np.count_nonzero((ratio > 0.7) & (own > 6))),
        "unexplained_mass": np.log1p((own - 1.5 * usual - 2).clip(min=0).sum()),
        "unexplained_share": np.log((mean(own) + 0.3) / (mean(area.of(end.change)) + 0.3)),
    }


def _pair(closeup: Closeup) -> Cues:
    onset, offset = closeup.ends
    rect = closeup.tube.bounds
    before, first, last, after = (
        rect.of(closeup.pictures[end.frame - earlier]) for end in closeup.ends for earlier in (1, 0)
    )
    steps = mean(np.abs(first - before)) + mean(np.abs(after - last))
    return {
        "pixel_steps_alike": correlation(smoothed(onset.step, 5), smoothed(offset.step, 5)),
        "pixel_undone": correlation(first - before, last - after),
        "pixel_same_after": np.log((mean(np.abs(after - before)) + 0.3) / (steps / 2 + 0.3)),
        "pixel_same_within": np.log((mean(np.abs(last - first)) + 0.3) / (steps / 2 + 0.3)),
    }


def _line(maps: np.ndarray, rect: Rect, reach: int) -> list[np.ndarray]:
    """For each side, how far each line near it stands out from the lines beside it."""
    profiles = []
    for strip, edge in sides(maps, rect):
        near = strip[..., max(edge - reach - 4, 0) : edge + reach + 4]
        jumps = np.abs(np.diff(near)).clip(max=40).mean((0, 1)) + 0.1
        jumps = np.pad(jumps, 8, "reflect")
        beside = np.max([np.roll(jumps, shift) for shift in (-3, -2, 2, 3)], 0)
        # A codec's own blocks have edges every eight pixels.
        grid = np.minimum(np.roll(jumps, 8), np.roll(jumps, -8))
        profiles.append(np.log(jumps / np.maximum(beside, grid))[10:-10])
    return profiles


def _seam(closeup: Closeup) -> Cues:
    rect, cues = closeup.tube.path[0], dict[str, float]()
    lines = [strength for strength, _ in seam_strengths(closeup.clipped, rect)]
    cues |= _ranked("clipped", lines)
    for name, take, frames in (
        ("seam", closeup.stack, closeup.inside),
        ("motion_seam", closeup.changes, closeup.inside),
    ):
        inside = _line(take(frames), rect, _SEAM_REACH)
        cues |= _ranked(name, [profile.max() for profile in inside])
        if closeup.outside:
            outside = _line(take(closeup.outside), rect, _SEAM_REACH)
            new = [
                (own - other.clip(min=0)).max() for own, other in zip(inside, outside, strict=True)
            ]
            cues |= _ranked(f"new_{name}", new)
    if closeup.outside:
        before = seam_strengths(clipped_motion(closeup.changes(closeup.outside)), rect)
        cues |= _ranked(
            "new_clipped", [own - 2 * old for own, (old, _) in zip(lines, before, strict=True)]
        )
        # A screen's frame, a door or a window has its edge there all the time.
        borders = []
        for strip, edge in sides(closeup.stack(closeup.outside[::4]), rect):
            contrasts = np.abs(strip[..., 2:] - strip[..., :-2]).mean(0)
            borders.append(
                np.log(quantile(contrasts[:, max(edge - 7, 0) : edge + 5].max(1), 0.2) + 2)
            )
        cues |= _ranked("old_edge", borders)
    return cues


def _fill(closeup: Closeup) -> Cues:
    frames = closeup.inside[1::3] or closeup.inside
    pictures, changes = closeup.stack(frames), np.abs(closeup.changes(frames))
    references = closeup.stack((closeup.outside or frames)[::4])
    details, usual = detail(pictures), detail(references).mean(0)
    samples = []
    for frame, picture, fine, change in zip(frames, pictures, details, changes, strict=True):
        rect = closeup.rect_at(frame)
        core = rect.core
        ring, own, was = _ring(rect, picture.shape), core.of(picture), core.of(usual)
        across, down = np.abs(np.diff(own)), np.abs(np.diff(own, axis=0))
        coarse, coarse_was = (detail(p[::3, ::3]) for p in (own, core.of(references[0])))
        samples.append(
            {
                "fine_kept": np.log((mean(core.of(fine) * was) + 2) / (mean(was * was) + 2)),
                "fine_kept_ring": np.log(
                    (mean((fine * usual)[ring]) + 2) / (mean(usual[ring] ** 2) + 2)
                ),
                "coarse_kept": np.log((mean(coarse) + 0.5) / (mean(coarse_was) + 0.5)),
                "fine_over_coarse": np.log((mean(core.of(fine)) + 0.3) / (mean(coarse) + 0.3)),
                "sharpest": np.log(core.of(fine).max() + 2),
                "sharpest_kept": np.log((core.of(fine).max() + 2) / (was.max() + 2)),
                "sharpest_over_ring": np.log(
                    (core.of(fine).max() + 2) / (fine[ring].max(initial=0) + 2)
                ),
                "tiles": min(_peakiness(across.mean(0)), _peakiness(down.mean(1))),
                "tile_noise": np.log(
                    (mean(np.minimum(across[1:], down[:, 1:])) + 0.05)
                    / (mean(across) + mean(down) + 0.3)
                ),
                "likeness": max(
                    correlation(own[::2, ::2], core.of(r)[::2, ::2]) for r in references
                ),
                "held": mean(core.of(change) == 0),
                "held_over_ring": mean(core.of(change) == 0) - mean(change[ring] == 0),
                "life": np.log(mean(core.of(change)) + 0.05),
                "life_over_ring": np.log(
                    (mean(core.of(change)) + 0.05) / (mean(change[ring]) + 0.05)
                ),
                "level": mean(own),
                "level_ring": mean(picture[ring]),
            }
        )
    series = {name: np.array([sample[name] for sample in samples]) for name in samples[0]}
    level, level_ring = series.pop("level"), series.pop("level_ring")
    cues = {name: float(quantile(values, 0.5)) for name, values in series.items()}
    if not closeup.outside:
        cues = {
            name: value for name, value in cues.items() if "kept" not in name and name != "likeness"
        }
    rect = closeup.rect_at(frames[0])
    core = rect.core
    whole = np.ptp(closeup.stack(closeup.inside), axis=0)
    spread, ring = core.of(whole), _ring(rect, whole.shape)
    return cues | {
        "moves_over_ring": np.log((mean(spread > 16) + 0.01) / (mean(whole[ring] > 16) + 0.01)),
        "tiles_most": series["tiles"].max(),
        "sharpest_ever": series["sharpest"].max(),
        "spread": np.log(mean(spread) + 0.1),
        "spread_high": np.log(quantile(spread.ravel(), 0.99) + 1),
        "ignores_light": np.log((level_ring.std() + 0.05) / (level.std() + 0.05)),
    }


def _peakiness(profile: np.ndarray) -> float:
    """A mosaic's edges all lie on a few rows and columns."""
    return float(np.log((quantile(profile, 0.94) + 0.1) / (quantile(profile, 0.5) + 0.1)))
