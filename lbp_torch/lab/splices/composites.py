"""Paste a person from one photo over a person in another.

Forged, untouched and control pictures all end with the same resampling and JPEG.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from lbp_torch.core.results import Box
from lbp_torch.lab.video import resize, to_bytes
from lbp_torch.media.still import StillReader

KINDS = ("authentic", "spliced", "control")
_FACE_WIDTHS = (40, 500)
_DONOR_SCALES = (0.55, 1.2)
_MATCHED_SHARE = 1 / 3
_MAX_SIDE = 2400


@dataclass(frozen=True, kw_only=True)
class Photo:
    path: Path
    source: str
    faces: tuple[Box, ...]

    @property
    def name(self) -> str:
        return photo_name(self.path)

    def read(self) -> np.ndarray:
        return StillReader(self.path).read()[0]


@dataclass(frozen=True, kw_only=True)
class Composite:
    kind: str
    jpeg: bytes
    faces: list[Box]
    target: int
    """Which of the faces was pasted, or would have been."""
    mask: np.ndarray
    colour_matched: bool
    donor: str | None

    def pixels(self) -> np.ndarray:
        return np.array(Image.open(io.BytesIO(self.jpeg)))


def photo_name(path: Path) -> str:
    """Its folder names its source."""
    return f"{path.parent.name}-{path.stem}"


def composites(
    host: Photo, donors: Sequence[Photo], kinds: Sequence[str], rng: np.random.Generator
) -> Iterator[Composite]:
    """Make one picture of each listed kind. A splice with no donor of a fitting size is left out.

    A control has its own face cut out, resampled and pasted back, so that only the light is true.
    """
    picture, widths = host.read(), np.array([box[2] for box in host.faces])
    for kind in kinds:
        # Larger faces first: those are the people whom a picture is about.
        target = int(rng.choice(len(widths), p=widths**2 / (widths**2).sum()))
        box, matched = host.faces[target], bool(rng.random() < _MATCHED_SHARE)
        pasted, mask, donor = picture, np.zeros(picture.shape[:2], bool), None
        if kind == "spliced":
            options = [
                (photo, face)
                for photo in donors
                for face in photo.faces
                if photo != host and _DONOR_SCALES[0] <= box[2] / face[2] <= _DONOR_SCALES[1]
            ]
            if not options:
                continue
            chances = np.array([1 / len(photo.faces) for photo, _ in options])
            donor, face = options[rng.choice(len(options), p=chances / chances.sum())]
            pasted, mask = _paste(picture, host.faces, target, donor.read(), face, matched, rng)
        elif kind == "control":
            zoom = 1 / rng.uniform(*_DONOR_SCALES)
            own = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LANCZOS4)
            pasted, mask = _paste(
                picture, host.faces, target, own, _scaled(box, zoom), matched, rng
            )

        scale = min(np.exp(rng.uniform(np.log(0.7), np.log(1.4))), _MAX_SIDE / max(picture.shape))
        scale = float(np.clip(scale * box[2], *_FACE_WIDTHS) / box[2])
        size = round(picture.shape[1] * scale), round(picture.shape[0] * scale)
        jpeg = io.BytesIO()
        Image.fromarray(resize(pasted, size)).save(jpeg, "JPEG", quality=int(rng.integers(75, 96)))
        yield Composite(
            kind=kind,
            jpeg=jpeg.getvalue(),
            faces=[_scaled(face, scale) for face in host.faces],
            target=target,
            mask=cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0,
            colour_matched=matched and kind != "authentic",
            donor=None if donor is None else donor.name,
        )


def _paste(
    host: np.ndarray,
    faces: Sequence[Box],
    target: int,
    donor: np.ndarray,
    face: Box,
    matched: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    x, y, width, height = faces[target]
    left, top = max(0, x - width), max(0, y - height)
    area = np.s_[top : y + 3 * height, left : x + 2 * width]
    under = host[area].astype(np.float32)
    centre, size = (x + width / 2 - left, y + height / 2 - top), under.shape[1::-1]

    scale = (width * height / (face[2] * face[3])) ** 0.5
    middle = (np.array(face[:2]) + np.array(face[2:]) / 2) * scale
    scaled = resize(donor, (round(donor.shape[1] * scale), round(donor.shape[0] * scale)))
    move = np.hstack([np.eye(2), (centre - middle).round()[:, None]])
    over = cv2.warpAffine(scaled, move, size, borderMode=cv2.BORDER_REFLECT).astype(np.float32)

    def ellipse(at: Sequence[float], across: float, down: float) -> np.ndarray:
        canvas = np.zeros(under.shape[:2], np.float32)
        return cv2.ellipse(canvas, (at, (across, down), 0), [1], -1)

    if matched:
        skin = ellipse(centre, 0.7 * width, 0.7 * height) > 0
        over *= (under[skin].mean(0) + 1) / (over[skin].mean(0) + 1)
    cover = ellipse(centre, *(rng.uniform(1.15, 1.6) * np.array([width, height])))
    if rng.random() < 0.5:
        shoulders = ellipse((centre[0], centre[1] + 1.3 * height), 2.2 * width, 1.7 * height)
        cover = np.maximum(cover, shoulders)
    for index, (x, y, across, down) in enumerate(faces):
        if index != target:  # other people stay in front
            cover *= 1 - ellipse(
                (x + across / 2 - left, y + down / 2 - top), 1.2 * across, 1.2 * down
            )
    cover = cv2.GaussianBlur(cover, (0, 0), max(0.7, rng.uniform(0.01, 0.05) * width))
    pasted, mask = host.copy(), np.zeros(host.shape[:2], bool)
    pasted[area] = to_bytes(under + cover[..., None] * (over - under))
    mask[area] = cover > 0.5
    return pasted, mask


def _scaled(box: Box, scale: float) -> Box:
    x, y, width, height = (int(value * scale) for value in box)
    return x, y, width, height
