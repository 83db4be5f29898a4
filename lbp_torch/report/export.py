"""Full-length overlays, masks and COCO annotations, from stored results."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lbp_torch.archive.discovery import Stamp
from lbp_torch.archive.evidence_codec import unpack
from lbp_torch.archive.output import replacing
from lbp_torch.archive.store import Listed, Store
from lbp_torch.core.results import MaskSource
from lbp_torch.core.settings import DETECTORS
from lbp_torch.core.version import __version__
from lbp_torch.pipeline.provenance import file_sha256
from lbp_torch.report import drawing

_OVERLAY_OPTIONS = {"crf": "16", "preset": "veryfast", "bf": "0"}
Masks = dict[str, list[MaskSource]]


def export_file(store: Store, file: Listed, target: Path, formats: Collection[str]) -> str | None:
    """Write into the file's own folder under ``target``. Returns what could not be done."""
    folder, masks = target / folder_name(file), unpack(store.evidence(file.analysis))[0]
    everything = [source for own in masks.values() for source in own]
    folder.mkdir(parents=True, exist_ok=True)
    if "masks" in formats:
        _write_masks(folder / "masks", file.record, everything)
    if "coco" in formats:
        with replacing(folder / "coco.json") as text:
            json.dump(_coco(file, masks), text)
    return _write_overlay(folder, file, everything) if "overlay" in formats else None


def folder_name(file: Listed) -> str:
    """The hash keeps apart files of one name, and the rest is safe on any file system."""
    stem = re.sub(r"[^\w-]+", "_", file.location.stem).strip("-_")[:50]
    return f"{stem or 'file'}-{file.record['sha256'][:12]}"


def _write_masks(folder: Path, record: dict[str, Any], masks: Sequence[MaskSource]) -> None:
    folder.mkdir(exist_ok=True)
    nothing = np.zeros((record["height"], record["width"]), bool)
    for frame in range(record["frames"]):
        mask = drawing.mask_at(masks, frame)
        picture = Image.fromarray((nothing if mask is None else mask).view(np.uint8))
        picture.putpalette([0, 0, 0, 255, 255, 255])  # object 1, as in DAVIS, but shown white
        picture.save(folder / f"{frame:05}.png")


def _write_overlay(folder: Path, file: Listed, masks: Sequence[MaskSource]) -> str | None:
    record, size = file.record, (file.record["width"], file.record["height"])
    if not file.location.is_file():
        return "no overlay, because the file is no longer there"
    stamp = Stamp.of(file.location.stat())
    if file_sha256(file.location) != record["sha256"]:
        return "no overlay, because the file has changed since the scan"
    marked = (
        (
            drawing.with_mask(drawing.shown(frame, size), drawing.mask_at(masks, index)),
            frame.seconds,
        )
        for index, frame in enumerate(drawing.frames_of(file.location, record["media"]))
    )
    suffix = "png" if record["media"] == "image" else "mp4"
    partial = folder / f"partial.{suffix}"
    try:
        if record["media"] == "image":
            next(marked)[0].save(partial)
        else:
            with drawing.video_writer(partial, "libx264", size, _OVERLAY_OPTIONS) as write:
                for picture, seconds in marked:
                    write(np.asarray(picture), seconds)
        if Stamp.of(file.location.stat()) != stamp:
            return "no overlay, because the file changed while it was read"
        partial.replace(folder / f"overlay.{suffix}")
    finally:
        partial.unlink(missing_ok=True)
    return None


def _coco(file: Listed, masks: Masks) -> dict[str, Any]:
    """An image per frame, and an annotation per frame and kind of finding."""
    record = file.record
    size = {"width": record["width"], "height": record["height"]}
    return {
        "info": {"description": file.path, "sha256": record["sha256"], "version": __version__},
        "licenses": [],
        "categories": [{"id": number, "name": name} for number, name in enumerate(DETECTORS, 1)],
        "images": [
            {"id": frame + 1, "file_name": f"{frame:05}.png", "frame": frame, **size}
            for frame in range(record["frames"])
        ],
        "annotations": [{"id": n, **one} for n, one in enumerate(_annotations(record, masks), 1)],
    }


def _annotations(record: dict[str, Any], masks: Masks) -> Iterator[dict[str, Any]]:
    for frame in range(record["frames"]):
        for kind, own in masks.items():
            if (mask := drawing.mask_at(own, frame)) is None or not mask.any():
                continue
            (left, right), (top, bottom) = (
                np.flatnonzero(mask.any(axis))[[0, -1]].tolist() for axis in (0, 1)
            )
            scores = [
                finding["score"]
                for finding in record["findings"]
                if finding["kind"] == kind
                and finding["start_frame"] <= frame <= finding["end_frame"]
            ]
            yield {
                "image_id": frame + 1,
                "category_id": DETECTORS.index(kind) + 1,
                "bbox": [left, top, right - left + 1, bottom - top + 1],
                "area": int(mask.sum()),
                "segmentation": {"size": list(mask.shape), "counts": _run_lengths(mask)},
                "iscrowd": 0,
                "score": max(scores, default=record["score"]),
            }


def _run_lengths(mask: np.ndarray) -> list[int]:
    """Down the columns, starting with a run of background."""
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return list(np.diff(changes, prepend=0, append=mask.size).tolist())
