"""Write forged clips, their masks and their untouched twins, in the layout that evaluate reads."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import MIN_VIDEO_FRAMES
from lbp_torch.lab.camera_path import is_still
from lbp_torch.lab.copies.edits import EDITS, MIN_FRAMES, Edited
from lbp_torch.lab.copies.lookalikes import write_lookalike
from lbp_torch.lab.dataset import DETAILS_NAME, VARIANT_MARK, scene_of
from lbp_torch.lab.regions import moving_region
from lbp_torch.lab.removal.remove import keep_part, remove
from lbp_torch.lab.video import Encoding, Size, read_clip, write_clip
from lbp_torch.lab.workers import generator_for, run_jobs

_AREA = (0.03, 0.10)
_SPEED = (0.002, 0.01)
_MIN_SIDE = 64


@dataclass(frozen=True, kw_only=True)
class Order:
    """What to make from each source."""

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


def forge_videos(
    order: Order, sources: Sequence[Path], out: Path, *, workers: int
) -> Iterator[int | str]:
    """Yield, for each source, how many forgeries it gave or why it is unusable."""
    folder, planned = OutputFolder(out), [list(_planned(order, source, out)) for source in sources]
    folder.check(name for names in planned for name in names)
    with folder, folder.scratch() as scratch:
        jobs = [(source, scratch / str(number)) for number, source in enumerate(sources)]
        outcomes = run_jobs(partial(_forge_source, order), jobs, workers)
        for (_, staged), names, outcome in zip(jobs, planned, outcomes, strict=True):
            if staged.exists():
                surplus = [name for name in names if not (staged / name).exists()]
                folder.publish(staged, footage=True)
                folder.remove(surplus)  # the masks of a longer clip
            yield outcome


def _planned(order: Order, source: Path, out: Path) -> Iterator[str]:
    """Name what a source may write. Every mask that is already there would be read with it."""
    scene = scene_of(source)
    for encoding in order.encodings:
        yield from (_untouched(scene, encoding, one) for one in (None, *order.lookalikes))
        cases = [_case("removed", fill, scene, encoding) for fill in order.fills]
        cases += [_case(f, e, scene, encoding) for e in order.edits for f in ("cloned", "retimed")]
        for case in cases:
            yield from (f"{case}/{name}" for name in ("forged.mp4", DETAILS_NAME))
            masks = (out / case / "masks").glob("[0-9]" * 5 + ".png")
            yield from (f"{case}/masks/{mask.name}" for mask in masks)


def _untouched(scene: str, encoding: Encoding, lookalike: str | None = None) -> str:
    return f"authentic/{VARIANT_MARK.join(filter(None, (scene, encoding.label, lookalike)))}.mp4"


def _case(folder: str, tool: str, scene: str, encoding: Encoding) -> str:
    return f"{folder}/{tool}_{scene}{VARIANT_MARK}{encoding.label}"


def _forge_source(order: Order, job: tuple[Path, Path]) -> int | str:
    source, out = job
    try:
        frames, rate = read_clip(source, start=order.start, limit=order.frames, size=order.size)
    except MediaError as error:
        return str(error)
    least = MIN_FRAMES if order.edits or order.lookalikes else MIN_VIDEO_FRAMES
    if len(frames) < least or min(frames.shape[1:3]) < _MIN_SIDE:
        return f"It needs {least} undamaged frames, at least {_MIN_SIDE} pixels a side."
    rate, scene = Fraction(order.rate or rate), scene_of(source)
    camera = "still" if is_still(frames) else "moving"
    if order.camera not in (None, camera):
        return 0
    for encoding in order.encodings:
        write_clip(out / _untouched(scene, encoding), frames, encoding, rate)
        for lookalike in order.lookalikes:
            path = out / _untouched(scene, encoding, lookalike)
            rng = generator_for(order.seed, scene, lookalike)
            write_lookalike(lookalike, path, frames, encoding, rate, rng)

    def write(folder: str, tool: str, made: Edited) -> None:
        for encoding in order.encodings:
            case = out / _case(folder, tool, scene, encoding)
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
    for index, mask in enumerate(masks):
        Image.fromarray(mask).save(folder / f"{index:05}.png", compress_level=1)
