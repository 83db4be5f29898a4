"""From a reel to weighed breaks. A margin is a strength, less the threshold for a finding."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lbp_torch.core.evidence import CuePlot
from lbp_torch.core.results import MissingFrames
from lbp_torch.detectors.continuity.beats import MIN_CLARITY
from lbp_torch.detectors.continuity.chapters import Chapter, chapters, strongest
from lbp_torch.detectors.continuity.gap_network import cut_odds, likely_gap
from lbp_torch.detectors.continuity.joins import candidates, join_cues
from lbp_torch.detectors.continuity.missing import Slip, missing_frames, slips_at
from lbp_torch.detectors.continuity.model import WORTH_SEEING, ContinuityModel, join_strength
from lbp_torch.detectors.continuity.pacemakers import earlier_interval
from lbp_torch.detectors.continuity.signals import NEAR_FRAMES, Viewer
from lbp_torch.detectors.continuity.speeds import stretch_cues, stretches
from lbp_torch.detectors.forest import Cues

WEAK_MARGIN = -4.0
"""A break that is weaker is forgotten."""
PLAIN_MARGIN = 3.0
"""The most that a rule, and not the model, gives."""
_WEAK_SPEED = -2.0
_MAX_KEPT = 1000  # of each kind, in a reel: the strongest
_PLOT_FRAMES = 150
HABIT_FRAMES = 1000
_RIVALS_SEEN, _ALIKE_SHARE = 12, 1 / 4
_PLAIN_JUMP = 2.0  # in log-odds: an earlier key frame can reach less
_MOVING_LEVELS, _PLAIN_SLIP = 1.0, 0.45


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
    alike: int = 0
    """How many other joins nearby take out about as much, or more."""
    plots: tuple[CuePlot, ...] = ()


class Rhythm(NamedTuple):
    frames: range
    interval: int
    """Of an earlier encoder's key frames."""
    slips: list[int]


@dataclass(kw_only=True)
class Search:
    viewer: Viewer
    signals: np.ndarray
    joins: list[Break] = field(default_factory=list)
    speeds: list[Break] = field(default_factory=list)
    rhythms: list[Rhythm] = field(default_factory=list)
    judged: int = 0
    """The frames at which a cut could show."""

    def run(
        self,
        model: ContinuityModel,
        thresholds: dict[str, float],
        alive: Callable[[], None] = lambda: None,
    ) -> "Search":
        for chapter in chapters(self.viewer, self.signals):
            alive()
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
                shows |= beat.clarity > MIN_CLARITY
            self.judged += int(shows[chapter.own].sum())
            if interval := earlier_interval(
                chapter.signals, chapter.rhythm, chapter.beats.get("clock")
            ):
                frames = range(chapter.start + chapter.own.start, chapter.start + chapter.own.stop)
                self.rhythms.append(Rhythm(frames, interval, _plain_slips(chapter)))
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


def _plain_slips(chapter: Chapter) -> list[int]:
    if not (beat := chapter.beats.get("rhythm")):
        return []
    peaks = strongest(
        beat.slip * (beat.clarity > MIN_CLARITY), 8, round(3 * beat.period), _PLAIN_SLIP
    )
    return sorted(chapter.start + peak for peak in peaks if peak in chapter.own)


def strongest_breaks(breaks: Iterable[Break]) -> list[Break]:
    return sorted(breaks, key=lambda own: -own.margin)[:_MAX_KEPT]


def _joins(chapter: Chapter, model: ContinuityModel, threshold: float) -> Iterator[Break]:
    frames = candidates(chapter)
    cues = [join_cues(chapter, frame) for frame in frames]
    seen = cache(partial(model.gap_logits, chapter))
    for frame, own, odds in zip(frames, cues, model.weigh(cues).tolist(), strict=True):
        # Where the timestamps own up to a frame or two, the picture must jump by many more.
        step = chapter.signals["step"][frame]
        if odds <= WORTH_SEEING or (step >= 1.5 and np.exp(own["lag"]) <= 2.5 * step):
            continue
        logits = seen(frame)
        if (margin := join_strength(odds, cut_odds(logits), own) - threshold) > WEAK_MARGIN:
            slips = slips_at(chapter, frame)
            yield Break(
                event="cut",
                start=chapter.start + frame,
                stop=chapter.start + frame,
                margin=margin,
                cues=own | {"seen": cut_odds(logits), "gap": likely_gap(logits)},
                missing=missing_frames(logits, slips.values()),
                slips=slips,
                alike=_jumps_alike(chapter, frame, seen) if margin > WEAK_MARGIN / 2 else 0,
                plots=_plots(chapter, frame, frame),
            )


def _jumps_alike(chapter: Chapter, frame: int, seen: Callable[[int], np.ndarray]) -> int:
    """The trees mark a jump down for each like it, so only the network can count them all."""
    jumps, apart = chapter.logs["spike"].copy(), np.abs(np.arange(len(chapter.signals)) - frame)
    jumps[(apart <= NEAR_FRAMES) | (apart > HABIT_FRAMES) | chapter.signals["declared"]] = -np.inf
    rivals = map(seen, strongest(jumps, _RIVALS_SEEN, NEAR_FRAMES))
    least = _ALIKE_SHARE * likely_gap(seen(frame))
    return sum(cut_odds(own) > _PLAIN_JUMP and likely_gap(own) >= least for own in rivals)


def _speeds(chapter: Chapter, model: ContinuityModel, threshold: float) -> Iterator[Break]:
    for own in stretches(chapter, model.pace, threshold + _WEAK_SPEED):
        yield Break(
            event="speed",
            start=chapter.start + own.start,
            stop=chapter.start + own.stop,
            margin=own.strength - threshold,
            cues=stretch_cues(chapter, own),
            plots=_plots(chapter, own.start, own.stop),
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
