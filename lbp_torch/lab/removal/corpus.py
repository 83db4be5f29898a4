"""Training clips: real footage under varied conditions, with and without removals.

Forged and untouched clips come from the same sources through the same random steps, so that
nothing but the removal tells them apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from lbp_torch.detectors.examined import reduction_for
from lbp_torch.detectors.removal.windows import WINDOW_FRAMES
from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.regions import moving_region
from lbp_torch.lab.removal import conditions
from lbp_torch.lab.removal.remove import keep_part, remove
from lbp_torch.lab.video import Encoding, Size, read_clip, resize, write_clip
from lbp_torch.lab.workers import generator_for
from lbp_torch.media.pyav_reader import PyAVReader

_SOURCE_FRAMES = 240
_SIZES = ((352, 288), (352, 288), (320, 240), (400, 256))
_FILL_SHARES = {
    "frozen": 0.22,
    "nearest": 0.2,
    "exemplar": 0.15,
    "diffusion": 0.07,
    "flow": 0.15,
    "learned": 0.21,
}
_UNTOUCHED_EVERY = 4
_PASSERS_BY = (0.35, 0.42, 0.23)  # the chances of none, one and two


@dataclass(frozen=True, kw_only=True)
class Variant:
    """An encoded clip on disk, and ``(T, H, W)`` masks of what was removed from it."""

    path: Path
    masks: np.ndarray


def variants(
    clip: Clip,
    numbers: Sequence[int],
    folder: Path,
    *,
    seed: int,
    quiet_pastes: bool = False,
    silhouettes: Sequence[Sequence[np.ndarray]] = (),
) -> Iterator[Variant]:
    """Write the numbered variants of one source into ``folder``."""
    geometry = next(PyAVReader(clip.path).frames()).geometry
    shrink = reduction_for(geometry.width, geometry.height)
    source, _ = read_clip(clip.path, limit=_SOURCE_FRAMES, shrink=shrink)
    truth = clip.masks(range(len(source)), (source.shape[2], source.shape[1]))
    for number in numbers:
        rng = generator_for(seed, clip.name, number)
        frames, masks = _excerpt(source, truth, rng)
        if quiet_pastes:
            frames, masks = _with_quiet_pastes(frames, rng, silhouettes)
            frames, masks = _as_published(frames, masks, rng)
            encoding = Encoding(crf=int(rng.integers(8, 22)), options={"preset": "fast"})
            if rng.random() < 0.5:
                encoding = Encoding(kilobits=int(rng.integers(1000, 5000)))
        elif clip.tool is None:
            frames = _as_another_camera(frames, rng, silhouettes)
            if number % _UNTOUCHED_EVERY:
                frames, masks = _with_removals(frames, rng, silhouettes)
            frames, masks = _as_published(frames, masks, rng)
            encoding = conditions.random_encoding(rng)
        else:
            # These have been through an encoder since they were forged; a second must be gentle.
            encoding = Encoding(crf=int(rng.integers(12, 22)))
        path = folder / f"{clip.name}.{number}.mkv"
        write_clip(path, frames, encoding, Fraction(30))
        yield Variant(path=path, masks=masks)


def _excerpt(
    source: np.ndarray, truth: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Take a window's worth of frames, at a scale between the whole picture and its own pixels."""
    step = 2 if len(source) >= 2 * WINDOW_FRAMES and rng.random() < 0.15 else 1
    start = rng.integers(max(len(source) - step * WINDOW_FRAMES, 0) + 1)
    times = np.arange(start, len(source), step)[:WINDOW_FRAMES][:: rng.choice([1, 1, -1])]

    height, width = source.shape[1:3]
    size = _SIZES[rng.integers(len(_SIZES))]
    closeness = rng.choice([0, 1, rng.random()], p=[0.4, 0.3, 0.3])
    if closeness == 1:
        size = (min(size[0], width), min(size[1], height))
    across, down = (
        min(whole, round(whole ** (1 - closeness) * part**closeness))
        for whole, part in zip((width, height), size, strict=True)
    )
    # Look where the source's own removal is, if it has one.
    y, x = np.nonzero(truth[times[len(times) // 2]])
    centre = (x.mean(), y.mean()) if len(x) else rng.random(2) * (width, height)
    left, top = (
        int(np.clip(middle + rng.uniform(-0.3, 0.3) * part - part / 2, 0, whole - part))
        for middle, part, whole in zip(centre, (across, down), (width, height), strict=True)
    )
    area = np.s_[top : top + down, left : left + across]
    frames = np.array([resize(source[t][area], size) for t in times])
    return frames, _resize_masks(truth[:, area[0], area[1]][times], size)


def _as_another_camera(
    frames: np.ndarray, rng: np.random.Generator, silhouettes: Sequence[Sequence[np.ndarray]]
) -> np.ndarray:
    tripod = rng.random() < 0.06
    if tripod:
        frames = frames[:1].repeat(len(frames), 0)
    for _ in range(rng.choice(3, p=_PASSERS_BY)):
        area, speed = (
            np.exp(rng.uniform(np.log(0.008), np.log(0.12))),
            np.exp(rng.uniform(np.log(0.0005), np.log(0.025))),
        )
        masks = moving_region(frames.shape, rng, area=area, speed=speed, silhouettes=silhouettes)
        frames = conditions.add_passer_by(frames, masks, rng)
    for condition, chance in (
        (conditions.move_camera, 0.3 if tripod else 0.15),
        (conditions.change_exposure, 0.2),
        (conditions.add_noise, 1 if tripod else 0.4),
        (conditions.interlace, 0.04),
    ):
        if rng.random() < chance:
            frames = condition(frames, rng)
    return frames


def _with_removals(
    frames: np.ndarray, rng: np.random.Generator, silhouettes: Sequence[Sequence[np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    fills = rng.choice(list(_FILL_SHARES), rng.choice([1, 2, 2]), p=list(_FILL_SHARES.values()))
    removed = np.zeros(frames.shape[:3], bool)
    for fill in fills:
        masks = moving_region(
            frames.shape,
            rng,
            area=np.exp(rng.uniform(np.log(0.015), np.log(0.14))),
            speed=rng.choice(
                [0, rng.uniform(0.001, 0.012), rng.uniform(0, 0.025)], p=[0.2, 0.65, 0.15]
            ),
            silhouettes=silhouettes,
        )
        masks = keep_part(masks, rng) if rng.random() < 0.35 else masks
        feather = int(rng.integers(2, 8)) if rng.random() < 0.5 else 0
        frames, removed = remove(frames, masks, fill, rng, feather=feather), removed | masks
    return frames, removed


def _with_quiet_pastes(
    frames: np.ndarray, rng: np.random.Generator, silhouettes: Sequence[Sequence[np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    """Freeze patches that hardly move: no seam sweeps by, so lost noise is the only trace."""
    if tripod := rng.random() < 0.25:
        frames = frames[:1].repeat(len(frames), 0)
    if tripod or rng.random() < 0.55:
        frames = conditions.add_noise(frames, rng)
    removed = np.zeros(frames.shape[:3], bool)
    for _ in range(rng.choice(3, p=[0.15, 0.35, 0.5])):
        area, speed = rng.uniform(0.02, 0.1), rng.choice([0, rng.uniform(0, 0.003)], p=[0.7, 0.3])
        masks = moving_region(frames.shape, rng, area=area, speed=speed, silhouettes=silhouettes)
        masks = keep_part(masks, rng) if rng.random() < 0.3 else masks
        frames = remove(frames, masks, "frozen", rng, feather=int(rng.choice([0, 0, 4])))
        removed |= masks
    if rng.random() < 0.35:
        reach, (height, width) = int(rng.integers(1, 4)), frames.shape[1:3]
        corners = rng.integers(0, 2 * reach + 1, (len(frames), 2))
        views = [
            np.s_[t, y : y + height - 8, x : x + width - 8] for t, (x, y) in enumerate(corners)
        ]
        frames, removed = (np.array([whole[view] for view in views]) for whole in (frames, removed))
    return frames, removed


def _as_published(
    frames: np.ndarray, masks: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    for cover, chance in ((conditions.add_bars, 0.1), (conditions.add_overlays, 0.25)):
        if rng.random() < chance:
            covered = cover(frames, rng)
            frames, masks = covered, masks & (covered == frames).all(-1)
    if rng.random() < 0.15:
        scale = rng.uniform(0.5, 1.3)
        size = (round(frames.shape[2] * scale / 2) * 2, round(frames.shape[1] * scale / 2) * 2)
        frames, masks = np.array([resize(f, size) for f in frames]), _resize_masks(masks, size)
    if rng.random() < 0.07:
        order = conditions.repeat_frames(len(frames), rng)
        frames, masks = frames[order], masks[order]
    return frames, masks


def _resize_masks(masks: np.ndarray, size: Size) -> np.ndarray:
    return np.array([cv2.resize(mask.astype(np.uint8), size) > 0 for mask in masks])
