"""Write forged clips, their masks and their untouched twins, in the layout that evaluate reads."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import MIN_VIDEO_FRAMES
from lbp_torch.lab.camera import is_still
from lbp_torch.lab.copies.edits import EDITS, LEAST_FRAMES, Edited
from lbp_torch.lab.copies.lookalikes import write_lookalike
from lbp_torch.lab.dataset import DETAILS_NAME, VARIANT_MARK, scene_of
from lbp_torch.lab.regions import moving_region
from lbp_torch.lab.removal.remove import keep_part, remove
from lbp_torch.lab.video import Encoding, Size, read_clip, write_clip
from lbp_torch.lab.workers import generator_for

_AREA = (0.03, 0.10)
_SPEED = (0.002, 0.01)
_LEAST_SIDE = 64


@dataclass(frozen=True, kw_only=True)
class Order:
    """What to make from each source."""

    out: Path
    fills: Sequence[str]
    encodings: Sequence[Encoding]
    edits: Sequence[str] = ()
    lookalikes: Sequence[str] = ()
    camera: str | None = None
    edge: str = "mixed"
    span: str = "mixed"
    size: Size | None = None
    rate: int | None = None
    start: int = 0
    frames: int = 96
    seed: int = 0
    silhouettes: Sequence[Sequence[np.ndarray]] = ()


def forge_source(order: Order, source: Path) -> int | str:
    """Make all that is ordered from one video. Returns the count, or why it is unusable."""
    try:
        frames, rate = read_clip(source, start=order.start, limit=order.frames, size=order.size)
    except MediaError as error:
        return str(error)
    least = LEAST_FRAMES if order.edits or order.lookalikes else MIN_VIDEO_FRAMES
    if len(frames) < least or min(frames.shape[1:3]) < _LEAST_SIDE:
        return f"It needs {least} undamaged frames, at least {_LEAST_SIDE} pixels a side."
    rate, scene = Fraction(order.rate or rate), scene_of(source)
    camera = "still" if is_still(frames) else "moving"
    if order.camera not in (None, camera):
        return 0
    untouched = order.out / "authentic"
    for encoding in order.encodings:
        name = f"{scene}{VARIANT_MARK}{encoding.label}"
        write_clip(untouched / f"{name}.mp4", frames, encoding, rate)
        for lookalike in order.lookalikes:
            path = untouched / f"{name}{VARIANT_MARK}{lookalike}.mp4"
            rng = generator_for(order.seed, scene, lookalike)
            write_lookalike(lookalike, path, frames, encoding, rate, rng)

    def write(folder: str, tool: str, made: Edited) -> None:
        for encoding in order.encodings:
            case = order.out / folder / f"{tool}_{scene}{VARIANT_MARK}{encoding.label}"
            write_clip(case / "forged.mp4", made.frames, encoding, rate)
            if made.masks is not None:
                write_masks(case / "masks", made.masks)
            details = {"camera": camera, "quality": encoding.label, **made.truth}
            (case / DETAILS_NAME).write_text(json.dumps(details, indent=2) + "\n")

    for edit in order.edits:
        made = EDITS[edit](frames, generator_for(order.seed, scene, edit))
        write("retimed" if made.masks is None else "cloned", edit, made)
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
        write(
            "removed", fill, Edited(frames=forged, masks=masks, truth={"edge": edge, "span": span})
        )
    return (len(order.fills) + len(order.edits)) * len(order.encodings)


def write_masks(folder: Path, masks: np.ndarray) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("[0-9]" * 5 + ".png"):
        stale.unlink()
    for index, mask in enumerate(masks):
        Image.fromarray(mask).save(folder / f"{index:05}.png", compress_level=1)
