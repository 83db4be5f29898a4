"""Read one file once on one device, feed the detectors, and form the verdict."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import (
    MIN_VIDEO_FRAMES,
    DetectorResult,
    Note,
    Result,
    Status,
    Verdict,
    file_verdict,
)
from lbp_torch.detectors.protocol import Detector
from lbp_torch.detectors.registry import PHOTO_DETECTORS
from lbp_torch.detectors.shots import ShotSplitter
from lbp_torch.media.feed import feed
from lbp_torch.media.frames import Frame, Reader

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


class Pass(NamedTuple):
    result: Result
    needs_cpu: bool


def one_pass(
    reader: Reader,
    detectors: dict[str, Detector],
    *,
    device: torch.device,
    ignore: Tensor | None = None,
    batch_size: int | None = None,
    progress: Progress | None = None,
) -> Pass:
    result, shots = Result(path=None, status=Status.OK), ShotSplitter()
    frames = _observe(reader, result, ignore, progress)
    try:
        with closing(feed(frames, device=device, batch_size=batch_size)) as batches:
            for shot in (shot for batch in batches for shot in shots.split(batch)):
                for name, detector in detectors.items():
                    if name in PHOTO_DETECTORS or not shot.still:
                        detector.update(shot)
    except MediaError as error:
        unread = Result(
            path=None, media=reader.log.media, status=error.status, reasons=[str(error)]
        )
        return Pass(unread, needs_cpu=False)

    result.notes += shots.cuts
    result.media, result.facts = reader.log.media, reader.log.facts
    if reader.log.problems:
        result.status, result.reasons = Status.PARTIAL, list(reader.log.problems)
    needs_cpu = _conclude(result, detectors)
    result.notes.sort(key=lambda note: note.start_frame)
    return Pass(result, needs_cpu)


def _observe(
    reader: Reader, result: Result, ignore: Tensor | None, progress: Progress | None
) -> Iterator[Frame]:
    """Pass frames through, recording their number, size and faults."""
    last = None
    for index, frame in enumerate(reader.frames()):
        if progress:
            progress(min(1.0, frame.seconds / (reader.log.expected_seconds or math.inf)))
        if last is None:
            result.width, result.height = frame.geometry.width, frame.geometry.height
            _check_mask_fits(ignore, result.width, result.height)
        elif frame.luma.shape != last.luma.shape:
            text = "The stored picture changes to {1}x{0} here.".format(*frame.luma.shape)
            result.notes.append(Note.at(index, frame.seconds, kind="size_change", text=text))
        if frame.fault and result.notes and _extends(result.notes[-1], frame.fault, index):
            result.notes[-1] = replace(result.notes[-1], end_frame=index, end_seconds=frame.seconds)
        elif frame.fault:
            text = _FAULT_TEXTS[frame.fault]
            result.notes.append(Note.at(index, frame.seconds, kind=frame.fault, text=text))
        result.frames, result.duration_seconds, last = index + 1, frame.seconds, frame
        yield frame


def _check_mask_fits(ignore: Tensor | None, width: int, height: int) -> None:
    if ignore is not None:
        mask_height, mask_width = ignore.shape
        if abs(mask_width * height / (mask_height * width) - 1) > _ASPECT_TOLERANCE:
            raise MediaError(
                f"The ignore mask is {mask_width}x{mask_height}, a different shape from this "
                f"{width}x{height} picture, so it cannot be placed.",
                Status.REFUSED,
            )


def _conclude(result: Result, detectors: dict[str, Detector]) -> bool:
    """Fill in the verdicts, and return whether any needs the CPU's word."""
    if result.media == "video" and result.frames < MIN_VIDEO_FRAMES:
        reason = f"The video has {result.frames} frame(s); {MIN_VIDEO_FRAMES} are needed."
        if result.status == Status.OK:
            result.status = Status.TOO_SHORT
        result.reasons.append(reason)
        outcome = DetectorResult(verdict=Verdict.NOT_APPLICABLE, reason=reason)
        result.detectors = dict.fromkeys(detectors, outcome)
        return False
    needs_cpu = False
    for name, detector in detectors.items():
        if result.media == "image" and name not in PHOTO_DETECTORS:
            result.detectors[name] = _NEEDS_VIDEO
            continue
        report = detector.finish(result.frames)
        needs_cpu |= report.needs_cpu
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
    return needs_cpu


def _reasons(outcomes: list[DetectorResult]) -> list[str]:
    undecided = [outcome for outcome in outcomes if outcome.verdict == Verdict.INCONCLUSIVE]
    applied = [outcome for outcome in outcomes if outcome is not _NEEDS_VIDEO]
    return list(dict.fromkeys(o.reason for o in undecided or applied or outcomes if o.reason))


def _extends(note: Note, kind: str, frame: int) -> bool:
    return note.kind == kind and note.end_frame == frame - 1
