"""Real footage as other cameras, recorders and exports might give it."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from lbp_torch.detectors.examined import reduction_for
from lbp_torch.lab.footage import FileFootage, Footage, HeldFootage, pack
from lbp_torch.lab.innocents import INNOCENTS, Innocent, Pictures
from lbp_torch.lab.video import Encoding, Size, resize, write_pictures


def foreign_footage(path: Path) -> HeldFootage:
    """A little of another camera, for screens to show and forgers to paste."""
    return HeldFootage(list(FileFootage(path, size=(320, 240)).frames(0, 48)), Fraction(25))


def another_camera(
    source: FileFootage,
    other: Footage,
    scratch: Path,
    rng: np.random.Generator,
    *,
    frames: int,
    innocents: Mapping[str, Innocent] = INNOCENTS,
    chance: float = 0.11,
) -> tuple[HeldFootage, list[str]]:
    """Return up to so many frames, and the names of what was simulated.

    ``chance`` is that of each of the ``innocents``.
    """
    start = int(rng.integers(max(source.count - frames, 0) + 1))
    pictures, rate, conditions = (
        source.frames(start, start + frames),
        source.rate,
        list[str](),
    )
    if (shrink := reduction_for(*source.size)) > 1 and rng.random() < 0.85:
        size = (source.size[0] // shrink // 2 * 2, source.size[1] // shrink // 2 * 2)
        pictures = (resize(picture, size) for picture in pictures)
    if rng.random() < 0.4:
        return HeldFootage(list(pictures), rate), []
    held = list(_reframed(list(pictures), rng))
    if len(held) == frames and rate > 14 and rng.random() < 0.15:
        held, rate = held[::2], rate / 2
    for name, innocent in innocents.items():
        if rng.random() < chance:
            held, conditions = innocent(held, other, rng), [*conditions, name]
    if rng.random() < 0.55:
        levels = np.exp(rng.uniform(np.log(0.7), np.log(5))) * (rng.random() < 0.7)
        noisy = with_noise(held, HeldFootage(held, rate).size, levels, rng)
        write_pictures(scratch, map(pack, noisy), recorder_encoding(rng), rate)
        held, conditions = (
            list(FileFootage(scratch).frames(0, len(held))),
            [*conditions, "recorder"],
        )
        scratch.unlink()
    return HeldFootage(held, rate), ["reframed", *conditions]


def _reframed(pictures: Pictures, rng: np.random.Generator) -> Iterator[np.ndarray]:
    height, width = pictures[0].shape[:2]
    share = rng.uniform(0.55, 1)
    down, across = (min(n, max(round(n * share), 160)) // 2 * 2 for n in (height, width))
    top, left = (int(rng.integers(room + 1)) // 2 * 2 for room in (height - down, width - across))
    scale = 1 if rng.random() < 0.5 or down < 240 else rng.uniform(0.6, 1.15)
    size = round(across * scale / 2) * 2, round(down * scale / 2) * 2
    mirrored, backwards, dark = rng.random(3) < [0.5, 0.15, 0.2]
    for picture in pictures[:: -1 if backwards else 1]:
        picture = resize(picture[top : top + down, left : left + across], size)
        picture = cv2.multiply(picture, np.array([0.45, 1, 1, 0])) if dark else picture
        yield cv2.flip(picture, 1) if mirrored else picture


def with_noise(
    pictures: Iterable[np.ndarray], size: Size, levels: float, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Add sensor noise with a standard deviation of so many grey levels."""
    width, height = size
    field = cv2.GaussianBlur(rng.normal(size=(2 * height, 2 * width)), (0, 0), rng.uniform(0.3, 1))
    field *= levels / field.std()
    noise = np.dstack([field, field[::-1] / 3, field[:, ::-1] / 3]).round().astype(np.int8)
    for picture in pictures:
        y, x = rng.integers(height), rng.integers(width)
        yield cv2.add(picture, noise[y : y + height, x : x + width], dtype=cv2.CV_8U)


def recorder_encoding(rng: np.random.Generator) -> Encoding:
    options = {"preset": "superfast", "bf": "0", "g": str(rng.choice([12, 25, 30, 50, 100, 250]))}
    if rng.random() < 0.1:
        options["intra-refresh"] = "1"
    return Encoding(crf=int(rng.integers(18, 33)), options=options)


def export_encoding(rng: np.random.Generator) -> Encoding:
    crf, kind = int(rng.triangular(15, 21, 28)), rng.random()
    if kind < 0.1:
        return Encoding.of("mpeg4", crf=crf)
    if kind < 0.18:
        return Encoding.of("hevc", crf=crf)
    presets = ["ultrafast", "superfast", "veryfast", "fast", "medium"]
    options = {"preset": str(rng.choice(presets, p=[0.07, 0.08, 0.55, 0.1, 0.2]))}
    if rng.random() < 0.25:
        options["g"] = str(rng.choice([12, 25, 30, 50, 60]))
    return Encoding(crf=crf, options=options)
