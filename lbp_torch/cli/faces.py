"""Face boxes that the user gives."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box
from lbp_torch.core.settings import face_boxes


def given_faces(options: argparse.Namespace) -> dict[str, tuple[Box, ...]]:
    """Return the boxes by each file's real path."""
    if (options.face or options.faces) and "splice" not in options.detectors:
        raise SettingsError("face boxes are for the splice detector")
    faces = _read(options.faces) if options.faces else {}
    if options.face:
        if len(options.paths) > 1 or not options.paths[0].is_file():
            raise SettingsError("--face is for one file; for several, give --faces")
        boxes = face_boxes([text.replace(",", " ").split() for text in options.face])
        faces[os.path.realpath(options.paths[0])] = boxes
    return faces


def _read(path: Path) -> dict[str, tuple[Box, ...]]:
    def once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entries := dict(pairs)) < len(pairs):
            raise ValueError("it names a file twice")
        return entries

    example = '{"photo.jpg": [[x, y, width, height], ...]}'
    try:
        entries = json.loads(path.read_bytes(), object_pairs_hook=once)
    except ValueError as error:
        raise SettingsError(f"{path} must be JSON like {example}: {error}") from error
    if not isinstance(entries, dict):
        raise SettingsError(f"{path} must be JSON like {example}")
    faces = {}
    for name, boxes in entries.items():
        if not (path.parent / name).is_file():
            raise SettingsError(
                f"{path} names {name!r}, which is no file in or under its own folder"
            )
        try:
            faces[os.path.realpath(path.parent / name)] = face_boxes(boxes)
        except SettingsError as error:
            raise SettingsError(f"{path}, {name!r}: {error}") from error
    return faces
