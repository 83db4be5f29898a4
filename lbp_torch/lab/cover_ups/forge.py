"""Write whole recordings with one cover-up each, and their untouched twins."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import numpy as np

from lbp_torch.lab.cover_ups.covers import edited
from lbp_torch.lab.cover_ups.edits import plan, with_clock
from lbp_torch.lab.dataset import DETAILS_NAME, VARIANT_MARK
from lbp_torch.lab.footage import Footage, pack
from lbp_torch.lab.recordings import RecordingOrder, twin_name
from lbp_torch.lab.video import Encoding, write_pictures
from lbp_torch.lab.workers import generator_for

_CLEAR_FRAMES = 10  # at each end of the recording, by default


@dataclass(frozen=True, kw_only=True)
class CoverOrder(RecordingOrder):
    covers: Sequence[str]
    styles: Sequence[str]

    @property
    def kinds(self) -> list[tuple[str, str]]:
        pairs = product(self.covers, self.styles)
        return list(dict.fromkeys((c, "hard" if c == "clock" else style) for c, style in pairs))

    def planned(self, scene: str) -> Iterator[str]:
        for encoding, (cover, style) in product(self.encodings, self.kinds):
            yield _twin(scene, encoding, cover)
            case = _case(scene, encoding, cover, style)
            yield from (f"{case}/{name}" for name in ("forged.mp4", DETAILS_NAME))

    def write(self, footage: Footage, other: Footage, scene: str, out: Path) -> int:
        def pictures(cover: str) -> Iterator[np.ndarray]:
            frames = footage.frames(0, footage.count)
            return with_clock(frames, footage, 0) if cover == "clock" else frames

        clear = 0 if self.seconds else _CLEAR_FRAMES
        for cover, style in self.kinds:
            rng, within = (
                generator_for(self.seed, scene, cover, style),
                range(clear, footage.count - clear),
            )
            edit = plan(footage, cover, style, self.length(footage, rng), within, rng)
            for encoding in self.encodings:
                if not (twin := out / _twin(scene, encoding, cover)).exists():
                    write_pictures(twin, map(pack, pictures(cover)), encoding, footage.rate)
                case = out / _case(scene, encoding, cover, style)
                forged = edited(pictures(cover), [(edit.placement, edit.patcher(footage, other))])
                write_pictures(case / "forged.mp4", map(pack, forged), encoding, footage.rate)
                details = {"quality": encoding.label, **asdict(edit.truth(footage))}
                (case / DETAILS_NAME).write_text(json.dumps(details, indent=2) + "\n")
        return len(self.kinds) * len(self.encodings)


def _twin(scene: str, encoding: Encoding, cover: str) -> str:
    return twin_name(scene, encoding, "clock" if cover == "clock" else None)


def _case(scene: str, encoding: Encoding, cover: str, style: str) -> str:
    return f"covered/{cover}-{style}_{scene}{VARIANT_MARK}{encoding.label}"
