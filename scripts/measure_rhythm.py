"""Measure the `reencoded` note, on files that were encoded once and twice.

python scripts/measure_rhythm.py OUT VIDEO...

All footage at hand has been compressed. To stand for a camera's own picture, it is reduced, played
at an uneven pace, which breaks any rhythm that it has, and given fresh noise.
"""

import sys
from pathlib import Path

import numpy as np
import torch

import lbp_torch
from lbp_torch.lab.cameras import with_noise
from lbp_torch.lab.footage import FileFootage, pack
from lbp_torch.lab.video import Encoding, write_pictures

SIZE, FRAMES, DRAWS = (320, 240), 500, 2
INTERVALS = (12, 15, 25, 30, 50, 60, 100)


def claimed(path: Path) -> int | None:
    notes = lbp_torch.analyze(path, device="cpu", detectors="continuity").notes
    return next((note.key_frame_interval for note in notes if note.kind == "reencoded"), None)


def main() -> None:
    torch.set_num_threads(1)
    out, rng, once, twice = Path(sys.argv[1]), np.random.default_rng(0), [], []
    for source in map(Path, sys.argv[2:]):
        footage = FileFootage(source, limit=2 * FRAMES, size=SIZE)
        held = list(footage.frames(0, footage.count))
        for draw in range(DRAWS):
            paces = rng.uniform(0.5, 1.5, FRAMES // 10).repeat(10)
            pictures = (held[int(time) % len(held)] for time in paces.cumsum())
            noisy = with_noise(pictures, SIZE, rng.uniform(1, 3), rng)
            interval, crf = int(rng.choice(INTERVALS)), int(rng.integers(20, 29))
            first, second = (out / f"{source.stem}.{draw}.{interval}.{n}.mp4" for n in (1, 2))
            options = {"preset": "veryfast", "g": str(interval), "sc_threshold": "0"}
            write_pictures(
                first, map(pack, noisy), Encoding(crf=crf, options=options), footage.rate
            )
            again = Encoding(
                crf=int(rng.integers(18, min(crf, 23) + 1)), options={"preset": "veryfast"}
            )
            write_pictures(
                second, map(pack, FileFootage(first).frames(0, FRAMES)), again, footage.rate
            )
            once.append(claimed(first))
            twice.append((claimed(second), interval))
    right, wrong = (
        sum(own is not None and (own == g) == is_right for own, g in twice)
        for is_right in (True, False)
    )
    print(
        f"Of {len(twice)} files encoded twice, {right} got the right interval and {wrong} another."
    )
    print(f"Of {len(once)} encoded once, {sum(own is not None for own in once)} got one.")


if __name__ == "__main__":
    main()
