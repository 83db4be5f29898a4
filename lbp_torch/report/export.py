"""Full-length overlays, masks and COCO annotations, from stored results."""

import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from lbp_torch.archive.locations import Stamp
from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.archive.outputs.released import released_export
from lbp_torch.archive.store.evidence import unpack
from lbp_torch.archive.store.rows import Listed
from lbp_torch.archive.worker import Progress
from lbp_torch.core.errors import OutputError
from lbp_torch.core.hashing import file_sha256
from lbp_torch.core.results import Result
from lbp_torch.detectors.registry import SPECS
from lbp_torch.report import drawing
from lbp_torch.report.coco import coco_document
from lbp_torch.report.wording import clock

_OVERLAY_OPTIONS = {"crf": "16", "preset": "superfast", "bf": "0"}


class Export:
    """One file's export, into a folder of its own. Making one checks that nothing is in its way."""

    def __init__(self, file: Listed, target: Path, formats: Collection[str]) -> None:
        self.file, self._formats = file, formats
        # The hash keeps apart files of one name, and the rest is safe on any file system.
        stem = re.sub(r"[^\w-]+", "_", file.location.stem).strip("-_")[:50]
        self.path = target / f"{stem or 'file'}-{str(file.result.sha256)[:12]}"
        self._folder().check(self._names(file.result))

    def __call__(self, slot: int, progress: Progress) -> str | OSError | None:
        """As a worker's task."""
        try:
            return self.write()
        except OSError as error:
            return error

    def write(self) -> str | None:
        """Return what could not be done."""
        result, problem = unpack(self.file.result, self.file.analysis), None
        with self._folder() as out, out.staging() as staged:
            for inner, stream in _streams(result):
                (folder := staged / inner).mkdir(exist_ok=True)
                if "masks" in self._formats:
                    _write_masks(folder / "masks", stream)
                if "coco" in self._formats:
                    _write_coco(folder / "coco.json", stream)
                if "overlay" in self._formats and not problem:
                    problem = _write_overlay(folder / _overlay_name(result), self.file, stream)
            if "masks" in self._formats:  # those of a longer stretch, from an earlier scan
                out.remove(n for n in out.names if "masks/" in n and not (staged / n).exists())
        return problem

    def tidy(self) -> None:
        """Remove what a worker that was stopped has left."""
        if self.path.exists():
            with suppress(OSError, OutputError), self._folder():
                pass

    def _folder(self) -> OutputFolder:
        return OutputFolder(self.path, recognise=released_export)

    def _names(self, result: Result) -> Iterator[str]:
        for inner, stream in _streams(result):
            names = {
                "overlay": [_overlay_name(result)],
                "coco": ["coco.json"],
                "masks": (f"masks/{frame:05}.png" for frame in stream.frame_numbers),
            }
            yield from (inner + name for kind in self._formats for name in names[kind])


def _streams(result: Result) -> list[tuple[str, Result]]:
    others = [(f"stream-{index}/", result.of_stream(index)) for index in result.other_streams]
    return [(inner, own) for inner, own in (("", result.of_stream()), *others) if own.frames]


def _overlay_name(result: Result) -> str:
    return "overlay.png" if result.media == "image" else "overlay.mp4"


def _flagged(result: Result, frame: int) -> np.ndarray | None:
    return drawing.mask_at((source for own in result.masks.values() for source in own), frame)


def _write_masks(folder: Path, result: Result) -> None:
    folder.mkdir()
    nothing = _png(np.zeros((result.height, result.width), bool))
    for frame in result.frame_numbers:
        mask = _flagged(result, frame)
        (folder / f"{frame:05}.png").write_bytes(nothing if mask is None else _png(mask))


def _png(mask: np.ndarray) -> bytes:
    picture = Image.fromarray(mask.view(np.uint8))
    picture.putpalette([0, 0, 0, 255, 255, 255])  # object 1, as in DAVIS, but shown white
    picture.save(saved := io.BytesIO(), "png")
    return saved.getvalue()


def _write_coco(path: Path, result: Result) -> None:
    document = coco_document(
        description=str(result.path),
        sha256=str(result.sha256),
        width=result.width,
        height=result.height,
        frames=result.frame_numbers,
        categories=list(SPECS),
        masks=result.masks,
        findings=result.findings,
        score=result.score,
    )
    path.write_text(json.dumps(document))


def _write_overlay(path: Path, file: Listed, result: Result) -> str | None:
    if not file.location.is_file():
        return "no overlay, because the file is no longer there"
    stamp, size = Stamp.of(file.location.stat()), (result.width, result.height)
    if file_sha256(file.location) != result.sha256:
        return "no overlay, because the file has changed since the scan"
    marked = (
        (drawing.with_mask(drawing.shown(frame, size), _flagged(result, frame.number)), frame)
        for frame in drawing.frames_of(file.location, result, result.frame_numbers)
    )
    if result.media == "image":
        next(marked)[0].save(path)
    else:
        with drawing.video_writer(path, "libx264", size, _OVERLAY_OPTIONS) as write:
            for picture, frame in marked:
                label = f"Frame {frame.number}  {clock(frame.seconds)}"
                drawing.labelled(picture, label, (0, result.height), min(size) // 28)
                write(np.asarray(picture), frame.seconds - result.start_seconds)
    if Stamp.of(file.location.stat()) != stamp:
        path.unlink()
        return "no overlay, because the file changed while it was read"
    return None
