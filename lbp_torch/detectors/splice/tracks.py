"""Follow faces from sample to sample, and decide which disagree with the others for long enough."""

from dataclasses import dataclass, field

from lbp_torch.core.boxes import area, enclosing_box, intersection
from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.results import Box, DetectorResult, Finding, Verdict
from lbp_torch.detectors.masks import BoxMasks
from lbp_torch.detectors.protocol import Report, Scope
from lbp_torch.detectors.splice.faces import MIN_WIDTH
from lbp_torch.detectors.splice.judging import MIN_LONE_WIDTH, FaceJudge
from lbp_torch.detectors.splice.survey import Sample, Sighting
from lbp_torch.detectors.splice.wording import explanation
from lbp_torch.detectors.tail import Tail

# The share of untouched photos that each aims to call suspect; of recordings, so many an hour.
PHOTO_AIMS = {"low": 0.002, "normal": 0.015, "high": 0.05}
_CLIP_STRICTER, _CLIP_SECONDS = 3, 60
_MIN_SAMPLES = 3
_MAX_FINDINGS = 20
_SOME_LEFT = "A face that is too small, unclear, cut off or ignored was not compared."


@dataclass(frozen=True)
class OddFaces:
    report: Report
    still: bool
    key_frames: list[int]
    """For each finding, the first frame in which its face stands out."""


@dataclass
class _Track:
    sightings: list[Sighting] = field(default_factory=list)
    shown: Sighting | None = None

    @property
    def strength(self) -> float:
        """What three in four sightings reach."""
        ordered = sorted(sighting.judgement.strength for sighting in self.sightings)
        return ordered[len(ordered) // 4]


class FaceTracks:
    def __init__(self, judge: FaceJudge, sensitivity: str, scope: Scope) -> None:
        self._judge, self._aim = judge, PHOTO_AIMS[sensitivity]
        self._still, self._size, self._in_region = False, (0, 0), scope.region is not None
        self._open: list[_Track] = []
        self._strongest: list[_Track] = []
        self._strengths = ScoreTrack(origin=scope.start_frame)
        self._seconds: list[float] = []  # of the first sample and the last
        self._samples = self._colourless = 0
        self._judged = self._groups = 0.0

    @property
    def _tail(self) -> Tail:
        return self._judge.tail(still=self._still)

    def add(self, sample: Sample) -> None:
        self._still, self._size = sample.still, sample.size
        self._samples += 1
        self._seconds = [*self._seconds[:1], sample.seconds]
        self._colourless += sample.colourless
        self._judged += sample.judged
        waiting, self._open = self._open, []
        if sample.starts_shot:
            self._close(waiting)
            waiting = []
        for sighting in sample.sightings:
            same = [t for t in waiting if _overlap(t.sightings[-1].box, sighting.box) > 0.3]
            track = same[0] if same else _Track()
            waiting = [other for other in waiting if other is not track]
            track.sightings.append(sighting)
            if track.shown is None and sighting.judgement.strength > self._tail.level(self._aim):
                track.shown = sighting
            self._open.append(track)
        self._close(waiting)

    def finish(self, frame_count: int) -> OddFaces:
        self._close(self._open)
        if not self._groups:
            outcome = DetectorResult(verdict=Verdict.NOT_APPLICABLE, reason=self._why_not())
            return OddFaces(Report(outcome=outcome), self._still, [])
        chances = self._chances()
        usual = self._tail.level(PHOTO_AIMS["normal"] / chances)
        min_strength = self._tail.level(self._aim / chances)
        found: list[_Track] = []
        for track in self._strongest:
            if track.strength > min_strength and not any(
                _is_partner(track, other) for other in found
            ):
                found.append(track)
        scores = self._strengths.mapped(lambda strength: self._tail.score(strength, usual))
        outcome = DetectorResult(
            verdict=Verdict.SUSPECT if found else Verdict.NO_EVIDENCE,
            coverage=round(self._judged / self._samples, 4),
            score=scores.peak,
            reason=_SOME_LEFT if self._still and self._judged < 1 else None,
        )
        report = Report(
            outcome=outcome,
            findings=[self._finding(t, self._tail.score(t.strength, usual)) for t in found],
            masks=[self._masks(track) for track in found],
            scores=scores,
        )
        return OddFaces(report, self._still, [track.shown.frame for track in found if track.shown])

    def _chances(self) -> float:
        """How many share a photo's allowance: each group of faces in a video may be an odd one."""
        if self._still:
            return 1
        groups, seconds = max(self._groups, 1), self._seconds[-1] - self._seconds[0]
        if seconds < _CLIP_SECONDS:
            return _CLIP_STRICTER * groups
        return max(groups / (seconds / 3600), _CLIP_STRICTER)

    def _close(self, tracks: list[_Track]) -> None:
        for track in tracks:
            if self._still or len(track.sightings) >= _MIN_SAMPLES:
                self._groups += 1 / (1 + len(track.sightings[0].others))
                self._strengths.add(
                    track.sightings[0].frame, track.sightings[-1].frame, track.strength
                )
                self._strongest.append(track)
        self._strongest.sort(key=lambda track: -track.strength)
        del self._strongest[_MAX_FINDINGS:]

    def _why_not(self) -> str:
        if self._colourless and not self._judged:
            return "The faces have no colour, so their light cannot be compared."
        if self._in_region and not self._judged:
            return "The region holds no face that could be compared with another."
        if self._still:
            few = f"The picture shows fewer than two clear faces {MIN_WIDTH} pixels wide or more"
            alone = (
                f", and no well-lit one of {MIN_LONE_WIDTH} with room around it to compare it with"
            )
            return f"{few}{alone * (self._judge.method != 'paper')}."
        return (
            "No two faces stay in view long enough."
            if self._judged
            else "No sampled frame shows two faces."
        )

    def _finding(self, track: _Track, score: float) -> Finding:
        first, last, shown = track.sightings[0], track.sightings[-1], track.shown
        assert shown is not None
        suspects, cues = _suspects(shown), shown.judgement.cues
        return Finding(
            kind="splice",
            score=score,
            start_frame=first.frame,
            end_frame=last.frame,
            start_seconds=first.seconds,
            end_seconds=last.seconds,
            box=enclosing_box(suspects),
            faces=(*suspects, *(box for box in shown.others if box not in suspects)),
            explanation=explanation(cues, others=len(shown.others), paired=len(suspects) > 1),
            cues=cues,
        )

    def _masks(self, track: _Track) -> BoxMasks:
        boxes = [_suspects(sighting) for sighting in track.sightings]
        return BoxMasks([s.frame for s in track.sightings], boxes, *self._size)


def _is_partner(track: _Track, other: _Track) -> bool:
    """The two faces of a pair can have the same strength, and make one finding."""
    pairs = {(s.frame, *_suspects(s)[1:]) for s in other.sightings}
    return any((s.frame, s.box) in pairs for s in track.sightings)


def _suspects(sighting: Sighting) -> list[Box]:
    rival = sighting.judgement.rival
    return [sighting.box] if rival is None else [sighting.box, sighting.others[rival]]


def _overlap(first: Box, second: Box) -> float:
    return area(intersection(first, second)) / max(area(first), area(second))
