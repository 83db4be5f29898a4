"""The `splice` detector's survey: how far each face of a sampled frame is from the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lbp_torch import ops
from lbp_torch.core.boxes import area, intersection, scaled, touches
from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Box, Status
from lbp_torch.detectors import offload
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.splice.faces import MIN_WIDTH, find_and_count_faces
from lbp_torch.detectors.splice.features import has_colour
from lbp_torch.detectors.splice.judging import FaceJudge, Judgement
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import stretch

_EARLY_SAMPLES, _SAMPLE_EVERY = (0, 8, 17), 48
_CLOSE_STRENGTH = 0.7  # a GPU's rounding can tip a superpixel, or move a box by a pixel
_MIN_SHARE_INSIDE = 0.6
_CELLS_ACROSS, _CHANGED_LEVELS = 40, 8  # the smallest face that is sought holds a whole cell


@dataclass(frozen=True, kw_only=True)
class Sighting:
    frame: int
    seconds: float
    box: Box
    others: tuple[Box, ...]
    judgement: Judgement
    """Its strength is minus infinity unless this is the face that disagrees most."""


@dataclass(frozen=True, kw_only=True)
class Sample:
    frame: int
    seconds: float
    size: tuple[int, int]
    still: bool
    starts_shot: bool
    sightings: tuple[Sighting, ...] = ()
    judged: float = 0.0
    """The share of the faces, given or found, that were compared."""
    colourless: bool = False


class FaceSurvey:
    def __init__(self, judge: FaceJudge, scope: Scope, aim: float = 1) -> None:
        """The CPU looks again where a GPU finds a face about as odd as ``aim`` of photos have."""
        self._judge, self._scope, self._aim = judge, scope, aim
        self._shot_start, self._saw_faces = 0, True
        self._last_seen: Tensor | None = None

    def prime(self, batch: FrameBatch) -> None:
        if not batch.continues:
            self._shot_start, self._last_seen = batch.start_frame, None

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
                is_idle = age >= _SAMPLE_EVERY and self._is_still_empty(
                    batch.luma[frame - batch.start_frame]
                )
                yield empty if is_idle else self._confirmed(colour(), empty)

    def finish(self) -> list[Sample]:
        return []

    def _is_still_empty(self, luma: Tensor) -> bool:
        """Whether the last look found no face, and nothing has changed since. If not, look now."""
        side = max(1, round(luma.numel() ** 0.5 / _CELLS_ACROSS))
        cells = ops.cell_means(luma[None], cell_size=min(side, 127)).short()
        last = self._last_seen if not self._saw_faces else None
        if last is not None and ((cells - last).abs() < _CHANGED_LEVELS).all():
            return True
        self._last_seen = cells
        return False

    def _confirmed(self, rgb: Tensor, empty: Sample) -> Sample:
        sample, judge = self._compare(rgb, empty), self._judge
        level = judge.tail(still=empty.still).level(self._aim) - _CLOSE_STRENGTH
        if not offload.has_gpu() or all(s.judgement.strength < level for s in sample.sightings):
            return sample
        on_cpu = FaceSurvey(replace(judge, device=torch.device("cpu")), self._scope)
        with offload.using(None):
            return on_cpu._compare(rgb, empty)

    def _compare(self, rgb: Tensor, sample: Sample) -> Sample:
        zoom = sample.size[0] / rgb.shape[1]  # a huge photo comes reduced
        ignore = self._scope.ignore
        ignored = None if ignore is None else stretch(ignore, *rgb.shape[:2])
        boxes, count = self._faces(rgb, sample, zoom)
        self._saw_faces = count > 0
        if ignored is not None:
            boxes = [
                (x, y, w, h) for x, y, w, h in boxes if not ignored[y : y + h, x : x + w].any()
            ]
        shown = [scaled(box, zoom) for box in boxes]
        wanted = [index for index, box in enumerate(shown) if touches(box, self._scope.region)]
        if not wanted or (len(boxes) < 2 and not sample.still):
            return sample
        if not has_colour(rgb, boxes):
            return replace(sample, colourless=True)
        if not (judgements := self._judge.judge(rgb, boxes, still=sample.still, ignored=ignored)):
            return sample
        sightings = (
            Sighting(
                frame=sample.frame,
                seconds=sample.seconds,
                box=shown[index],
                others=tuple(shown[:index] + shown[index + 1 :]),
                judgement=judgements[index],
            )
            for index in wanted
        )
        judged = len(boxes) / count
        return replace(sample, sightings=tuple(sightings), judged=judged)

    def _faces(self, rgb: Tensor, sample: Sample, zoom: float) -> tuple[list[Box], int]:
        """Return those that can be examined, and how many there are in all."""
        if self._scope.faces is None:
            return find_and_count_faces(rgb, still=sample.still)
        given = (_inside(box, *sample.size) for box in self._scope.faces)
        return [scaled(box, 1 / zoom) for box in given if box[2] >= MIN_WIDTH], len(
            self._scope.faces
        )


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
