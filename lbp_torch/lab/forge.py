"""Write forged clips, their masks and their untouched twins, in the layout that evaluate reads."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from lbp_torch.lab.camera import is_still
from lbp_torch.lab.dataset import DETAILS_NAME, VARIANT_MARK, scene_of
from lbp_torch.lab.regions import moving_region
from lbp_torch.lab.removal import keep_part, remove
from lbp_torch.lab.video import Encoding, Size, read_clip, write_clip
from lbp_torch.lab.workers import generator_for
from lbp_torch.media.frames import MediaError
from lbp_torch.results import MIN_VIDEO_FRAMES

_AREA = (0.03, 0.10)
_SPEED = (0.002, 0.01)
_LEAST_SIDE = 64


@dataclass(frozen=True, kw_only=True)
class Order:
    """What to make from each source."""

    out: Path
    fills: Sequence[str]
    encodings: Sequence[Encoding]
    edge: str = "mixed"
    span: str = "mixed"
    size: Size | None = None
    rate: int | None = None
    start: int = 0
    frames: int = 96
    seed: int = 0
    silhouettes: Sequence[Sequence[np.ndarray]] = ()


def forge_source(order: Order, source: Path) -> str | None:
    """Make every fill at every quality from one video. Returns the reason if it is unusable."""
    try:
        frames, rate = read_clip(source, start=order.start, limit=order.frames, size=order.size)
    except MediaError as error:
        return str(error)
    if len(frames) < MIN_VIDEO_FRAMES or min(frames.shape[1:3]) < _LEAST_SIDE:
        return (
            f"It needs {MIN_VIDEO_FRAMES} undamaged frames, at least {_LEAST_SIDE} pixels a side."
        )
    rate, scene = Fraction(order.rate or rate), scene_of(source)
    camera = "still" if is_still(frames) else "moving"
    for encoding in order.encodings:
        name = f"{scene}{VARIANT_MARK}{encoding.label}.mp4"
        write_clip(order.out / "authentic" / name, frames, encoding, rate)

    for fill in order.fills:
        rng = generator_for(order.seed, scene, fill)
        edge = str(rng.choice(["hard", "blended"])) if order.edge == "mixed" else order.edge
        span = str(rng.choice(["all", "part"])) if order.span == "mixed" else order.span
        masks = moving_region(
            frames.shape,
            rng,
            area=rng.uniform(*_AREA),
            speed=rng.uniform(*_SPEED),
            silhouettes=order.silhouettes,
        )
        masks = keep_part(masks, rng) if span == "part" else masks
        feather = round(min(frames.shape[1:3]) / 72) if edge == "blended" else 0
        forged = remove(frames, masks, fill, rng, feather=feather)
        for encoding in order.encodings:
            case = order.out / "removed" / f"{fill}_{scene}{VARIANT_MARK}{encoding.label}"
            write_clip(case / "forged.mp4", forged, encoding, rate)
            write_masks(case / "masks", masks)
            details = {"camera": camera, "quality": encoding.label, "edge": edge, "span": span}
            (case / DETAILS_NAME).write_text(json.dumps(details, indent=2) + "\n")
    return None


def write_masks(folder: Path, masks: np.ndarray) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("[0-9]" * 5 + ".png"):
        stale.unlink()
    for index, mask in enumerate(masks):
        Image.fromarray(mask).save(folder / f"{index:05}.png", compress_level=1)
