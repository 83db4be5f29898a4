"""The `splice` detector's survey: how far each face of a sampled frame is from the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lbp_torch.core.boxes import area, intersection, scaled, touches
from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Box, Status
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.splice.faces import MIN_WIDTH, find_faces
from lbp_torch.detectors.splice.features import has_colour, measure_faces
from lbp_torch.detectors.splice.model import SpliceModel
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import stretch

_EARLY_SAMPLES, _SAMPLE_EVERY = (0, 8, 17), 48
_MIN_SHARE_INSIDE = 0.6


@dataclass(frozen=True, kw_only=True)
class Sighting:
    frame: int
    seconds: float
    box: Box
    others: tuple[Box, ...]
    strength: float
    """Minus infinity unless this is the face that disagrees most."""


@dataclass(frozen=True, kw_only=True)
class Sample:
    frame: int
    seconds: float
    size: tuple[int, int]
    still: bool
    starts_shot: bool
    sightings: tuple[Sighting, ...] = ()
    judged: float = 0.0
    """The share of the given faces that were compared; without any given, all or none."""
    colourless: bool = False


class FaceSurvey:
    def __init__(self, model: SpliceModel, fusion: str, device: torch.device, scope: Scope) -> None:
        self._model, self._fusion, self._device, self._scope = model, fusion, device, scope
        self._shot_start = 0

    def prime(self, batch: FrameBatch) -> None:
        if not batch.continues:
            self._shot_start = batch.start_frame

    def update(self, batch: FrameBatch) -> Iterator[Sample]:
        self.prime(batch)
        size = batch.geometry.width, batch.geometry.height
        for frame, (colour, seconds) in enumerate(
            zip(batch.colours, batch.seconds, strict=True), batch.start_frame
        ):
            age = frame - self._shot_start
            if age in _EARLY_SAMPLES or age % _SAMPLE_EVERY == 0:
                empty = Sample(
                    frame=frame, seconds=seconds, size=size, still=batch.still, starts_shot=not age
                )
                yield self._compare(colour(), empty)

    def finish(self) -> list[Sample]:
        return []

    def _compare(self, rgb: Tensor, sample: Sample) -> Sample:
        zoom = sample.size[0] / rgb.shape[1]  # a huge photo comes reduced
        boxes = self._faces(rgb, sample, zoom)
        shown = [scaled(box, zoom) for box in boxes]
        wanted = [index for index, box in enumerate(shown) if touches(box, self._scope.region)]
        if len(boxes) < 2 or not wanted:
            return sample
        if not has_colour(rgb, boxes):
            return replace(sample, colourless=True)
        features = measure_faces(rgb, boxes, self._device)
        strengths = self._model.strengths(features, self._fusion).tolist()
        sightings = (
            Sighting(
                frame=sample.frame,
                seconds=sample.seconds,
                box=shown[index],
                others=tuple(shown[:index] + shown[index + 1 :]),
                # One odd face lifts the others' margins too.
                strength=strengths[index] if strengths[index] == max(strengths) else -np.inf,
            )
            for index in wanted
        )
        judged = len(boxes) / len(self._scope.faces or boxes)
        return replace(sample, sightings=tuple(sightings), judged=judged)

    def _faces(self, rgb: Tensor, sample: Sample, zoom: float) -> list[Box]:
        if self._scope.faces is None:
            boxes = find_faces(rgb, still=sample.still, device=self._device)
        else:
            given = (_inside(box, *sample.size) for box in self._scope.faces)
            boxes = [scaled(box, 1 / zoom) for box in given if box[2] >= MIN_WIDTH]
        if self._scope.ignore is None or not boxes:
            return boxes
        ignored = stretch(self._scope.ignore, *rgb.shape[:2])
        return [(x, y, w, h) for x, y, w, h in boxes if not ignored[y : y + h, x : x + w].any()]


def _inside(box: Box, width: int, height: int) -> Box:
    """Trim a given box that overhangs a little, as face finders' often do."""
    trimmed = intersection(box, (0, 0, width, height))
    if area(trimmed) < _MIN_SHARE_INSIDE * area(box):
        raise MediaError(
            f"The face box {list(box)} lies outside this {width}x{height} picture. A box is x, y, "
            "width and height, in the picture as it is displayed.",
            Status.REFUSED,
        )
    return trimmed
