"""Edits that copy within a video or break its timeline."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np

from lbp_torch.lab.regions import moving_region
from lbp_torch.lab.video import grey, to_bytes

_SHORTEST_RUN, _LONGEST_RUN = 20, 60
MIN_FRAMES = 2 * _SHORTEST_RUN + 6
_AREA = (0.04, 0.15)
_MAX_BRIGHTNESS_LEVELS = 4


@dataclass(frozen=True, kw_only=True)
class Edited:
    frames: np.ndarray
    truth: dict[str, Any]
    masks: np.ndarray | None = None


def copy_region(
    frames: np.ndarray, rng: np.random.Generator, *, moved: bool = False, backwards: bool = False
) -> Edited:
    """Paste a region from an earlier or a later run of frames, a little brighter or darker."""
    count, height, width = frames.shape[:3]
    length, (source, start) = _two_runs(count, rng)
    if rng.random() < 0.25:
        source, start = start, source
    mask = moving_region((1, height, width), rng, area=rng.uniform(*_AREA), speed=0)[0]
    y, x = np.nonzero(mask)
    dx = dy = 0
    while moved and max(abs(dx) / width, abs(dy) / height) < 0.1:
        dx = int(rng.integers(-x.min(), width - x.max()))
        dy = int(rng.integers(-y.min(), height - y.max()))
    feather = rng.choice([0, min(height, width) / 72])
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)[y, x]
    weight = np.minimum(depth / (feather + 0.9), 1)[:, None]
    lift = rng.uniform(-1, 1) * _MAX_BRIGHTNESS_LEVELS * rng.integers(2)

    taken = frames[source : source + length, y + dy, x + dx]
    forged, masks = frames.copy(), np.zeros((count, height, width), bool)
    for t, patch in enumerate(taken[::-1] if backwards else taken, start):
        forged[t, y, x] = to_bytes(weight * (patch + lift) + (1 - weight) * frames[t, y, x])
        masks[t] = mask
    # A median, so that one key frame does not make a frozen region look live.
    change = np.median(np.abs(np.diff(grey(taken).astype(int), axis=0)).mean(1))
    truth = _truth("clone", start, length, source) | {
        "backwards": backwards,
        "source_shift": [dx, dy],
        "source_change": round(float(change), 3),
    }
    return Edited(frames=forged, truth=truth, masks=masks)


def repeat_run(frames: np.ndarray, rng: np.random.Generator) -> Edited:
    """Cover a run of whole frames with an earlier one."""
    length, (source, start) = _two_runs(len(frames), rng)
    order = np.arange(len(frames))
    order[start : start + length] += source - start
    return Edited(frames=frames[order], truth=_truth("timeline", start, length, source))


def loop_run(frames: np.ndarray, rng: np.random.Generator) -> Edited:
    """Play a run of whole frames again at once, up to three times over."""
    period = int(rng.integers(_SHORTEST_RUN, min(_LONGEST_RUN, len(frames) // 2) + 1))
    length = min(period * int(rng.integers(1, 4)), len(frames) - period)
    source = int(rng.integers(len(frames) - period - length + 1))
    order = np.arange(len(frames))
    order[source + period :][:length] = source + np.arange(length) % period
    return Edited(frames=frames[order], truth=_truth("timeline", source + period, length, source))


def freeze(frames: np.ndarray, rng: np.random.Generator) -> Edited:
    length = int(rng.integers(_SHORTEST_RUN, min(_LONGEST_RUN, len(frames) // 2) + 1))
    start = int(rng.integers(10, len(frames) - length - 9))
    order = np.arange(len(frames))
    order[start : start + length] = start - 1
    return Edited(frames=frames[order], truth=_truth("freeze", start, length))


def cut_out(frames: np.ndarray, rng: np.random.Generator) -> Edited:
    """Delete a run of frames from within a shot."""
    length = int(rng.integers(10, min(_LONGEST_RUN, len(frames) // 2) + 1))
    start = int(rng.integers(10, len(frames) - length - 9))
    kept = np.delete(frames, np.s_[start : start + length], 0)
    return Edited(frames=kept, truth=_truth("jump", start, 1))


def _two_runs(count: int, rng: np.random.Generator) -> tuple[int, list[int]]:
    """Return a length, and the starts of two runs that do not overlap."""
    length = int(rng.integers(_SHORTEST_RUN, min(_LONGEST_RUN, count // 2 - 2) + 1))
    first, second = sorted(rng.choice(count - 2 * length + 1, 2, replace=False).tolist())
    return length, [first, second + length]


def _truth(kind: str, start: int, length: int, source: int | None = None) -> dict[str, Any]:
    frames = {"kind": kind, "start_frame": start, "end_frame": start + length - 1}
    return frames if source is None else frames | {"source_start_frame": source}


EDITS: dict[str, Callable[[np.ndarray, np.random.Generator], Edited]] = {
    "copy": copy_region,
    "copy-moved": partial(copy_region, moved=True),
    "copy-backwards": partial(copy_region, backwards=True),
    "repeat": repeat_run,
    "loop": loop_run,
    "freeze": freeze,
    "jump": cut_out,
}
