"""Training recordings: real footage as other cameras might give it, edited and as twins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lbp_torch.core.boxes import touches
from lbp_torch.lab.cameras import another_camera, export_encoding, foreign_footage
from lbp_torch.lab.choices import COVER_STYLES
from lbp_torch.lab.cover_ups.covers import INPAINTERS, edited
from lbp_torch.lab.cover_ups.edits import Edit, Truth, plan, with_clock
from lbp_torch.lab.cover_ups.placing import Placement
from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.footage import FileFootage, Footage, pack
from lbp_torch.lab.variants import written_once
from lbp_torch.lab.video import write_pictures
from lbp_torch.lab.workers import generator_for

_COVER_SHARES = {
    **{"still": 0.29, "moment": 0.14, "delogo": 0.1, "blur": 0.1, "mosaic": 0.09, "box": 0.1},
    **{"foreign": 0.06, "person": 0.03, "clock": 0.02, "exemplar": 0.01, "diffusion": 0.02},
    **{"flow": 0.02, "learned": 0.02},
}
_STYLE_SHARES = (0.32, 0.12, 0.32, 0.24)
_EDITS_PER_RECORDING, _FRAMES_APART = 4, 30
_HELD_FRAMES, _WRITTEN_FRAMES = 480, 320
_MAX_EXEMPLAR_FRAMES = 20  # it takes a fifth of a second a frame


@dataclass(frozen=True, kw_only=True)
class Recording:
    file: str
    scene: str
    seconds: float
    edits: list[Truth]
    conditions: list[str]
    """What was simulated. Without any, it is the source's own picture, encoded again."""


def as_given(clip: Clip) -> Recording:
    """The source itself, which has all that its own recorder does."""
    footage, path = FileFootage(clip.path), str(clip.path.absolute())
    seconds = footage.count / float(footage.rate)
    return Recording(file=path, scene=clip.scene, seconds=seconds, edits=[], conditions=[])


def write_variant(
    work: Path, seed: int, job: tuple[Clip, Clip, int, int]
) -> tuple[Path, list[Recording]]:
    """From a source, a foreign clip and a number, write a twin and so many forgeries, once."""
    clip, foreign, number, forgeries = job
    index = work / f"{clip.name}.{seed}.{number}.json"

    def write() -> Iterator[Recording]:
        rng = generator_for(seed, clip.name, "recording", number)
        other, scratch = foreign_footage(foreign.path), index.with_suffix(".mkv")
        footage, conditions = another_camera(
            FileFootage(clip.path), other, scratch, rng, frames=_HELD_FRAMES
        )
        frames = min(footage.count, _WRITTEN_FRAMES)
        start = int(rng.integers(footage.count - frames + 1))
        encoding = export_encoding(rng)
        for copy in range(forgeries + 1):
            edits = _edits(footage, range(start, start + frames), rng) if copy else []
            pictures = footage.frames(start, start + frames)
            if any(edit.cover == "clock" for edit in edits):
                pictures = with_clock(pictures, footage, start)
            patches = [(edit.placement, edit.patcher(footage, other)) for edit in edits]
            path = index.with_suffix(f".{copy}.mkv")
            write_pictures(
                path, map(pack, edited(pictures, patches, start)), encoding, footage.rate
            )
            yield Recording(
                file=path.name,
                scene=clip.scene,
                seconds=frames / float(footage.rate),
                edits=[edit.truth(footage, start) for edit in edits],
                conditions=conditions,
            )

    return written_once(index, Recording, write)


def _edits(footage: Footage, within: range, rng: np.random.Generator) -> Sequence[Edit]:
    edits: list[Edit] = []
    for _ in range(2 * _EDITS_PER_RECORDING):
        cover = str(rng.choice(list(_COVER_SHARES), p=list(_COVER_SHARES.values())))
        style = "hard" if cover == "clock" else str(rng.choice(COVER_STYLES, p=_STYLE_SHARES))
        frames = int(np.exp(rng.uniform(np.log(20), np.log(max(0.45 * len(within), 21)))))
        frames, stretch = (
            min(frames, _MAX_EXEMPLAR_FRAMES) if cover == "exemplar" else frames,
            within,
        )
        if (extent := rng.random()) < 0.12 and style != "following" and cover not in INPAINTERS:
            # It runs from the file's start, or to its end.
            frames = int(rng.uniform(0.2, 0.6) * len(within))
            stretch = within[:frames] if extent < 0.06 else within[-frames:]
        elif extent > 0.95 and cover == "still" and style in ("hard", "feathered"):
            frames = len(within)
        edit = plan(footage, cover, style, frames, stretch, rng)
        if not any(_crowd(edit.placement, known.placement) for known in edits):
            edits.append(edit)
        if len(edits) == _EDITS_PER_RECORDING:
            break
    return edits


def _crowd(first: Placement, second: Placement) -> bool:
    apart = max(first.start, second.start) - min(first.stop, second.stop)
    return apart < _FRAMES_APART and touches(first.box, second.box)
