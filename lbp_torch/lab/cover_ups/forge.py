"""Write whole recordings with one cover-up each, and their untouched twins."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.core.errors import MediaError
from lbp_torch.lab.cover_ups.covers import edited
from lbp_torch.lab.cover_ups.edits import plan, with_clock
from lbp_torch.lab.cover_ups.footage import FileFootage, Footage, HeldFootage, pack
from lbp_torch.lab.dataset import DETAILS_NAME, VARIANT_MARK, scene_of
from lbp_torch.lab.video import Encoding, Size, write_pictures
from lbp_torch.lab.workers import generator_for, run_jobs

_MIN_FRAMES, _MIN_SIDE = 40, 96
_SECONDS = (2, 8)
_FOREIGN_SIZE, _FOREIGN_FRAMES = (480, 360), 240
_MAX_SHARE, _CLEAR_FRAMES = 0.4, 10  # of the recording, and at each of its ends, by default


@dataclass(frozen=True, kw_only=True)
class CoverOrder:
    covers: Sequence[str]
    styles: Sequence[str]
    encodings: Sequence[Encoding]
    seconds: float | None = None
    size: Size | None = None
    start: int = 0
    frames: int | None = None
    seed: int = 0

    @property
    def kinds(self) -> list[tuple[str, str]]:
        pairs = product(self.covers, self.styles)
        return list(dict.fromkeys((c, "hard" if c == "clock" else style) for c, style in pairs))


def forge_recordings(
    order: CoverOrder, sources: Sequence[Path], out: Path, *, workers: int
) -> Iterator[int | str]:
    """Yield, for each source, how many forgeries it gave or why it is unusable."""
    folder = OutputFolder(out)
    folder.check(name for source in sources for name in _planned(order, scene_of(source)))
    with folder, folder.scratch() as scratch:
        # Foreign footage comes from the next source.
        jobs = [
            (source, sources[(number + 1) % len(sources)], scratch / str(number))
            for number, source in enumerate(sources)
        ]
        for job, outcome in zip(jobs, run_jobs(partial(_forge, order), jobs, workers), strict=True):
            if isinstance(outcome, int):
                folder.publish(job[2], footage=True)
            yield outcome


def _planned(order: CoverOrder, scene: str) -> Iterator[str]:
    for encoding, (cover, style) in product(order.encodings, order.kinds):
        yield _twin(scene, encoding, cover)
        yield from (
            f"{_case(scene, encoding, cover, style)}/{n}" for n in ("forged.mp4", DETAILS_NAME)
        )


def _twin(scene: str, encoding: Encoding, cover: str) -> str:
    name = VARIANT_MARK.join([scene, encoding.label] + ["clock"] * (cover == "clock"))
    return f"recordings/{name}.mp4"


def _case(scene: str, encoding: Encoding, cover: str, style: str) -> str:
    return f"covered/{cover}-{style}_{scene}{VARIANT_MARK}{encoding.label}"


def _forge(order: CoverOrder, job: tuple[Path, Path, Path]) -> int | str:
    try:
        footage = FileFootage(job[0], start=order.start, limit=order.frames, size=order.size)
        if footage.count < _MIN_FRAMES or min(footage.size) < _MIN_SIDE:
            return f"It needs {_MIN_FRAMES} frames, at least {_MIN_SIDE} pixels a side."
        try:
            frames = FileFootage(job[1], size=_FOREIGN_SIZE).frames(0, _FOREIGN_FRAMES)
            other: Footage = HeldFootage(list(frames), footage.rate)
        except MediaError:
            other = footage  # that source gets its own message
        other = other if other.count else footage
        _write(order, footage, other, scene_of(job[0]), job[2])
    except MediaError as error:
        return str(error)
    return len(order.kinds) * len(order.encodings)


def _write(order: CoverOrder, footage: FileFootage, other: Footage, scene: str, out: Path) -> None:
    def pictures(cover: str) -> Iterator[np.ndarray]:
        frames = footage.frames(0, footage.count)
        return with_clock(frames, footage, 0) if cover == "clock" else frames

    for cover, style in order.kinds:
        rng, within = generator_for(order.seed, scene, cover, style), range(footage.count)
        frames = max(
            1, round(min((order.seconds or rng.uniform(*_SECONDS)) * footage.rate, len(within)))
        )
        if order.seconds is None:
            frames, within = (
                min(frames, int(_MAX_SHARE * len(within))),
                within[_CLEAR_FRAMES:-_CLEAR_FRAMES],
            )
        edit = plan(footage, cover, style, frames, within, rng)
        for encoding in order.encodings:
            if not (twin := out / _twin(scene, encoding, cover)).exists():
                write_pictures(twin, map(pack, pictures(cover)), encoding, footage.rate)
            case = out / _case(scene, encoding, cover, style)
            forged = edited(pictures(cover), [(edit.placement, edit.patcher(footage, other))])
            write_pictures(case / "forged.mp4", map(pack, forged), encoding, footage.rate)
            details = {"quality": encoding.label, **asdict(edit.truth(footage))}
            (case / DETAILS_NAME).write_text(json.dumps(details, indent=2) + "\n")
