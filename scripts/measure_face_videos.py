"""Measure `splice` on video made from photos: a wandering camera, fresh noise, and H.264.

python scripts/measure_face_videos.py OUT FOLDER...
"""

import sys
from collections import Counter
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import torch

import lbp_torch
from lbp_torch.lab.cameras import with_noise
from lbp_torch.lab.splices.photos import photos_in
from lbp_torch.lab.video import Encoding, write_clip
from lbp_torch.media.still import StillReader

FRAMES = 50


def film(photo: Path, path: Path, rng: np.random.Generator) -> None:
    picture = StillReader(photo).read()[0]
    size = picture.shape[1] // 2 * 2 - 16, picture.shape[0] // 2 * 2 - 16
    middle, steps = np.array(picture.shape[1::-1]) / 2, rng.normal(0, 0.5, (FRAMES, 2))
    frames = (cv2.getRectSubPix(picture, size, tuple(middle + at)) for at in steps.cumsum(0))
    noisy = np.array(list(with_noise(frames, size, rng.uniform(0.5, 3), rng)))
    encoding = Encoding(crf=int(rng.integers(18, 29)), options={"preset": "superfast"})
    write_clip(path, noisy, encoding, Fraction(25))


def main() -> None:
    torch.set_num_threads(1)
    path, rng = Path(sys.argv[1]) / "faces.mp4", np.random.default_rng(0)
    for folder in map(Path, sys.argv[2:]):
        verdicts = Counter[str]()
        for photo in photos_in(folder):
            film(photo, path, rng)
            result = lbp_torch.analyze(path, device="cpu", detectors="splice")
            verdicts[result.detectors["splice"].verdict.value] += 1
        print(f"{folder}: {dict(verdicts)}")


if __name__ == "__main__":
    main()
