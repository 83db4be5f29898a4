"""Save a camera's ignore mask, and its table in the file for ``--cameras``."""

import hashlib
import tomllib
from collections.abc import Sequence
from pathlib import Path

import tomli_w
from PIL import Image

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box

_FOLDER_NAME, _LIST_NAME = "cameras", "cameras.toml"


def save_ignore_mask(scan: Path, pattern: str, size: tuple[int, int], boxes: Sequence[Box]) -> Path:
    """Return the file to give to ``--cameras``."""
    mask = Image.new("L", size)
    for x, y, width, height in boxes:
        mask.paste(255, (x, y, x + width, y + height))
    if len(mask.getcolors() or ()) < 2:
        raise SettingsError("Draw what to ignore first, and leave some of the picture free.")
    # Named by its content, so that an earlier scan's mask stays as it was.
    name = f"mask-{hashlib.sha256(repr(size).encode() + mask.tobytes()).hexdigest()[:12]}.png"
    with OutputFolder(scan / _FOLDER_NAME) as folder, folder.staging() as staged:
        folder.check([_LIST_NAME])
        listed = folder.path / _LIST_NAME
        cameras = tomllib.loads(listed.read_text("utf-8")) if listed.exists() else {}
        cameras.pop(pattern, None)  # the latest goes last, where it overrides the others
        cameras[pattern] = {"ignore_mask": name}
        (staged / _LIST_NAME).write_text(tomli_w.dumps(cameras), "utf-8")
        mask.save(staged / name)
    return listed.absolute()
