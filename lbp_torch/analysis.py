"""Read one file once, feed the detectors, and form the verdict."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lbp_torch.detectors.protocol import Detector
from lbp_torch.detectors.registry import PHOTO_DETECTORS, Resources, make_detectors
from lbp_torch.detectors.removal.model import load_model
from lbp_torch.detectors.repeats.sound import add_sound
from lbp_torch.detectors.shots import ShotSplitter
from lbp_torch.detectors.splice.model import load_splice_model
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.decord_reader import DecordReader, require_decord
from lbp_torch.media.frames import Frame, MediaError, Reader, batches
from lbp_torch.media.mask_image import read_mask
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.media.sound import read_sound
from lbp_torch.media.still import StillReader, is_still
from lbp_torch.model_paths import models_used
from lbp_torch.provenance import file_sha256, provenance_of
from lbp_torch.results import (
    MIN_VIDEO_FRAMES,
    Box,
    DetectorResult,
    Note,
    Result,
    Status,
    Verdict,
    file_verdict,
)
from lbp_torch.settings import (
    DETECTORS,
    METHODS,
    PaperSettings,
    Settings,
    SettingsError,
    check_device,
    face_boxes,
)

Progress = Callable[[float], None]
"""Called for every frame, with the share of a file that is done."""

_ASPECT_TOLERANCE = 0.02
_NEEDS_VIDEO = DetectorResult(
    verdict=Verdict.NOT_APPLICABLE, reason="This detector needs video, not a still image."
)
_FAULT_TEXTS = {
    "damage": "These frames are damaged or built on damaged ones, and were not examined.",
    "decoder": "decord repeated, lost or displaced these frames, and they were not examined.",
}


def analyze(
    source: str | os.PathLike[str] | Tensor | np.ndarray,
    *,
    method: str = METHODS[0],
    detectors: Iterable[str] = DETECTORS,
    device: str | torch.device = "auto",
    decoder: str = "pyav",
    sensitivity: str = "normal",
    model: str | os.PathLike[str] | None = None,
    ignore_mask: str | os.PathLike[str] | None = None,
    faces: Iterable[Iterable[float]] | None = None,
    paper: PaperSettings | None = None,
    frames_per_second: float = 25.0,
    batch_size: int | None = None,
) -> Result:
    """Examine a video or a photo: a file, or uint8 pixels.

    Pixels are ``(T, H, W)``, ``(T, H, W, 3)`` or ``(T, 3, H, W)``, or ``(H, W, 3)`` for a photo.
    The options are those of ``lbp-torch scan``. ``faces`` holds (x, y, width, height) boxes to use
    instead of the faces found. ``frames_per_second`` times frames given in memory. ``batch_size``
    changes speed and memory, never the result.

    A bad file does not raise: its result has a ``status`` and ``reasons``.

    Raises:
        SettingsError: If an option, or the shape or dtype of the frames, is wrong.
    """
    settings = Settings(
        method=method,
        detectors=(detectors,) if isinstance(detectors, str) else tuple(detectors),
        decoder=decoder,
        sensitivity=sensitivity,
        model=None if model is None else os.fspath(model),
        ignore_mask=None if ignore_mask is None else os.fspath(ignore_mask),
        paper=paper or PaperSettings(),
    )
    analyzer = Analyzer(settings, device=device, batch_size=batch_size)
    boxes = None if faces is None else face_boxes(faces)
    if boxes is not None and "splice" not in settings.detectors:
        raise SettingsError("face boxes are for the splice detector")
    if isinstance(source, Tensor | np.ndarray):
        return analyzer.read(ArrayReader(source, frames_per_second=frames_per_second), faces=boxes)
    return analyzer.file(Path(source), faces=boxes)


class Analyzer:
    """Checks the settings and loads what they name once, for any number of files."""

    def __init__(
        self,
        settings: Settings,
        *,
        device: str | torch.device = "auto",
        batch_size: int | None = None,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise SettingsError(f"batch_size must be at least 1, got {batch_size}")
        if settings.decoder == "decord":
            require_decord()
        self.settings, self.device, self._batch_size = settings, pick_device(device), batch_size
        ignore = None
        if settings.ignore_mask is not None:
            ignore = _read_ignore_mask(Path(settings.ignore_mask))
        self.provenance = provenance_of(settings) | {"device": str(self.device)}
        models = models_used(settings)
        self.resources = Resources(
            settings=settings,
            ignore=ignore,
            removal_model=load_model(models["removal"], self.device)
            if "removal" in models
            else None,
            splice_model=load_splice_model(models["splice"], self.device)
            if "splice" in models
            else None,
        )

    def file(self, path: Path, faces: Sequence[Box] | None = None) -> Result:
        result = self.examine(path, faces=faces)
        result.path, result.sha256 = str(path), file_sha256(path)
        return result

    def examine(
        self,
        path: Path,
        progress: Progress | None = None,
        faces: Sequence[Box] | None = None,
        batch_size: int | None = None,
    ) -> Result:
        """Analyse a file's content. Naming it is left to the caller."""
        reader: Reader = (
            DecordReader(path) if self.settings.decoder == "decord" else PyAVReader(path)
        )
        if is_still(path):
            reader = StillReader(path)
        result = self.read(reader, progress, faces=faces, batch_size=batch_size)
        sound = partial(read_sound, path, reader.log.origin_seconds)
        result.findings, result.notes = add_sound(result.findings, result.notes, sound)
        return result

    @torch.inference_mode()
    def read(
        self,
        reader: Reader,
        progress: Progress | None = None,
        detectors: dict[str, Detector] | None = None,
        faces: Sequence[Box] | None = None,
        batch_size: int | None = None,
    ) -> Result:
        """Run the detectors that the settings name, or the given ones, over a reader's frames."""
        provenance = self.provenance | {"decoder": reader.log.decoder}
        if faces is not None:
            provenance["faces"] = [list(box) for box in faces]
        result = Result(path=None, status=Status.OK, provenance=provenance)
        detectors = detectors or make_detectors(self.resources, faces)
        shots = ShotSplitter()
        try:
            frames = self._observe(reader, result, progress)
            for batch in batches(
                frames, device=self.device, batch_size=batch_size or self._batch_size
            ):
                for shot in shots.split(batch):
                    for name, detector in detectors.items():
                        if name in PHOTO_DETECTORS or not shot.still:
                            detector.update(shot)
        except MediaError as error:
            return Result(
                path=None,
                media=reader.log.media,
                status=error.status,
                reasons=[str(error)],
                provenance=provenance,
            )

        result.notes += shots.cuts
        result.media, result.facts = reader.log.media, reader.log.facts
        if reader.log.problems:
            result.status, result.reasons = Status.PARTIAL, list(reader.log.problems)
        _conclude(result, detectors)
        result.notes.sort(key=lambda note: note.start_frame)
        return result

    def _observe(
        self, reader: Reader, result: Result, progress: Progress | None
    ) -> Iterator[Frame]:
        """Pass frames through, recording their number, size and faults."""
        last = None
        for index, frame in enumerate(reader.frames()):
            if progress:
                progress(min(1.0, frame.seconds / (reader.log.expected_seconds or math.inf)))
            if last is None:
                result.width, result.height = frame.geometry.width, frame.geometry.height
                self._check_mask_fits(result.width, result.height)
            elif frame.luma.shape != last.luma.shape:
                text = "The stored picture changes to {1}x{0} here.".format(*frame.luma.shape)
                result.notes.append(Note.at(index, frame.seconds, kind="size_change", text=text))
            if frame.fault and result.notes and _extends(result.notes[-1], frame.fault, index):
                result.notes[-1] = replace(
                    result.notes[-1], end_frame=index, end_seconds=frame.seconds
                )
            elif frame.fault:
                text = _FAULT_TEXTS[frame.fault]
                result.notes.append(Note.at(index, frame.seconds, kind=frame.fault, text=text))
            result.frames, result.duration_seconds, last = index + 1, frame.seconds, frame
            yield frame

    def _check_mask_fits(self, width: int, height: int) -> None:
        if self.resources.ignore is not None:
            mask_height, mask_width = self.resources.ignore.shape
            if abs(mask_width * height / (mask_height * width) - 1) > _ASPECT_TOLERANCE:
                raise MediaError(
                    f"The ignore mask is {mask_width}x{mask_height}, a different shape from this "
                    f"{width}x{height} picture, so it cannot be placed.",
                    Status.REFUSED,
                )


@cache
def shared_analyzer(settings: Settings, device: str) -> Analyzer:
    """Return this process's analyzer, so that a worker loads the model once for all its files."""
    return Analyzer(settings, device=device)


def pick_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    check_device(str(name))
    device, gpus = torch.device(name), torch.cuda.device_count() if name != "cpu" else 0
    if device.type == "cuda" and (device.index or 0) >= gpus:
        raise SettingsError(f"cannot use {device}: PyTorch sees {gpus or 'no'} CUDA GPU(s) here")
    return device


def _conclude(result: Result, detectors: dict[str, Detector]) -> None:
    if result.media == "video" and result.frames < MIN_VIDEO_FRAMES:
        reason = f"The video has {result.frames} frame(s); {MIN_VIDEO_FRAMES} are needed."
        if result.status == Status.OK:
            result.status = Status.TOO_SHORT
        result.reasons.append(reason)
        outcome = DetectorResult(verdict=Verdict.NOT_APPLICABLE, reason=reason)
        result.detectors = dict.fromkeys(detectors, outcome)
        return
    for name, detector in detectors.items():
        if result.media == "image" and name not in PHOTO_DETECTORS:
            result.detectors[name] = _NEEDS_VIDEO
            continue
        report = detector.finish(result.frames)
        result.detectors[name] = report.outcome
        result.findings += report.findings
        result.notes += report.notes
        result.masks[name] = report.masks
        result.scores[name] = report.scores
    outcomes = result.detectors.values()
    result.findings.sort(key=lambda finding: (-finding.score, finding.start_frame))
    result.score = max(outcome.score for outcome in outcomes)
    result.verdict = file_verdict(outcome.verdict for outcome in outcomes)
    if result.verdict == Verdict.INCONCLUSIVE:
        result.reasons += _reasons(list(outcomes))


def _reasons(outcomes: list[DetectorResult]) -> list[str]:
    undecided = [outcome for outcome in outcomes if outcome.verdict == Verdict.INCONCLUSIVE]
    applied = [outcome for outcome in outcomes if outcome is not _NEEDS_VIDEO]
    return list(dict.fromkeys(o.reason for o in undecided or applied or outcomes if o.reason))


def _extends(note: Note, kind: str, frame: int) -> bool:
    return note.kind == kind and note.end_frame == frame - 1


def _read_ignore_mask(path: Path) -> Tensor:
    ignore = read_mask(path)
    if ignore.all() or not ignore.any():
        raise SettingsError(
            f"the mask {path} marks {'everything' if ignore.any() else 'nothing'}: paint what "
            "to ignore white, on black or on a transparent background"
        )
    return ignore
