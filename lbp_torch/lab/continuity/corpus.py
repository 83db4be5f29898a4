"""Training recordings: real footage with its time edited, as twins, and with innocent habits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType

from lbp_torch.lab.cameras import another_camera, export_encoding, foreign_footage
from lbp_torch.lab.continuity.edits import EVENT_OF, Edit, Truth, edited, has_action, plan, truths
from lbp_torch.lab.continuity.habits import HABITS
from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.footage import FileFootage, Footage, HeldFootage, pack
from lbp_torch.lab.innocents import INNOCENTS
from lbp_torch.lab.variants import written_once
from lbp_torch.lab.video import write_pictures
from lbp_torch.lab.workers import generator_for

_KIND_SHARES = {
    **{"cut": 0.42, "short-cut": 0.16, "other-camera": 0.02, "other-hour": 0.06, "freeze": 0.05},
    **{"double-speed": 0.21, "half-speed": 0.08},
}
# The other stutter is too rare to be told from an edit.
_INNOCENTS = {name: own for name, own in INNOCENTS.items() if name != "stutter"}
_HELD_FRAMES, _MAX_PIXELS = 720, 110_000
_FRAMES_PER_EDIT, _MARGIN_FRAMES = 300, 12
_INNOCENT_CHANCE, _CLOCK_CHANCE = 0.05, 0.2
_KEY_AT_JOIN = 0.15  # as where a file was cut and not encoded again


@dataclass(frozen=True, kw_only=True)
class Recording:
    file: str
    scene: str
    seconds: float
    edits: list[Truth]
    conditions: list[str]
    """What was simulated."""
    moving_camera: bool = False

    @property
    def is_plain(self) -> bool:
        return (INNOCENTS | HABITS).keys().isdisjoint(self.conditions)


def write_variant(
    work: Path, seed: int, job: tuple[Clip, Clip, int, bool]
) -> tuple[Path, list[Recording]]:
    """From a source, a foreign clip, a number and whether the camera moves, write files, once."""
    clip, foreign, number, moving = job
    index = work / f"{clip.name}.{seed}.{number}.json"

    def write() -> Iterator[Recording]:
        rng = generator_for(seed, clip.name, "continuity", number)
        source, other = FileFootage(clip.path), foreign_footage(foreign.path)
        shrink = (np.prod(source.size) / _MAX_PIXELS) ** 0.5
        width, height = (round(side / shrink) for side in source.size)
        size = (width, height) if shrink > 1 and rng.random() < 0.7 else None
        source = FileFootage(clip.path, size=size).unbroken()
        scratch = index.with_suffix(".mkv")
        footage, conditions = another_camera(
            source,
            other,
            scratch,
            rng,
            frames=_HELD_FRAMES,
            innocents=_INNOCENTS,
            chance=_INNOCENT_CHANCE,
        )
        if "clock" not in conditions and rng.random() < _CLOCK_CHANCE:
            ticking = INNOCENTS["clock"](list(footage.pictures), other, rng)
            footage, conditions = HeldFootage(ticking, footage.rate), [*conditions, "clock"]
        habit = str(rng.choice(list(HABITS)))
        habitual = HeldFootage(HABITS[habit](list(footage.pictures), other, rng), footage.rate)
        versions = [(footage, conditions, False), (habitual, [*conditions, habit], False)]
        versions += [(footage, conditions, True)] * 2
        if habit in ("stutter", "dropped-frames", "rate-change", "infrared", "flash"):
            versions[-1] = habitual, [*conditions, habit], True
        for copy, (own, simulated, forged) in enumerate(versions):
            edits, within = draw_edits(own, rng) if forged else [], range(own.count)
            truth = truths(own, edits, within, moving_camera=moving)
            keys = {one.start_frame for one in truth if rng.random() < _KEY_AT_JOIN}
            path = index.with_suffix(f".{copy}.mkv")
            pictures = _with_key_frames(map(pack, edited(own, other, edits, within)), keys)
            write_pictures(path, pictures, export_encoding(rng), own.rate)
            frames = own.count + sum(len(e.instead) - (e.stop - e.start) for e in edits)
            yield Recording(
                file=path.name,
                scene=clip.scene,
                seconds=frames / float(own.rate),
                edits=truth,
                conditions=simulated,
                moving_camera=moving,
            )

    return written_once(index, Recording, write)


def _with_key_frames(pictures: Iterable[av.VideoFrame], keys: set[int]) -> Iterator[av.VideoFrame]:
    for number, picture in enumerate(pictures):
        if number in keys:
            picture.pict_type = PictureType.I
        yield picture


def draw_edits(footage: Footage, rng: np.random.Generator) -> list[Edit]:
    """One in each part of the footage, over action if a second try finds some."""
    parts, edits = int(rng.integers(1, max(footage.count // _FRAMES_PER_EDIT, 1) + 1)), []
    for part in range(parts):
        first, last = (footage.count * share // parts for share in (part, part + 1))
        margin = max(min(_MARGIN_FRAMES, (last - first) // 4), (last - first) // 10)
        room = last - first - 2 * margin
        kind = str(rng.choice(list(_KIND_SHARES), p=list(_KIND_SHARES.values())))
        if room < 20:
            continue
        least, most = (7, 0.8 * room) if EVENT_OF[kind] == "cut" else (30, min(room / 2, 160))
        frames = min(round(np.exp(rng.uniform(np.log(min(least, most)), np.log(most)))), room)
        for _ in range(1 if kind == "cut" else 3):
            start = first + margin + int(rng.integers(room - max(frames, 10) + 1))
            if has_action(footage, edit := plan(kind, start, frames, footage.count, rng)):
                break
        edits.append(edit)
    return edits
