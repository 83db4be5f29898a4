"""The `splice` detector: a face whose light, colour or texture disagrees with the others'."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from lbp_torch import ops
from lbp_torch.core.errors import MediaError
from lbp_torch.core.evidence import MAP_SIDE, EvidenceMap, ScoreTrack
from lbp_torch.core.results import Box, DetectorResult, Finding, Status, Verdict
from lbp_torch.detectors.masks import BoxMasks, enclosing_box
from lbp_torch.detectors.protocol import Report
from lbp_torch.detectors.splice.faces import LEAST_WIDTH, find_faces, shrink
from lbp_torch.detectors.splice.features import has_colour, measure_faces
from lbp_torch.detectors.splice.model import SpliceModel
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import stretch

# The share of untouched photos, and of a video's groups of faces, that each aims to call suspect.
PHOTO_AIMS = {"low": 0.002, "normal": 0.01, "high": 0.05}
_VIDEO_STRICTER = 2
_EARLY_SAMPLES, _SAMPLE_EVERY = (0, 8, 17), 48
_LEAST_SAMPLES = 3
_MOST_FINDINGS = 20
_CLOSE_STRENGTH = 0.7  # a GPU's rounding can tip a superpixel, or move a box by a pixel


@dataclass(frozen=True, kw_only=True)
class _Sighting:
    frame: int
    seconds: float
    box: Box
    others: tuple[Box, ...]
    strength: float
    """Minus infinity unless this is the face that disagrees most."""


@dataclass
class _Track:
    sightings: list[_Sighting] = field(default_factory=list)
    shown: _Sighting | None = None
    evidence: EvidenceMap | None = None

    @property
    def strength(self) -> float:
        """What three in four sightings reach."""
        ordered = sorted(sighting.strength for sighting in self.sightings)
        return ordered[len(ordered) // 4]


class SpliceDetector:
    def __init__(
        self,
        model: SpliceModel,
        *,
        fusion: str = "calibrated",
        sensitivity: str = "normal",
        ignore: Tensor | None = None,
        faces: Sequence[Box] | None = None,
    ) -> None:
        self._model, self._fusion, self._ignore, self._given = model, fusion, ignore, faces
        self._tail, self._aim = model.calibrations[fusion].tail, PHOTO_AIMS[sensitivity]
        self._still, self._size, self._shot_start = False, (0, 0), 0
        self._device = torch.device("cpu")
        self._open: list[_Track] = []
        self._strongest: list[_Track] = []
        self._strengths = ScoreTrack()
        self._samples = self._colourless = 0
        self._judged = self._groups = 0.0

    def update(self, batch: FrameBatch) -> None:
        self._still, self._size = batch.still, (batch.geometry.width, batch.geometry.height)
        self._device = batch.luma.device
        if self._given is not None:
            self._given = [_inside(box, *self._size) for box in self._given]
        if not batch.continues:
            self._close(self._open)
            self._open, self._shot_start = [], batch.start_frame
        for frame, (colour, seconds) in enumerate(
            zip(batch.colours, batch.seconds, strict=True), batch.start_frame
        ):
            age = frame - self._shot_start
            if age in _EARLY_SAMPLES or age % _SAMPLE_EVERY == 0:
                self._follow(colour(), frame, seconds)

    def finish(self, frame_count: int) -> Report:
        self._close(self._open)
        if not self._groups:
            outcome = DetectorResult(verdict=Verdict.NOT_APPLICABLE, reason=self._why_not())
            return Report(outcome=outcome)
        # A long video has more groups of faces, and so more chances of an odd one.
        chances = 1 if self._still else _VIDEO_STRICTER * max(1, self._groups)
        usual = self._tail.level(PHOTO_AIMS["normal"] / chances)
        least = self._tail.level(self._aim / chances)
        found: list[_Track] = []
        for track in self._strongest:
            if track.strength > least and not any(_is_partner(track, other) for other in found):
                found.append(track)
        scores = self._strengths.mapped(lambda strength: self._tail.score(strength, usual))
        outcome = DetectorResult(
            verdict=Verdict.SUSPECT if found else Verdict.NO_EVIDENCE,
            coverage=round(self._judged / self._samples, 4),
            score=scores.peak,
        )
        return Report(
            outcome=outcome,
            findings=[self._finding(t, self._tail.score(t.strength, usual)) for t in found],
            masks=[self._masks(track) for track in found],
            scores=scores,
            needs_cpu=self._strongest[0].strength > least - _CLOSE_STRENGTH,
        )

    def _follow(self, rgb: Tensor, frame: int, seconds: float) -> None:
        waiting, self._open = self._open, []
        for sighting in self._examine(rgb, frame, seconds):
            same = [t for t in waiting if _overlap(t.sightings[-1].box, sighting.box) > 0.3]
            track = same[0] if same else _Track()
            waiting = [other for other in waiting if other is not track]
            track.sightings.append(sighting)
            if track.shown is None and sighting.strength > self._tail.level(self._aim):
                track.shown, track.evidence = sighting, _illuminant_map(rgb, frame)
            self._open.append(track)
        self._close(waiting)

    def _examine(self, rgb: Tensor, frame: int, seconds: float) -> list[_Sighting]:
        self._samples += 1
        zoom = self._size[0] / rgb.shape[1]  # a huge photo comes reduced
        if self._given is None:
            boxes = find_faces(rgb, still=self._still, device=self._device)
        else:
            boxes = [_scaled(box, 1 / zoom) for box in self._given if box[2] >= LEAST_WIDTH]
        if self._ignore is not None and boxes:
            ignored = stretch(self._ignore, *rgb.shape[:2])
            boxes = [
                (x, y, w, h) for x, y, w, h in boxes if not ignored[y : y + h, x : x + w].any()
            ]
        if len(boxes) < 2:
            return []
        if not has_colour(rgb, boxes):
            self._colourless += 1
            return []
        self._judged += len(boxes) / len(self._given or boxes)
        features = measure_faces(rgb, boxes, self._device)
        strengths = self._model.strengths(features, self._fusion).tolist()
        shown = [_scaled(box, zoom) for box in boxes]
        return [
            _Sighting(
                frame=frame,
                seconds=seconds,
                box=box,
                others=tuple(shown[:index] + shown[index + 1 :]),
                # One odd face lifts the others' margins too.
                strength=strength if strength == max(strengths) else -np.inf,
            )
            for index, (box, strength) in enumerate(zip(shown, strengths, strict=True))
        ]

    def _close(self, tracks: list[_Track]) -> None:
        for track in tracks:
            if self._still or len(track.sightings) >= _LEAST_SAMPLES:
                self._groups += 1 / (1 + len(track.sightings[0].others))
                self._strengths.add(
                    track.sightings[0].frame, track.sightings[-1].frame, track.strength
                )
                self._strongest.append(track)
        self._strongest.sort(key=lambda track: -track.strength)
        del self._strongest[_MOST_FINDINGS:]

    def _why_not(self) -> str:
        if self._colourless and not self._judged:
            return "The faces have no colour, so their light cannot be compared."
        if self._still:
            return (
                f"The picture shows fewer than two clear faces {LEAST_WIDTH} pixels wide or more."
            )
        return (
            "No two faces stay in view long enough."
            if self._judged
            else "No sampled frame shows two faces."
        )

    def _finding(self, track: _Track, score: float) -> Finding:
        first, last, shown = track.sightings[0], track.sightings[-1], track.shown
        assert shown is not None
        box, others, paired = shown.box, shown.others, len(shown.others) == 1
        how = "illuminant maps" if self._fusion == "paper" else "light, colour, sharpness or noise"
        explanation = f"This face disagrees with the {len(others)} others in its {how}."
        if paired:
            box, others = enclosing_box([box, *others]), (box, *others)
            explanation = (
                f"These two faces disagree in their {how}. With only two, which one is foreign "
                "cannot be told."
            )
        return Finding(
            kind="splice",
            score=score,
            start_frame=first.frame,
            end_frame=last.frame,
            start_seconds=first.seconds,
            end_seconds=last.seconds,
            box=box,
            faces=others if paired else (box, *others),
            explanation=explanation,
            evidence=track.evidence,
        )

    def _masks(self, track: _Track) -> BoxMasks:
        boxes = [[s.box, *s.others] if len(s.others) == 1 else [s.box] for s in track.sightings]
        return BoxMasks([s.frame for s in track.sightings], boxes, *self._size)


def _illuminant_map(rgb: Tensor, frame: int) -> EvidenceMap:
    factor = max(1, max(rgb.shape[:2]) / MAP_SIDE)
    small = shrink(rgb.permute(2, 0, 1), [max(1, round(side / factor)) for side in rgb.shape[:2]])
    light = ops.iic_map(small[None], ops.superpixels(small[None], size=20))[0]
    shown = 190 * light / light.amax(0).clamp(min=1e-3)
    return EvidenceMap(frame=frame, values=shown.to(torch.uint8).permute(1, 2, 0).numpy())


def _is_partner(track: _Track, other: _Track) -> bool:
    """Two faces alone have the same margin, and make one finding."""
    pairs = {(s.frame, s.others) for s in other.sightings}
    return any((s.frame, (s.box,)) in pairs for s in track.sightings)


def _inside(box: Box, width: int, height: int) -> Box:
    """Trim a given box that overhangs a little, as face finders' often do."""
    x, y = max(box[0], 0), max(box[1], 0)
    across, down = min(box[0] + box[2], width) - x, min(box[1] + box[3], height) - y
    if min(across, down) <= 0 or across * down < 0.6 * box[2] * box[3]:
        raise MediaError(
            f"The face box {list(box)} lies outside this {width}x{height} picture. A box is x, y, "
            "width and height, in the picture as it is displayed.",
            Status.REFUSED,
        )
    return x, y, across, down


def _overlap(first: Box, second: Box) -> float:
    width, height = (
        max(0, min(first[i] + first[i + 2], second[i] + second[i + 2]) - max(first[i], second[i]))
        for i in (0, 1)
    )
    return width * height / max(first[2] * first[3], second[2] * second[3])


def _scaled(box: Box, zoom: float) -> Box:
    x, y, width, height = (int(value * zoom) for value in box)
    return x, y, max(width, 1), max(height, 1)
