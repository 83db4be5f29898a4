"""Put a person from one photo into another, beside its people or in the place of one.

Forged, untouched and control pictures all get the same kinds of camera, and are saved alike.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from lbp_torch.core.boxes import area, intersection, scaled
from lbp_torch.core.results import Box
from lbp_torch.lab.splices.cutouts import blend, colour_matched, cut_out, skin_of, surroundings
from lbp_torch.lab.splices.histories import SAVINGS, Camera, Website, defocused, saved
from lbp_torch.lab.video import resize
from lbp_torch.media.still import StillReader

KINDS = ("authentic", "spliced", "control")
_MIN_FACE, _MAX_FACE = 40, 320
_DONOR_SCALES = (0.55, 1.25)
_NEW_CAMERA, _SAME_CAMERA, _MATCHED, _BESIDE, _UNSCALED = 0.6, 0.3, 0.6, 0.4, 0.2  # shares
_MAX_SIZE = (1280, 960)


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
    file: bytes
    suffix: str
    saving: str
    faces: list[Box]
    """The first was pasted, or would have been."""
    mask: np.ndarray
    colour_matched: bool
    donor: str | None


def photo_name(path: Path) -> str:
    """Its folder names its source."""
    return f"{path.parent.name}-{path.stem}"


def composites(
    host: Photo,
    donors: Sequence[Photo],
    kinds: Sequence[str],
    rng: np.random.Generator,
    *,
    from_web: bool = False,
) -> Iterator[Composite]:
    """Make one picture of each listed kind. A splice with no donor of a fitting size is left out.

    A control has its own person cut out, resampled and pasted back, so that the light is true.
    Pictures ``from_web`` get no new camera: they are reduced, sharpened and compressed more.
    """
    whole, widths = host.read(), np.array([box[2] for box in host.faces])
    for kind in kinds:
        # Larger faces first: those are the people whom a picture is about.
        target = host.faces[rng.choice(len(widths), p=widths**2 / (widths**2).sum())]
        maker = Website if from_web else Camera
        camera = maker.random(rng) if from_web or rng.random() < _NEW_CAMERA else None
        zoom = np.exp(rng.uniform(*(-1, -0.1) if from_web else (-0.4, 1.2))) if camera else 1
        zoom = float(np.clip(zoom * target[2], _MIN_FACE, _MAX_FACE) / target[2]) if camera else 1
        picture, faces = _framed(
            whole, [target, *(f for f in host.faces if f != target)], zoom, rng
        )
        if from_web and rng.random() < 0.4:
            picture = defocused(picture, faces, rng)
        picture = camera.photograph(picture, rng) if camera else picture
        mask, donor, matched = np.zeros(picture.shape[:2], bool), None, rng.random() < _MATCHED
        if kind != "authentic":
            given = (host, target) if kind == "control" else _donor(host, target, donors, rng)
            if given is None:
                continue
            donor, body = given[0], bool(rng.random() < 0.6)
            if camera and rng.random() > _SAME_CAMERA:
                camera = maker.random(rng)
            person, face = _person(donor.read(), given[1], faces[0], camera, body, rng)
            if matched:
                person = colour_matched(
                    person, face, skin_of(picture, faces[0]), rng.uniform(0.5, 1)
                )
            if body and kind == "spliced" and rng.random() < _BESIDE:
                faces = [*_place_beside(faces, picture.shape[1], rng), *faces]
            x, y, wider, higher = np.subtract(faces[0], face).tolist()
            feather = float(np.exp(rng.uniform(np.log(0.5), np.log(1 + face[2] / 60))))
            cover = cut_out(person, face, body=body)
            picture, mask = blend(
                picture, person, cover, (x + wider // 2, y + higher // 2), faces[1:], feather
            )

        saving = str(rng.choice(list(SAVINGS), p=list(SAVINGS.values())))
        file, suffix, scale, (left, top) = saved(
            picture, saving, _MIN_FACE / faces[0][2], rng, coarser=12 * from_web
        )
        mask = mask[top:, left:]
        size = round(len(mask[0]) * scale), round(len(mask) * scale)
        moved = (scaled((x - int(left), y - int(top), w, h), scale) for x, y, w, h in faces)
        yield Composite(
            kind=kind,
            file=file,
            suffix=suffix,
            saving=saving,
            faces=[intersection(box, (0, 0, *size)) for box in moved],
            mask=cv2.resize(mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0,
            colour_matched=matched and kind != "authentic",
            donor=donor.name if donor and kind == "spliced" else None,
        )


def _framed(
    picture: np.ndarray, faces: Sequence[Box], zoom: float, rng: np.random.Generator
) -> tuple[np.ndarray, list[Box]]:
    """Crop a large picture round the first face, on its JPEG's grid, and zoom."""
    window = []
    for axis, most in enumerate(_MAX_SIZE):
        side, start, extent = picture.shape[1 - axis], faces[0][axis], faces[0][axis + 2]
        length = min(max(round(most / zoom), 2 * extent + 64), side)
        first = start + extent / 2 - rng.uniform(0.35, 0.65) * length
        first = int(np.clip(first, 0, side - length)) // 16 * 16
        window.append((first, min(length + 15, side - first)))
    (left, width), (top, height) = window
    size = round(width * zoom), round(height * zoom)
    part = picture[top : top + height, left : left + width]
    shown = [(x - left, y - top, w, h) for x, y, w, h in faces]
    inside = [box for box in shown if intersection(box, (0, 0, width, height)) == box]
    return part if zoom == 1 else resize(part, size), [scaled(box, zoom) for box in inside]


def _donor(
    host: Photo, target: Box, donors: Sequence[Photo], rng: np.random.Generator
) -> tuple[Photo, Box] | None:
    options = [
        (photo, face)
        for photo in donors
        for face in photo.faces
        if photo != host and _DONOR_SCALES[0] <= target[2] / face[2] <= _DONOR_SCALES[1]
    ]
    chances = np.array([1 / len(photo.faces) for photo, _ in options])
    return options[rng.choice(len(options), p=chances / chances.sum())] if options else None


def _person(
    donor: np.ndarray,
    face: Box,
    target: Box,
    camera: Camera | Website | None,
    body: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Box]:
    """Return the donor's face and its surroundings, at about the target's size."""
    left, top, width, height = surroundings(face, body=body)
    rows, columns = (
        np.arange(start, start + length).clip(0, side - 1)
        for start, length, side in ((top, height, len(donor)), (left, width, donor.shape[1]))
    )
    person, face = donor[np.ix_(rows, columns)], (face[0] - left, face[1] - top, *face[2:])
    scale = (area(target) / area(face)) ** 0.5

    def zoomed(zoom: float) -> tuple[np.ndarray, Box]:
        size = round(person.shape[1] * zoom), round(len(person) * zoom)
        return resize(person, size), scaled(face, zoom)

    unscaled = rng.random() < _UNSCALED
    if camera:
        forger = 1 if unscaled else rng.uniform(*_DONOR_SCALES)
        person, face = zoomed(scale / forger)
        person, scale = camera.photograph(person, rng), forger
    if not (unscaled and abs(np.log(scale)) < 0.1):
        person, face = zoomed(scale)
        if rng.random() < 0.3:
            centre = face[0] + face[2] / 2, face[1] + face[3] / 2
            turn = cv2.getRotationMatrix2D(centre, rng.uniform(-8, 8), 1)
            person = cv2.warpAffine(
                person, turn, person.shape[1::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
            )
    return person, face


def _place_beside(faces: Sequence[Box], width: int, rng: np.random.Generator) -> list[Box]:
    """Return a free place near the first face, if there is one."""
    x, y, across, down = faces[0]
    for step in rng.permutation([-3.5, -2.5, -1.6, 1.6, 2.5, 3.5]).tolist():
        place = round(x + step * across), y, across, down
        room = place[0] - across // 3, y - down // 2, 5 * across // 3, 3 * down
        if 0 <= place[0] <= width - across and not any(area(intersection(room, f)) for f in faces):
            return [place]
    return []
