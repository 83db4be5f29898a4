"""Write composites, their untouched twins and their controls, in the layout that evaluate reads."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from lbp_torch.lab.dataset import VARIANT_MARK
from lbp_torch.lab.splices.composites import KINDS, Photo, composites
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
    say(f"Finding the faces in {len(paths)} photos")
    photos = [photo for photo in run_jobs(group_photo, paths, workers) if photo]
    root = out / "splices"
    for name in (*KINDS, "masks"):
        (root / name).mkdir(parents=True, exist_ok=True)
    index = root / DETAILS_NAME
    details = json.loads(index.read_bytes()) if index.exists() else {}
    made = 0
    for done, own in enumerate(
        run_jobs(partial(_write, root, photos, count, seed), photos, workers), 1
    ):
        details |= own
        made += sum(name.startswith("spliced/") for name in own)
        say(f"{done}/{len(photos)} photos")
    index.write_text(json.dumps(details, indent=1) + "\n")
    return made, len(paths) - len(photos)


def _write(
    root: Path, photos: Sequence[Photo], count: int, seed: int, host: Photo
) -> dict[str, Any]:
    donors = [photo for photo in photos if photo.source == host.source]
    kinds, details = ["authentic", "control", *["spliced"] * count], {}
    for number, made in enumerate(composites(host, donors, kinds, generator_for(seed, host.name))):
        name = f"{host.name}{VARIANT_MARK}{number}"
        (root / made.kind / f"{name}.jpg").write_bytes(made.jpeg)
        if made.kind == "spliced":
            Image.fromarray(made.mask).save(root / "masks" / f"{name}.png")
        details[f"{made.kind}/{name}.jpg"] = {
            "face": made.faces[made.target],
            "donor": made.donor,
            "colour_matched": made.colour_matched,
        }
    return details
