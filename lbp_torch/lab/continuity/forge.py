"""Write whole recordings with one break each, their untouched twins, and innocent habits."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from lbp_torch.lab.camera_path import is_still
from lbp_torch.lab.continuity.edits import edited, has_action, plan, truths
from lbp_torch.lab.continuity.habits import HABITS
from lbp_torch.lab.dataset import DETAILS_NAME, VARIANT_MARK
from lbp_torch.lab.footage import FileFootage, Footage, pack
from lbp_torch.lab.recordings import RecordingOrder, twin_name
from lbp_torch.lab.video import Encoding, resize, write_pictures
from lbp_torch.lab.workers import generator_for

_CLEAR_SHARE, _PLACES_TRIED = 0.15, 3  # of the recording, at each end
_MAX_HELD_PIXELS = 400_000_000  # a habit is made in memory


@dataclass(frozen=True, kw_only=True)
class BreakOrder(RecordingOrder):
    breaks: Sequence[str]
    habits: Sequence[str]

    def planned(self, scene: str) -> Iterator[str]:
        for encoding in self.encodings:
            yield from (twin_name(scene, encoding, habit) for habit in (None, *self.habits))
            for case in (_case(scene, encoding, kind) for kind in self.breaks):
                yield from (f"{case}/{name}" for name in ("forged.mp4", DETAILS_NAME))

    def write(self, footage: FileFootage, other: Footage, scene: str, out: Path) -> int:
        footage = footage.unbroken()
        whole, clear = range(footage.count), round(_CLEAR_SHARE * footage.count)
        moving = not is_still(
            np.array([resize(p, (320, 200))[..., [0, 0, 0]] for p in footage.frames(0, 96)])
        )
        for encoding in self.encodings:
            pictures = footage.frames(0, footage.count)
            write_pictures(
                out / twin_name(scene, encoding), map(pack, pictures), encoding, footage.rate
            )
            for habit in self.habits:
                held = list(
                    footage.frames(0, max(_MAX_HELD_PIXELS // int(np.prod(footage.size)), 40))
                )
                shown = HABITS[habit](held, other, generator_for(self.seed, scene, habit))
                write_pictures(
                    out / twin_name(scene, encoding, habit),
                    map(pack, shown),
                    encoding,
                    footage.rate,
                )
        for kind in self.breaks:
            rng = generator_for(self.seed, scene, kind)
            frames = min(self.length(footage, rng), footage.count - 2 * clear)
            for _ in range(_PLACES_TRIED):
                start = int(rng.integers(clear, footage.count - clear - max(frames, 10) + 1))
                if has_action(footage, edit := plan(kind, start, frames, footage.count, rng)):
                    break
            (truth,) = truths(footage, [edit], whole, moving_camera=moving)
            for encoding in self.encodings:
                case, pictures = (
                    out / _case(scene, encoding, kind),
                    edited(footage, other, [edit], whole),
                )
                write_pictures(case / "forged.mp4", map(pack, pictures), encoding, footage.rate)
                details = {"quality": encoding.label, **asdict(truth)}
                (case / DETAILS_NAME).write_text(json.dumps(details, indent=2) + "\n")
        return len(self.breaks) * len(self.encodings)


def _case(scene: str, encoding: Encoding, kind: str) -> str:
    return f"broken/{kind}_{scene}{VARIANT_MARK}{encoding.label}"
