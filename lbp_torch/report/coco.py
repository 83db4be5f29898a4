"""Masks as a COCO dataset."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lbp_torch.core.results import Finding, MaskSource
from lbp_torch.core.version import __version__
from lbp_torch.report.drawing import mask_at


def coco_document(
    *,
    description: str,
    sha256: str,
    width: int,
    height: int,
    frames: range,
    categories: Sequence[str],
    masks: Mapping[str, Sequence[MaskSource]],
    findings: Sequence[Finding],
    score: float,
) -> dict[str, Any]:
    """Return an image per frame, and an annotation per frame and kind of finding.

    ``score``, the file's, goes to a mask that no finding covers.
    """
    size = {"width": width, "height": height}
    annotations = [
        {
            "id": number,
            "image_id": frame + 1,
            "category_id": categories.index(kind) + 1,
            **_region(mask),
            "score": max(_scores(findings, kind, frame), default=score),
        }
        for number, (frame, kind, mask) in enumerate(_flagged(frames, masks), 1)
    ]
    return {
        "info": {"description": description, "sha256": sha256, "version": __version__},
        "licenses": [],
        "categories": [{"id": number, "name": name} for number, name in enumerate(categories, 1)],
        "images": [
            {"id": frame + 1, "file_name": f"{frame:05}.png", "frame": frame, **size}
            for frame in frames
        ],
        "annotations": annotations,
    }


def _flagged(
    frames: range, masks: Mapping[str, Sequence[MaskSource]]
) -> Iterator[tuple[int, str, np.ndarray]]:
    for frame in frames:
        for kind, sources in masks.items():
            if (mask := mask_at(sources, frame)) is not None and mask.any():
                yield frame, kind, mask


def _scores(findings: Sequence[Finding], kind: str, frame: int) -> list[float]:
    return [f.score for f in findings if f.kind == kind and f.start_frame <= frame <= f.end_frame]


def _region(mask: np.ndarray) -> dict[str, Any]:
    (left, right), (top, bottom) = (
        np.flatnonzero(mask.any(axis))[[0, -1]].tolist() for axis in (0, 1)
    )
    return {
        "bbox": [left, top, right - left + 1, bottom - top + 1],
        "area": int(mask.sum()),
        "segmentation": {"size": list(mask.shape), "counts": _run_lengths(mask)},
        # COCO's own data keeps run lengths for crowds. But its readers go by the segmentation's
        # type, and leave crowds out of training and scoring; and polygons cannot have holes.
        "iscrowd": 0,
    }


def _run_lengths(mask: np.ndarray) -> list[int]:
    """Down the columns, starting with a run of background."""
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return list(np.diff(changes, prepend=0, append=mask.size).tolist())
