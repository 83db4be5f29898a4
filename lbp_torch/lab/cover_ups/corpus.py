"""Training recordings: real footage as other cameras might give it, edited and as twins."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from lbp_torch.core.boxes import touches
from lbp_torch.core.codec import from_json
from lbp_torch.detectors.removal.windows import reduction_for
from lbp_torch.lab.choices import COVER_STYLES
from lbp_torch.lab.cover_ups.covers import INPAINTERS, edited
from lbp_torch.lab.cover_ups.edits import Edit, Truth, plan, with_clock
from lbp_torch.lab.cover_ups.footage import FileFootage, Footage, HeldFootage, pack
from lbp_torch.lab.cover_ups.innocents import INNOCENTS, Pictures
from lbp_torch.lab.cover_ups.placing import Placement
from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.video import Encoding, Size, resize, write_pictures
from lbp_torch.lab.workers import generator_for

_COVER_SHARES = {
    **{"still": 0.24, "moment": 0.2, "delogo": 0.11, "blur": 0.11, "mosaic": 0.1, "foreign": 0.08},
    **{"person": 0.04, "clock": 0.02, "exemplar": 0.01, "diffusion": 0.03},
    **{"flow": 0.03, "learned": 0.03},
}
_STYLE_SHARES = (0.5, 0.14, 0.18, 0.18)
_EDITS_PER_RECORDING, _FRAMES_APART = 4, 30
_HELD_FRAMES, _WRITTEN_FRAMES = 480, 320
_MAX_EXEMPLAR_FRAMES = 20  # it takes a fifth of a second a frame
_INNOCENT_CHANCE = 0.11  # of each kind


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
    if not index.exists():
        rng = generator_for(seed, clip.name, "recording", number)
        other = HeldFootage(
            list(FileFootage(foreign.path, size=(320, 240)).frames(0, 48)), Fraction(25)
        )
        footage, conditions = _another_camera(clip.path, other, index.with_suffix(".mkv"), rng)
        frames = min(footage.count, _WRITTEN_FRAMES)
        start, made = int(rng.integers(footage.count - frames + 1)), []
        encoding = _export_encoding(rng)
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
            recording = Recording(
                file=path.name,
                scene=clip.scene,
                seconds=frames / float(footage.rate),
                edits=[edit.truth(footage, start) for edit in edits],
                conditions=conditions,
            )
            made.append(asdict(recording))
        index.with_suffix(".partial").write_text(json.dumps(made))
        index.with_suffix(".partial").replace(index)
    return index, [from_json(Recording, one) for one in json.loads(index.read_bytes())]


def _another_camera(
    path: Path, other: Footage, scratch: Path, rng: np.random.Generator
) -> tuple[HeldFootage, list[str]]:
    source = FileFootage(path)
    start = int(rng.integers(max(source.count - _HELD_FRAMES, 0) + 1))
    pictures, rate, conditions = (
        source.frames(start, start + _HELD_FRAMES),
        source.rate,
        list[str](),
    )
    if (shrink := reduction_for(*source.size)) > 1 and rng.random() < 0.85:
        size = (source.size[0] // shrink // 2 * 2, source.size[1] // shrink // 2 * 2)
        pictures = (resize(picture, size) for picture in pictures)
    if rng.random() < 0.4:
        return HeldFootage(list(pictures), rate), []
    held = list(_reframed(list(pictures), rng))
    if len(held) == _HELD_FRAMES and rate > 14 and rng.random() < 0.15:
        held, rate = held[::2], rate / 2
    for name, innocent in INNOCENTS.items():
        if rng.random() < _INNOCENT_CHANCE:
            held, conditions = innocent(held, other, rng), [*conditions, name]
    if rng.random() < 0.55:
        levels = np.exp(rng.uniform(np.log(0.7), np.log(5))) * (rng.random() < 0.7)
        noisy = with_noise(held, HeldFootage(held, rate).size, levels, rng)
        write_pictures(scratch, map(pack, noisy), _recorder_encoding(rng), rate)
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


def _recorder_encoding(rng: np.random.Generator) -> Encoding:
    options = {"preset": "superfast", "bf": "0", "g": str(rng.choice([12, 25, 30, 50, 100, 250]))}
    if rng.random() < 0.1:
        options["intra-refresh"] = "1"
    return Encoding(crf=int(rng.integers(18, 33)), options=options)


def _export_encoding(rng: np.random.Generator) -> Encoding:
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
