"""Face boxes that the user gives for a scan's files."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box
from lbp_torch.core.settings import face_boxes
from lbp_torch.pipeline.options import path_of

_EXAMPLE = '{"photo.jpg": [[x, y, width, height], ...]}'


def faces_by_file(given: Any) -> dict[str, tuple[Box, ...]]:
    """Take boxes by file name, or a JSON file of them. Returns them by each file's real path."""
    if isinstance(given, Mapping):
        return _checked(given, Path(), "faces")
    path = path_of(f"faces, if not like {_EXAMPLE},", given)
    try:
        entries = json.loads(path.read_bytes(), object_pairs_hook=_once)
    except (ValueError, OSError) as error:
        raise SettingsError(f"{path} must be JSON like {_EXAMPLE}: {error}") from error
    if not isinstance(entries, dict):
        raise SettingsError(f"{path} must be JSON like {_EXAMPLE}")
    return _checked(entries, path.parent, str(path))


def _checked(entries: Mapping[Any, Any], folder: Path, source: str) -> dict[str, tuple[Box, ...]]:
    faces = {}
    for name, boxes in entries.items():
        if not (path := folder / path_of(f"each name in {source}", name)).is_file():
            raise SettingsError(f"{source} names {name!r}, which is no file in {folder.absolute()}")
        try:
            faces[os.path.realpath(path)] = face_boxes(boxes)
        except SettingsError as error:
            raise SettingsError(f"{source}, {name!r}: {error}") from error
    return faces


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) < len(pairs):
        raise ValueError("it names a file twice")
    return entries
