"""More to learn from: a twin's decoded frames, edited or with an innocent, not encoded again.

An encoding costs as much as dozens of these, and changes little of how a jump in motion looks.
No threshold or figure comes from them.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import torch

from lbp_torch.lab.continuity.corpus import Recording, draw_edits
from lbp_torch.lab.continuity.edits import truths
from lbp_torch.lab.continuity.examples import Example, chapters_of, joins_in, reels_of
from lbp_torch.lab.continuity.habits import HABITS
from lbp_torch.lab.footage import HeldFootage
from lbp_torch.lab.innocents import INNOCENTS
from lbp_torch.lab.workers import generator_for
from lbp_torch.media.frames import Frame
from lbp_torch.media.pyav_reader import PyAVReader

_FRAMES_PER_EDITED, _MIN_EDITED = 35, 6
_WEIGHT = 0.5
_REORDERINGS = ("dropped-frames",) * 4 + ("stutter", "rate-change")
_REPAINTINGS = (
    "flash",
    "infrared",
    "lamp",
    "screen",
    "exposure",
    "shake",
    "lost-slices",
    "alarm-boxes",
)
_REPAINTED, _MAX_REPAINTED_PIXELS = 2, 90_000_000


def rehearsed(work: Path, seed: int, twin: Recording) -> list[Example]:
    frames, rng = list(PyAVReader(work / twin.file).frames()), generator_for(seed, twin.file)
    rate = Fraction(len(frames) / twin.seconds)
    footage = HeldFootage([frame.luma.numpy()[..., None] for frame in frames], rate)
    examples = list[Example]()
    for shown, recording in (
        *_edited(frames, footage, twin, rng),
        *_innocent(frames, footage, twin, rng),
    ):
        timed = (replace(frame, seconds=float(time / rate)) for time, frame in enumerate(shown))
        for chapter, origin in chapters_of(reels_of(timed)):
            examples += joins_in(replace(recording, file=""), chapter, origin)
    return [replace(example, weight=_WEIGHT * example.weight) for example in examples]


def _edited(
    frames: list[Frame], footage: HeldFootage, twin: Recording, rng: np.random.Generator
) -> Iterator[tuple[list[Frame], Recording]]:
    for _ in range(max(len(frames) // _FRAMES_PER_EDITED, _MIN_EDITED)):
        edits = [edit for edit in draw_edits(footage, rng) if edit.kind != "other-camera"]
        shown = list(frames)
        for edit in reversed(edits):
            shown[edit.start : edit.stop] = [frames[number] for number in edit.instead]
        if edits:
            truth = truths(footage, edits, range(len(frames)), moving_camera=twin.moving_camera)
            yield shown, replace(twin, edits=truth)


def _innocent(
    frames: list[Frame], footage: HeldFootage, twin: Recording, rng: np.random.Generator
) -> Iterator[tuple[list[Frame], Recording]]:
    for name in _REORDERINGS:
        order = HABITS[name](list(np.arange(len(frames))[:, None]), footage, rng)
        yield [frames[own[0]] for own in order], replace(twin, conditions=[name])
    if len(frames) * frames[0].luma.numel() <= _MAX_REPAINTED_PIXELS:
        grey = np.full_like(footage.pictures[0], 128)
        pictures = [cv2.merge([luma, grey, grey]) for luma in footage.pictures]
        other = HeldFootage([cv2.flip(picture, -1) for picture in pictures[:24]], footage.rate)
        for name in rng.choice(_REPAINTINGS, _REPAINTED, replace=False).tolist():
            painted = (
                cv2.extractChannel(own, 0)
                for own in (HABITS | INNOCENTS)[name](pictures, other, rng)
            )
            shown = [
                replace(f, luma=torch.from_numpy(luma))
                for f, luma in zip(frames, painted, strict=True)
            ]
            yield shown, replace(twin, conditions=[name])
