"""What people put over a region. Each cover turns a frame's own pixels there into its patch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from lbp_torch.core.results import Box
from lbp_torch.lab.cover_ups.placing import Placement
from lbp_torch.lab.footage import Footage, crop, first_picture, looped
from lbp_torch.lab.innocents import draw_clock
from lbp_torch.lab.removal.fills import FILLS
from lbp_torch.lab.video import resize, to_bytes

Patcher = Callable[[np.ndarray, Box], np.ndarray]
"""Called once for each of the edit's frames, in order, with the picture and the region."""

MAX_INPAINTED_FRAMES = 64
"""The inpainters hold their stretch in memory, and are slow."""
_STILLS_TRIED = 5
_INPAINTING_MARGIN = 32


@dataclass(frozen=True, kw_only=True)
class Materials:
    footage: Footage
    other: Footage
    """From another camera."""
    placement: Placement
    rng: np.random.Generator


def edited(
    frames: Iterable[np.ndarray], edits: Sequence[tuple[Placement, Patcher]], start: int = 0
) -> Iterator[np.ndarray]:
    for number, frame in enumerate(frames, start):
        for placement, patcher in edits:
            if placement.start <= number < placement.stop:
                box, frame = placement.box_at(number), frame.copy()
                opacity, under = placement.opacity_at(number), crop(frame, box)
                under[:] = cv2.blendLinear(patcher(frame, box), under, opacity, 1 - opacity)
        yield frame


def _still(given: Materials) -> Patcher:
    """The frame before, any frame, or the emptiest of a few."""
    placement, rng = given.placement, given.rng
    numbers = rng.integers(given.footage.count, size=_STILLS_TRIED).tolist()
    stills = [first_picture(given.footage, number) for number in numbers]
    if (choice := rng.random()) < 0.1:
        still = first_picture(given.footage, max(placement.start - 1, 0))
    elif choice < 0.4:
        still = stills[0]
    else:
        regions = np.array([crop(still, placement.box)[::2, ::2, 0] for still in stills])
        still = stills[int(np.abs(regions - np.median(regions, 0)).mean((1, 2)).argmin())]
    return lambda _, box: crop(still, box)


def _moment(given: Materials) -> Patcher:
    placement, frames = given.placement, given.footage.count
    length = placement.stop - placement.start
    starts = np.arange(max(frames - length, 0) + 1)
    apart = starts[np.abs(starts - placement.start) >= min(length, frames // 4)]
    source = looped(given.footage, int(given.rng.choice(apart)) if len(apart) else frames // 2)
    return lambda _, box: crop(next(source), box)


def _delogo(_: Materials) -> Patcher:
    """Each pixel is a mean of the four border pixels in line with it, weighted by nearness."""

    def patch(frame: np.ndarray, box: Box) -> np.ndarray:
        region = cv2.blur(crop(frame, box), (3, 3)).astype(np.float32)
        y, x = (np.linspace(1e-3, 1 - 1e-3, n, dtype=np.float32) for n in region.shape[:2])
        y, x = y[:, None, None], x[None, :, None]
        across = (1 - x) * region[:, :1] + x * region[:, -1:]
        down = (1 - y) * region[:1] + y * region[-1:]
        sideways, upwards = (box[3] * y * (1 - y), box[2] * x * (1 - x))
        return to_bytes((sideways * across + upwards * down) / (sideways + upwards))

    return patch


def _blur(given: Materials) -> Patcher:
    sigma = float(np.exp(given.rng.uniform(np.log(2), np.log(12))))
    if given.rng.random() < 0.4:
        return lambda frame, box: cv2.blur(crop(frame, box), (round(3 * sigma),) * 2)
    return lambda frame, box: cv2.GaussianBlur(crop(frame, box), (0, 0), sigma)


def _mosaic(given: Materials) -> Patcher:
    tile = int(given.rng.integers(5, 21))
    sampling = int(given.rng.choice([cv2.INTER_AREA, cv2.INTER_AREA, cv2.INTER_NEAREST]))

    def patch(frame: np.ndarray, box: Box) -> np.ndarray:
        tiles = (max(2, box[2] // tile), max(2, box[3] // tile))
        small = cv2.resize(crop(frame, box), tiles, interpolation=sampling)
        return cv2.resize(small, box[2:], interpolation=cv2.INTER_NEAREST)

    return patch


def _box(given: Materials) -> Patcher:
    """Black, white, or the region's own mean colour."""
    mean = crop(first_picture(given.footage, given.placement.start), given.placement.box).mean(
        (0, 1)
    )
    colour = given.rng.choice([(16, 128, 128), (235, 128, 128), mean], p=[0.55, 0.15, 0.3])
    return lambda _, box: np.full((box[3], box[2], 3), colour, np.uint8)


def _foreign(given: Materials) -> Patcher:
    """Another camera's picture or a part of it, live or held."""
    rng, (width, height) = given.rng, given.other.size
    source = looped(given.other, int(rng.integers(given.other.count)))
    share = 1 if rng.random() < 0.3 else rng.uniform(0.2, 0.8)
    across, down = round(share * width), round(share * height)
    part = int(rng.integers(width - across + 1)), int(rng.integers(height - down + 1)), across, down
    held = next(source) if rng.random() < 0.25 else None
    return lambda _, box: resize(crop(next(source) if held is None else held, part), box[2:])


def _person(given: Materials) -> Patcher:
    """A cut-out figure, filled from another camera's picture."""
    skin, (height, width) = _foreign(given), given.placement.opacity.shape
    figure = np.zeros((100, 100), np.float32)
    cv2.ellipse(figure, (50, 12), (16, 12), 0, 0, 360, 1, -1)
    cv2.ellipse(figure, (50, 45), (48, 26), 0, 0, 360, 1, -1)
    for foot in (25, 75):
        cv2.line(figure, (50, 55), (foot, 95), 1, 26)
    cover = cv2.resize(figure, (width, height))
    return lambda frame, box: cv2.blendLinear(skin(frame, box), crop(frame, box), cover, 1 - cover)


def _clock(given: Materials) -> Patcher:
    """Other digits, over a background from which the true ones were wiped."""
    wipe, frames = _delogo(given), count(given.placement.start)
    offset = int(given.rng.integers(86_400))

    def patch(frame: np.ndarray, box: Box) -> np.ndarray:
        wiped = wipe(frame, box)
        draw_clock(wiped, offset + int(next(frames) / given.footage.rate))
        return wiped

    return patch


def _inpainted(fill: str) -> Callable[[Materials], Patcher]:
    def make(given: Materials) -> Patcher:
        placement, margin = given.placement, _INPAINTING_MARGIN
        x, y, width, height = placement.box
        left, top = max(x - margin, 0), max(y - margin, 0)
        area = left, top, x + width + margin - left, y + height + margin - top
        frames = given.footage.frames(placement.start, placement.stop)
        clip = np.array([crop(frame, area) for frame in frames])
        boxes = (placement.box_at(placement.start + t) for t in range(len(clip)))
        within = [(box[0] - left, box[1] - top, box[2], box[3]) for box in boxes]
        masks = np.zeros(clip.shape[:3], bool)
        for mask, box in zip(masks, within, strict=True):
            crop(mask, box)[:] = placement.opacity > 0
        patches = map(crop, FILLS[fill](clip, masks, given.rng), within)
        return lambda *_: next(patches)

    return make


INPAINTERS = ("exemplar", "diffusion", "flow", "learned")
COVERS: dict[str, Callable[[Materials], Patcher]] = {
    "still": _still,
    "moment": _moment,
    "delogo": _delogo,
    "blur": _blur,
    "mosaic": _mosaic,
    "box": _box,
    "foreign": _foreign,
    "person": _person,
    "clock": _clock,
    **{fill: _inpainted(fill) for fill in INPAINTERS},
}
FILL_OF = {
    "still": "still",
    **dict.fromkeys(("delogo", "blur", "box", "diffusion"), "smooth"),
    "mosaic": "mosaic",
    **dict.fromkeys(("moment", "foreign", "person"), "foreign"),
    **dict.fromkeys(("exemplar", "flow", "learned"), "synthesised"),
}
"""The ``fill`` that a finding should name."""
