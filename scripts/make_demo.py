"""Write two small clips of one scene, one untouched and one with a region painted out.

python scripts/make_demo.py FOLDER
"""

import sys
from pathlib import Path

import av
import numpy as np
from skimage import data

WIDTH, HEIGHT, FRAMES = 352, 288, 96
PATCH = np.s_[170:250, 120:220]  # in the photograph
PATCH_FRAMES = range(30, 80)


def write_clip(path: Path, *, forged: bool) -> None:
    rng = np.random.default_rng(0)
    photograph = data.coffee()

    def exposure() -> np.ndarray:
        return photograph + rng.normal(0, 2, (*photograph.shape[:2], 1))

    # A forger hides an object by pasting the same place, from one other frame, over it.
    patch = exposure()[PATCH]
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "12"}, width=WIDTH, height=HEIGHT)
        for index in range(FRAMES):
            scene = exposure()
            if forged and index in PATCH_FRAMES:
                scene[PATCH] = patch
            x, y = rng.integers(-2, 3, 2) + np.array([40, 60])  # a shaking camera
            picture = scene[y : y + HEIGHT, x : x + WIDTH].round().clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write_clip(folder / "untouched.mp4", forged=False)
    write_clip(folder / "forged.mp4", forged=True)
    print(
        f"forged.mp4 has a 100x80 patch near 80,110 in frames "
        f"{PATCH_FRAMES[0]}-{PATCH_FRAMES[-1]}; untouched.mp4 has none."
    )


if __name__ == "__main__":
    main()
