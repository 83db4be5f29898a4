"""Write composites, their untouched twins and their controls, in the layout that evaluate reads."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.lab.dataset import VARIANT_MARK
from lbp_torch.lab.splices.composites import KINDS, Photo, composites, photo_name
from lbp_torch.lab.splices.photos import DETAILS_NAME, group_photo
from lbp_torch.lab.workers import generator_for, run_jobs


def forge_photos(
    paths: Sequence[Path],
    out: Path,
    *,
    count: int,
    seed: int,
    workers: int,
    say: Callable[[str], None],
) -> tuple[int, int]:
    """Make ``count`` splices on each photo. Returns how many were made, and photos left out."""
    folder, index = OutputFolder(out), f"splices/{DETAILS_NAME}"
    names = {photo_name(path) for path in paths}
    there = (path for kind in (*KINDS, "masks") for path in (out / "splices" / kind).glob("*"))
    ours = (path for path in there if path.stem.rpartition(VARIANT_MARK)[0] in names)
    folder.check([index, *(path.relative_to(out).as_posix() for path in ours)])
    say(f"Finding the faces in {len(paths)} photos")
    photos, made = [photo for photo in run_jobs(group_photo, paths, workers) if photo], 0
    with folder, folder.staging(footage=True) as staged:
        for name in (*KINDS, "masks"):
            (staged / "splices" / name).mkdir(parents=True)
        details = json.loads((out / index).read_bytes()) if (out / index).exists() else {}
        write = partial(_write, staged / "splices", photos, count, seed)
        for done, own in enumerate(run_jobs(write, photos, workers), 1):
            details |= own
            made += sum(name.startswith("spliced/") for name in own)
            say(f"{done}/{len(photos)} photos")
        (staged / index).write_text(json.dumps(details, indent=1) + "\n")
    return made, len(paths) - len(photos)


def _write(
    root: Path, photos: Sequence[Photo], count: int, seed: int, host: Photo
) -> dict[str, Any]:
    donors = [photo for photo in photos if photo.source == host.source]
    kinds, details = ["authentic", "control", *["spliced"] * count], {}
    for number, made in enumerate(composites(host, donors, kinds, generator_for(seed, host.name))):
        name = f"{host.name}{VARIANT_MARK}{number}"
        (root / made.kind / (name + made.suffix)).write_bytes(made.file)
        if made.kind == "spliced":
            Image.fromarray(made.mask).save(root / "masks" / f"{name}.png")
        details[f"{made.kind}/{name}{made.suffix}"] = {
            "face": made.faces[0],
            "saving": made.saving,
            "donor": made.donor,
            "colour_matched": made.colour_matched,
        }
    return details
