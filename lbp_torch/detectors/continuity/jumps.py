"""What the thumbnails round a frame say: do things jump there, and is it they or the light?"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.comparing import after_motion, correlation
from lbp_torch.detectors.continuity.chapters import Chapter
from lbp_torch.detectors.continuity.signals import NEAR_FRAMES
from lbp_torch.detectors.examined import GREY_LEVELS
from lbp_torch.detectors.forest import Cues

LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32])
_REACH = LAGS[-1] + 1
_NOISE_LEVELS, _PLAIN_LEVELS = 2, 8
_SEARCH_CELLS = 3
_SAME_EDGES, _SAME_SHAPES = 0.4, 0.7
# Ways to weigh a difference: by its size, by its area, and by its broad shapes.
_VIEWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "lag": lambda steps: np.abs(steps) - _NOISE_LEVELS,
    "wide_lag": lambda steps: np.abs(steps).clip(max=16) - _PLAIN_LEVELS,
    "coarse_lag": lambda steps: np.abs(ndimage.uniform_filter(steps, 7, axes=(1, 2))) - 0.7,
}


def jump_cues(chapter: Chapter, frame: int) -> Cues:
    thumbnails, changes = chapter.read(frame - _REACH, frame + _REACH)
    pictures = thumbnails.astype(np.float32)
    near = pictures[_REACH - NEAR_FRAMES - 1 : _REACH + NEAR_FRAMES + 1]
    blocks = GREY_LEVELS[changes[_REACH - NEAR_FRAMES : _REACH + NEAR_FRAMES + 1]]
    cues = (
        _light(pictures[_REACH - 1], pictures[_REACH]) | _lags(pictures) | _unexplained(thumbnails)
    )
    for name, steps in (
        ("cells", np.abs(np.diff(near, axis=0))),
        ("structure", 100 * np.abs(np.diff(structure(near), axis=0))),
        ("blocks", 2 * blocks),
    ):
        cues |= {f"{name}_{cue}": value for cue, value in _movers(steps).items()}
    cues |= _things(pictures)
    if chapter.clock_block:
        row, column = chapter.clock_block
        digits = blocks[:, max(row - 1, 0) : row + 2, max(column - 8, 0) : column + 2]
        usual = np.delete(digits, NEAR_FRAMES, 0).max(0)
        cues["clock_digits"] = (digits[NEAR_FRAMES] > 2 * usual + 2.5).sum()
    return cues


def is_other_view(edges: float, shapes: float) -> bool:
    """Take the correlations of two pictures' edges, and of their levels."""
    return edges < _SAME_EDGES and shapes < _SAME_SHAPES


def structure(pictures: np.ndarray) -> np.ndarray:
    """Each cell against those round it, which a change of light leaves alone."""
    logs = np.log(pictures + np.float32(24))
    return np.asarray(logs - ndimage.uniform_filter(logs, 5, axes=(-2, -1)))


def _movers(steps: np.ndarray) -> Cues:
    """At a cut everything that moves jumps. When a screen switches, the rest carries on."""
    own = steps[NEAR_FRAMES]
    before, after = steps[:NEAR_FRAMES].max(0), steps[NEAR_FRAMES + 1 :].max(0)
    usual = np.maximum(before, after)
    nearby = ndimage.maximum_filter(usual, 3)
    jumps, movers = own > 1.5 * nearby + _PLAIN_LEVELS / 2, usual > _PLAIN_LEVELS / 2
    ratio = np.log((own + 1) / (usual + 1))
    cues = {
        "jumping": np.log(jumps.mean() + 1e-4),
        "jump": np.log((own - 1.5 * nearby).max().clip(min=0) + 1),
        "parts": np.log1p(ndimage.label(ndimage.maximum_filter(jumps, 3))[1]),
        "moving": np.log(movers.mean() + 1e-4),
        "calm_ratio": ratio[~movers].mean() if not movers.all() else np.nan,
    }
    if jumps.any():
        cues["from_rest"] = (nearby[jumps] < _NOISE_LEVELS + 1).mean()
        cues["one_sided"] = np.abs(np.log((before + 1) / (after + 1)))[jumps].mean()
    if movers.any():
        away = movers & ~ndimage.maximum_filter(jumps, 7)
        cues["movers_ratio"] = np.log(own[movers].sum() / usual[movers].sum() + 0.05)
        cues["movers_jumping"] = (ratio[movers] > 0.3).mean()
        cues["others_ratio"] = ratio[away].mean() if away.any() else np.nan
    return cues


def _things(pictures: np.ndarray) -> Cues:
    """What jumps at a cut moves at other times, has no straight sides, and is not just relit."""
    before, after = pictures[_REACH - 1 : _REACH + 1]
    if not (jumps := np.abs(after - before - np.median(after - before)) > _PLAIN_LEVELS).any():
        return {}
    cues = {}
    lives = [(np.ptp(side, axis=0)[jumps] > _PLAIN_LEVELS).mean() for side in np.split(pictures, 2)]
    cues["alive_less"], cues["alive_more"] = sorted(lives)
    labels = ndimage.label(jumps)[0]
    sizes = np.bincount(labels.ravel())[1:]
    largest = jumps[ndimage.find_objects(labels)[sizes.argmax()]]
    cues["largest_share"], cues["largest_fill"] = sizes.max() / sizes.sum(), largest.mean()
    cues["largest_width"] = largest.shape[1] / jumps.shape[1]
    gains = np.log((after + 8) / (before + 8))
    cues["gain_roughness"] = np.abs(gains - ndimage.median_filter(gains, 3))[jumps].mean() / np.abs(
        gains[jumps]
    ).mean().clip(1e-3)
    cues["same_shapes"] = correlation(*structure(np.stack([before, after]))[:, jumps])
    return cues


def _light(before: np.ndarray, after: np.ndarray) -> Cues:
    step, quantiles = after - before, (np.sort(side.ravel())[50::100] for side in (before, after))
    edges = (np.abs(structure(side)) for side in (before, after))
    return {
        "light_step": np.log(abs(np.median(step)) + 0.5),
        "one_way": abs(step.sum()) / (np.abs(step).sum() + 1),
        "tones": np.log(np.abs(np.subtract(*quantiles)).mean() + 0.1),
        "likeness": correlation(before, after),
        "edge_likeness": correlation(*edges),
        "contrast": np.log(min(before.std(), after.std()) + 1),
    }


def _lags(pictures: np.ndarray) -> Cues:
    """Over how many frames the scene otherwise changes as much, and whether it comes back."""
    last, first = pictures[_REACH - 1], pictures[_REACH]
    cues = {}
    for name, view in _VIEWS.items():
        apart = partial(_apart, view)
        own = apart((first - last)[None])[0]
        sides = apart(pictures[_REACH - 1 - LAGS] - last), apart(pictures[_REACH + LAGS] - first)
        curve = np.maximum.accumulate(np.logaddexp(*sides) - np.log(2)) + 1e-4 * LAGS
        cues[name] = np.interp(own, curve, np.log(LAGS))
        cues |= {f"{name}_over_{LAGS[i]}": own - curve[i] for i in (3, 5, 7, 9)}
        cues[f"{name}_growth"] = curve[-1] - curve[5]
        if name == "lag":
            across = (
                apart(pictures[_REACH - 1 - LAGS] - first),
                apart(pictures[_REACH + LAGS] - last),
            )
            cues["returns"] = min(side.min() for side in across) - own
    return cues


def _apart(view: Callable[[np.ndarray], np.ndarray], steps: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(view(steps).clip(min=0).mean((1, 2)) + 0.002))


def _unexplained(thumbnails: np.ndarray) -> Cues:
    """The jump once motion is allowed for: after a knock or a lost frame, all is still there."""
    apart, vectors = after_motion(thumbnails[_REACH - 4 : _REACH + 4], 4, _SEARCH_CELLS)
    left = (apart - _NOISE_LEVELS).clip(min=0)
    residuals = np.log(left.mean((1, 2)) + 0.002)
    speeds = np.log(np.abs(vectors).mean((1, 2, 3)) + 0.01)
    return {
        "unexplained": residuals[3],
        "unexplained_over": residuals[3] - np.delete(residuals, 3).max(),
        "speed_over": speeds[3] - np.delete(speeds, 3).max(),
        "camera_shift": np.abs(np.median(vectors[3], (0, 1))).sum(),
    }
