"""Write four small clips of one scene: untouched, painted over, with a copy, and with a cut.

python scripts/make_demo.py FOLDER
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from skimage import data, draw

WIDTH, HEIGHT, FRAMES = 352, 288, 96
PATCH = np.s_[170:250, 120:220]  # in the photograph
PATCH_FRAMES = range(30, 80)
COPY, COPY_FRAMES, COPY_LAG = np.s_[190:280, 150:340], range(56, 86), 46
CUT = range(60, 85)


def shaking(*, forged: bool) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    photograph = data.coffee()

    def exposure() -> np.ndarray:
        return photograph + rng.normal(0, 2, (*photograph.shape[:2], 1))

    # A forger hides an object by pasting the same place, from one other frame, over it.
    patch = exposure()[PATCH]
    for index in range(FRAMES):
        scene = exposure()
        if forged and index in PATCH_FRAMES:
            scene[PATCH] = patch
        x, y = rng.integers(-2, 3, 2) + np.array([40, 60])
        yield scene[y : y + HEIGHT, x : x + WIDTH]


def copied() -> np.ndarray:
    """On a tripod, a live stretch from earlier covers a region, noise and all."""
    noise = np.random.default_rng(1).normal(0, 2, (FRAMES, HEIGHT, WIDTH, 1))
    frames = data.coffee()[60 : 60 + HEIGHT, 40 : 40 + WIDTH] + noise
    for index in COPY_FRAMES:
        frames[index][COPY] = frames[index - COPY_LAG][COPY]
    return frames


def cut() -> Iterator[np.ndarray]:
    """On a tripod, three balls roll past, and a second of it is taken out."""
    rng, scene = np.random.default_rng(2), data.coffee()[60 : 60 + HEIGHT, 40 : 40 + WIDTH]
    for index in (index for index in range(FRAMES + 2 * len(CUT)) if index not in CUT):
        frame = scene.astype(float)
        for row, start, speed in ((70, 20, 2), (160, 330, -1.6), (240, 90, 1.2)):
            frame[draw.disk((row, start + speed * index), 18)] = (40, 90 + row / 2, 220)
        yield frame + rng.normal(0, 2, (HEIGHT, WIDTH, 1))


def write_clip(path: Path, frames: Iterable[np.ndarray]) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "12"}, width=WIDTH, height=HEIGHT)
        for frame in frames:
            picture = frame.round().clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    clips = {"untouched": shaking(forged=False), "forged": shaking(forged=True), "copied": copied()}
    for name, frames in (clips | {"cut": cut()}).items():
        if not (path := folder / f"{name}.mp4").exists():
            write_clip(path, frames)
    print(
        f"forged.mp4 has a 100x80 patch near 80,110 in frames "
        f"{PATCH_FRAMES[0]}-{PATCH_FRAMES[-1]}.\n"
        f"copied.mp4 has a 190x90 region at 150,190 in frames {COPY_FRAMES[0]}-{COPY_FRAMES[-1]} "
        f"that comes from {COPY_LAG} frames earlier.\n"
        f"cut.mp4 lacks {len(CUT)} frames before frame {CUT.start}.\nuntouched.mp4 has none."
    )


if __name__ == "__main__":
    main()
