"""Compare the cover-ups found inside an hour with the same ones inside a minute each.

python scripts/measure_long.py RECORDING OTHER_VIDEO OUT.mp4

The hour is simulated: the recording plays forwards and backwards under fresh noise. That is one
long copy, so only `removal` is run.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import numpy as np
import torch

from lbp_torch.lab.cameras import with_noise
from lbp_torch.lab.cover_ups.covers import edited
from lbp_torch.lab.cover_ups.edits import plan
from lbp_torch.lab.cover_ups.trials import is_on, scan_blind
from lbp_torch.lab.dataset import Clip, scene_of
from lbp_torch.lab.footage import FileFootage, pack
from lbp_torch.lab.video import Encoding, Size, write_pictures
from lbp_torch.pipeline.options import make_settings

COVERS = ("still", "moment", "delogo", "blur", "mosaic", "foreign")
EDITS, NOISE_LEVELS = 30, 1.5


@dataclass(frozen=True)
class Hour:
    pictures: list[np.ndarray]
    size: Size
    rate: Fraction

    @property
    def count(self) -> int:
        return round(3600 * self.rate)

    def frames(self, start: int, stop: int) -> Iterator[np.ndarray]:
        last = len(self.pictures) - 1
        shown = (self.pictures[abs((t + last) % (2 * last) - last)] for t in range(start, stop))
        return with_noise(shown, self.size, NOISE_LEVELS, np.random.default_rng(start))


def main() -> None:
    torch.set_num_threads(1)
    source, other, out = map(Path, sys.argv[1:])
    footage, rng = FileFootage(source, limit=2000), np.random.default_rng(0)
    hour = Hour(list(footage.frames(0, footage.count)), footage.size, footage.rate)
    slot, minute = hour.count // EDITS, hour.count // 60
    edits = [
        plan(
            hour,
            cover,
            "hard",
            round(4 * hour.rate),
            range(first + minute // 4, first + 3 * minute // 4),
            rng,
        )
        for first, cover in zip(range(0, EDITS * slot, slot), cycle(COVERS))
    ]
    if not out.exists():
        patches = [(edit.placement, edit.patcher(hour, FileFootage(other))) for edit in edits]
        pictures = map(pack, edited(hour.frames(0, hour.count), patches))
        write_pictures(out, pictures, Encoding(crf=21, options={"preset": "veryfast"}), hour.rate)

    clip, truths = Clip(path=out, scene=scene_of(source)), [edit.truth(hour) for edit in edits]
    whole = scan_blind(make_settings(detectors="removal"), "cpu", clip).findings
    in_hour = in_minute = 0
    for number, truth in enumerate(truths):
        start = float(number * slot / hour.rate)
        settings = make_settings(detectors="removal", start_seconds=start, end_seconds=start + 60)
        in_minute += any(is_on(f, truth) for f in scan_blind(settings, "cpu", clip).findings)
        in_hour += any(is_on(finding, truth) for finding in whole)
    false = [finding for finding in whole if not any(is_on(finding, truth) for truth in truths)]
    print(f"Of {EDITS} edits, {in_hour} were found in the hour and {in_minute} in their minutes.")
    print(f"The hour has {len(whole)} findings, {len(false)} of them on no edit.")


if __name__ == "__main__":
    main()
