"""From a reel to weighed breaks. A margin is a strength, less the threshold for a finding."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
from scipy import ndimage

from lbp_torch.core.evidence import CuePlot
from lbp_torch.core.results import MissingFrames
from lbp_torch.detectors.continuity.chapters import Chapter, chapters
from lbp_torch.detectors.continuity.joins import EDGE_FRAMES, candidates, join_cues
from lbp_torch.detectors.continuity.missing import Slip, missing_frames, slips_at, track_cues
from lbp_torch.detectors.continuity.model import ContinuityModel
from lbp_torch.detectors.continuity.pacemakers import earlier_interval
from lbp_torch.detectors.continuity.portrait import portrait
from lbp_torch.detectors.continuity.signals import Viewer
from lbp_torch.detectors.continuity.speeds import Speeds
from lbp_torch.detectors.forest import Cues

WEAK_MARGIN = -4.0
"""A break that is weaker is forgotten."""
PLAIN_MARGIN = 3.0
"""The most that a rule, and not the model, gives."""
_WORTH_JUDGING = -4.0  # the trees' log-odds
_MAX_KEPT = 1000  # of each kind, in a reel: the strongest
_PLOT_FRAMES = 150
_MAX_TELLING_LAG = 28
_MOVING_LEVELS, _MIN_CLARITY = 1.0, 0.25


@dataclass(frozen=True, kw_only=True)
class Break:
    event: str
    start: int
    stop: int
    """In the reel. For a cut both are the frame after the join."""
    margin: float
    cues: Cues
    """Of a join, as measured; or of a stretch at another speed."""
    named: tuple[str, ...] = ()
    """The cues that agree, besides those that ``cues`` shows."""
    missing: MissingFrames | None = None
    slips: dict[str, Slip] = field(default_factory=dict)
    plots: tuple[CuePlot, ...] = ()


@dataclass(kw_only=True)
class Search:
    viewer: Viewer
    signals: np.ndarray
    joins: list[Break] = field(default_factory=list)
    speeds: list[Break] = field(default_factory=list)
    rhythms: list[tuple[range, int]] = field(default_factory=list)
    """Frames, and their earlier key-frame interval."""
    judged: int = 0
    """The frames at which a cut could show."""

    def run(self, model: ContinuityModel, thresholds: dict[str, float]) -> "Search":
        for chapter in chapters(self.viewer, self.signals):
            self.joins = strongest_breaks(
                [*self.joins, *_joins(chapter, model, thresholds["join"])]
            )
            self.speeds = strongest_breaks(
                [*self.speeds, *_speeds(chapter, model, thresholds["speed"])]
            )
            moves = (
                chapter.signals["busiest"] > 2 * np.exp(chapter.signals["pulse"]) + _MOVING_LEVELS
            )
            # In several frames of a second: key frames do it in one or two.
            shows = ndimage.convolve1d(moves.astype(int), np.ones(25, int), mode="constant") > 2
            for beat in chapter.beats.values():
                shows |= beat.clarity > _MIN_CLARITY
            self.judged += int(shows[chapter.own].sum())
            if interval := earlier_interval(chapter.signals, chapter.rhythm):
                frames = range(chapter.start + chapter.own.start, chapter.start + chapter.own.stop)
                self.rhythms.append((frames, interval))
        return self

    def picture(self, frame: int) -> np.ndarray:
        frame = min(frame, len(self.signals) - 1)
        return np.asarray(self.viewer.read(frame, frame + 1)[0][0], np.float32)

    def run_of(self, event: str, start: int, stop: int, margin: float, cue: str) -> Break:
        near = slice(max(start - _PLOT_FRAMES, 1), stop + _PLOT_FRAMES)
        plots = _plots_of(self.signals[near], self.viewer.reel.start_frame + near.start)
        return Break(
            event=event, start=start, stop=stop, margin=margin, cues={}, named=(cue,), plots=plots
        )


def strongest_breaks(breaks: Iterable[Break]) -> list[Break]:
    return sorted(breaks, key=lambda own: -own.margin)[:_MAX_KEPT]


def _joins(chapter: Chapter, model: ContinuityModel, threshold: float) -> Iterator[Break]:
    frames = candidates(chapter)
    cues = [join_cues(chapter, frame) for frame in frames]
    # Where the timestamps own up to a frame or two, the picture must jump by many more.
    steps, lags = chapter.signals["step"][frames], np.exp([own["lag"] for own in cues])
    likely = (model.weigh("join", cues) > _WORTH_JUDGING) & ((steps < 1.5) | (lags > 2.5 * steps))
    for frame, own in compress(zip(frames, cues, strict=True), likely):
        if (margin := model.weigh_join(own, portrait(chapter, frame)) - threshold) > WEAK_MARGIN:
            place = chapter.start + frame
            found = Break(event="cut", start=place, stop=place, margin=margin, cues=own)
            if margin > WEAK_MARGIN / 2:
                lengths = [own | track_cues(chapter, frame)]
                length, doubt = (float(model.weigh(n, lengths)[0]) for n in ("length", "doubt"))
                slips = slips_at(chapter, frame)
                missing = missing_frames(length, np.exp(doubt), slips.values())
                # Once the picture has changed as much as it ever does, any length would fit.
                bounded = max(own["lag"], own["coarse_lag"]) < np.log(_MAX_TELLING_LAG)
                found = replace(found, missing=missing if bounded else None, slips=slips)
            yield replace(found, plots=_plots(chapter, frame, frame))


def _speeds(chapter: Chapter, model: ContinuityModel, threshold: float) -> Iterator[Break]:
    speeds = Speeds(chapter)
    stretches = [
        own
        for own in speeds.candidates()
        if own.start >= EDGE_FRAMES and not speeds.is_declared(own)
    ]
    cues = [speeds.cues(stretch) for stretch in stretches]
    for (start, stop, _), own, strength in zip(
        stretches, cues, model.weigh("speed", cues), strict=True
    ):
        if (margin := float(strength) - threshold) > WEAK_MARGIN:
            yield Break(
                event="speed",
                start=chapter.start + start,
                stop=chapter.start + stop,
                margin=margin,
                cues=own,
                plots=_plots(chapter, start, stop),
            )


def _plots(chapter: Chapter, start: int, stop: int) -> tuple[CuePlot, ...]:
    near = slice(max(start - _PLOT_FRAMES, 1), stop + _PLOT_FRAMES)
    origin = chapter.viewer.reel.start_frame + chapter.start + near.start
    beats = {name: beat.pulses[near] for name, beat in chapter.beats.items()}
    return _plots_of(chapter.signals[near], origin, **beats)


def _plots_of(signals: np.ndarray, origin: int, **others: np.ndarray) -> tuple[CuePlot, ...]:
    series = {"motion": np.sqrt(signals["travel"]), "jump": np.sqrt(signals["spike"]), **others}
    if signals["packet_size"].any():
        series["packet_size"] = np.sqrt(signals["packet_size"])
    return tuple(CuePlot.of(name, origin, values) for name, values in series.items())
