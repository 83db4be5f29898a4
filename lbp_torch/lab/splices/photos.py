"""Folders of photos: groups to make composites from, and labelled sets such as DSO-1."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lbp_torch.archive.discovery import media_in
from lbp_torch.core.errors import InputError, MediaError
from lbp_torch.detectors.splice.faces import find_faces
from lbp_torch.detectors.splice.features import has_colour
from lbp_torch.lab.splices.composites import KINDS, Photo
from lbp_torch.media.geometry import stretch
from lbp_torch.media.mask_image import read_mask
from lbp_torch.media.still import StillReader, is_still

DETAILS_NAME = "composites.json"


@dataclass(frozen=True, kw_only=True)
class Labelled:
    path: Path
    kind: str
    mask_path: Path | None = None
    black_is_forged: bool = False
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.path.name}"

    @property
    def scene(self) -> str:
        return str(self.details.get("scene") or self.path.stem.partition("@")[0])

    @property
    def is_located(self) -> bool:
        """Whether it is known which faces, if any, are foreign."""
        return self.kind != "spliced" or self.mask_path is not None or "face" in self.details

    def mask(self, width: int, height: int) -> np.ndarray | None:
        """Without a file, the box that the details give for a spliced face stands in."""
        if self.mask_path is None:
            if self.kind != "spliced" or not self.is_located:
                return None
            (x, y, across, down), mask = self.details["face"], np.zeros((height, width), bool)
            mask[y : y + down, x : x + across] = True
            return mask
        return (stretch(read_mask(self.mask_path), height, width) ^ self.black_is_forged).numpy()


def group_photo(path: Path) -> Photo | None:
    """Return a photo with its faces, if the detector applies to it. Its folder names its source."""
    try:
        rgb = torch.from_numpy(StillReader(path).read()[0])
    except MediaError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    with torch.inference_mode():
        faces = find_faces(rgb, still=True)
        usable = len(faces) >= 2 and has_colour(rgb, faces)
    return Photo(path=path, source=path.parent.name, faces=tuple(faces)) if usable else None


def photos_in(folder: Path) -> list[Path]:
    return [path for path in media_in([folder]) if is_still(path)] if folder.is_dir() else []


def read_labelled(folder: Path) -> list[Labelled]:
    """Read ``splices/`` as forge writes it, or else DSO-1 as it is distributed."""
    root = folder / "splices"
    if not root.is_dir():
        return _read_dso1(folder)
    index = root / DETAILS_NAME
    details = json.loads(index.read_bytes()) if index.exists() else {}
    masks = {path.stem: path for path in photos_in(root / "masks")}
    return [
        Labelled(
            path=path,
            kind=kind,
            mask_path=masks.get(path.stem) if kind == "spliced" else None,
            details=details.get(f"{kind}/{path.name}", {}),
        )
        for kind in KINDS
        for path in photos_in(root / kind)
    ]


def _read_dso1(folder: Path) -> list[Labelled]:
    untouched = sorted(folder.glob("DSO-1/normal-*")) or sorted(folder.glob("normal-*"))
    if not untouched:
        return []
    pictures = untouched[0].parent
    beside = pictures.resolve().parent
    masks = {path.stem: path for path in beside.glob("DSO-1*[Mm]ask*/splicing-*")}
    return [Labelled(path=path, kind="authentic") for path in untouched] + [
        Labelled(path=path, kind="spliced", mask_path=masks.get(path.stem), black_is_forged=True)
        for path in sorted(pictures.glob("splicing-*"))
    ]
