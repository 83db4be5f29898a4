"""Save a camera's ignore mask, and its table in the file for ``--cameras``."""

import hashlib
import tomllib
from collections.abc import Sequence
from pathlib import Path

import tomli_w
from PIL import Image

from lbp_torch.archive.discovery import matching
from lbp_torch.archive.locations import as_path
from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.archive.store.results import Store
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box
from lbp_torch.pipeline.scope import have_one_shape

_FOLDER_NAME, _LIST_NAME = "cameras", "cameras.toml"


def count_fitting(store: Store, pattern: str, size: tuple[int, int]) -> int:
    """A scan would refuse a file that the mask does not fit, so that is refused here."""
    locations = (as_path(location) for _, location, _ in store.entries())
    files = [*filter(None, (store.file_at(own) for own in locations if matching(own, [pattern])))]
    for file in files:
        if (result := file.result).frames and not have_one_shape(
            size, (result.width, result.height)
        ):
            raise SettingsError(
                f"That also takes in {file.path}, whose picture has another shape. Name the "
                "camera's files more narrowly, as in gate/cam2-*.mp4."
            )
    return len(files)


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
