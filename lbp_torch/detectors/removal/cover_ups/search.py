"""From a recording's history to weighed candidates: name them, shortlist them, and look again."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lbp_torch.core.results import Box, Note
from lbp_torch.detectors.budget import TAIL_SECONDS, rate_threshold
from lbp_torch.detectors.forest import Cues
from lbp_torch.detectors.protocol import Scope, SecondLook
from lbp_torch.detectors.removal.cover_ups.anomalies import Anomalies
from lbp_torch.detectors.removal.cover_ups.block_cues import block_cues
from lbp_torch.detectors.removal.cover_ups.candidates import candidates
from lbp_torch.detectors.removal.cover_ups.chapters import chapter, chapter_ends, scoped
from lbp_torch.detectors.removal.cover_ups.closeup import Closeup, Request, look_at
from lbp_torch.detectors.removal.cover_ups.coverage import lacking_frames
from lbp_torch.detectors.removal.cover_ups.extent import extended, parts
from lbp_torch.detectors.removal.cover_ups.fixed_regions import fixed_region
from lbp_torch.detectors.removal.cover_ups.history import Shot
from lbp_torch.detectors.removal.cover_ups.model import CoverUpModel
from lbp_torch.detectors.removal.cover_ups.outline import Outline, outline
from lbp_torch.detectors.removal.cover_ups.pixel_cues import pixel_cues
from lbp_torch.detectors.removal.cover_ups.portrait import portrait
from lbp_torch.detectors.removal.cover_ups.shortlist import extent_score, shortlist
from lbp_torch.detectors.removal.cover_ups.solid_boxes import solid_box
from lbp_torch.detectors.removal.cover_ups.tubes import Tube

MIN_LIKELY, MAX_EVENTS_PER_CHAPTER = -0.7, 6
WORTH_A_LOOK = 0.5
"""Of the shortlist, only what is likelier is read again. Findings have reached 0.8 or more."""
_MAX_IGNORED_SHARE = 0.3
# A short stillness with no step may be a lull in the traffic, of which an hour has hundreds.
_LULL_SECONDS, _LULL_HANDICAP = 1.5, 1.5
_MAX_EVENTS = 2000  # of a shot: the likeliest
_PASS_FRAMES = 3000  # candidates that start within so many share one read of their frames


@dataclass(frozen=True, kw_only=True)
class Reading:
    """One guess at an event's extent, in the shot's frames and blocks."""

    request: Request
    cues: Cues
    likely: float
    fitting: float
    departure: np.ndarray
    """``(rows, columns)`` from 0 to 1, for the report."""


class _Weighed(NamedTuple):
    strength: float
    outline: Outline
    cues: Cues
    fills: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Event:
    shot: Shot
    strength: float
    tube: Tube
    """In the shot's frames and blocks."""
    outline: Outline
    cues: Cues
    fills: np.ndarray
    departure: np.ndarray

    @property
    def box(self) -> Box:
        bounds = Tube(0, 1, self.outline.path).bounds
        return self.shot.displayed(bounds, self.shot.reduction)


@dataclass(kw_only=True)
class Search:
    model: CoverUpModel
    scope: Scope
    look: SecondLook
    threshold: float
    frames: Counter[str] = field(default_factory=Counter)
    """Frames' worth of picture, by what became of it."""
    notes: list[Note] = field(default_factory=list)
    unread: list[tuple[float, int]] = field(default_factory=list)
    """The rest of the shortlist: each one's log-odds less that, and its middle frame."""

    def events(self, shot: Shot) -> Iterator[Event]:
        ignored, wanted = (
            _on_grid(cells, shot) for cells in scoped(self.scope, shot, shot.cell_size)
        )
        self.notes += filter(None, [fixed_region(self.look, shot, ignored | ~wanted)])
        groups: list[list[Reading]] = []
        name = partial(self._named, shot, ignored, wanted)
        for lacking, own in self.look.map(name, chapter_ends(shot)):
            self.frames.update(lacking)
            groups = sorted([*groups, *own], key=lambda group: -group[0].likely)[:_MAX_EVENTS]

        for leader, *_ in groups:
            if leader.likely <= WORTH_A_LOOK:
                middle = (leader.request.tube.start + leader.request.tube.stop) // 2
                self.unread.append((leader.likely - WORTH_A_LOOK, shot.start_frame + middle))
        groups = [group for group in groups if group[0].likely > WORTH_A_LOOK]
        readings = {reading.request: reading for group in groups for reading in group}
        passes = defaultdict[int, dict[Request, Reading]](dict)
        for request, reading in readings.items():
            passes[request.tube.start // _PASS_FRAMES][request] = reading
        weighed = {
            request: Event(
                shot=shot, tube=request.tube, departure=readings[request].departure, **own._asdict()
            )
            for outcomes in self.look.map(partial(self._looked_at, shot), list(passes.values()))
            for request, own in outcomes.items()
        }
        for group in groups:
            if seen_again := [reading for reading in group if reading.request in weighed]:
                yield from self._best(seen_again, weighed)

    def _named(
        self, shot: Shot, ignored: np.ndarray, wanted: np.ndarray, ends: tuple[int, int]
    ) -> tuple[Mapping[str, float], list[list[Reading]]]:
        """Return what became of a chapter's frames, and its shortlist."""
        self.look.alive()
        seen, own = chapter(shot, *ends, ignored)
        spots = self.model.spot(seen, ignored)
        tubes = [
            tube
            for tube in candidates(seen, spots, own)
            if tube.bounds.of(ignored).mean() < _MAX_IGNORED_SHARE
        ]
        return lacking_frames(seen, own, ignored, wanted), self._shortlisted(seen, spots, tubes)

    def _looked_at(self, shot: Shot, readings: dict[Request, Reading]) -> dict[Request, _Weighed]:
        closeups = look_at(self.look, shot, list(readings))
        return {request: self._weighed(readings[request], own) for request, own in closeups}

    def _weighed(self, reading: Reading, closeup: Closeup) -> _Weighed:
        cues = reading.cues | pixel_cues(closeup)
        strength, fills = self.model.weigh(cues, portrait(closeup))
        if box := solid_box(closeup):
            strength = max(strength, rate_threshold(self.model.tail, TAIL_SECONDS, "low"))
            closeup.tube = replace(closeup.tube, path=(box,))
            cues["solid_box"] = 1
        return _Weighed(strength, outline(closeup, cues), cues, fills)

    def _shortlisted(
        self, seen: Anomalies, spots: np.ndarray, tubes: list[Tube]
    ) -> list[list[Reading]]:
        cues = [block_cues(seen, spots, tube) for tube in tubes]
        likely, fitting = self.model.screen(cues)
        return [
            [
                Reading(
                    request=Request.of(seen, tubes[index]),
                    cues=cues[index],
                    likely=float(likely[index]),
                    fitting=float(fitting[index]),
                    departure=seen.departure(tubes[index].start, tubes[index].stop),
                )
                for index in group
            ]
            for group in shortlist(
                tubes, likely, fitting, least=MIN_LIKELY, most=MAX_EVENTS_PER_CHAPTER
            )
        ]

    def _best(self, group: list[Reading], weighed: dict[Request, Event]) -> list[Event]:
        """The strength of the strongest reading, and the extent of the one that fits best."""
        strength = max(weighed[reading.request].strength for reading in group)
        request = max(
            group,
            key=lambda own: extent_score(weighed[own.request].strength - strength + 2, own.fitting),
        ).request
        event = replace(weighed[request], strength=strength)
        abrupt = event.outline.abrupt_onset, event.outline.abrupt_offset
        seconds = event.shot.seconds(event.tube.stop - 1) - event.shot.seconds(event.tube.start)
        if not any(abrupt) and seconds < _LULL_SECONDS:
            event = replace(event, strength=strength - _LULL_HANDICAP)
        if event.strength <= self.threshold:
            return [event]
        seen = request.onset, request.offset
        whole = extended(event.shot, event.tube, abrupt, seen)
        return [replace(event, tube=tube) for tube in parts(event.shot, whole)]


def _on_grid(cells: np.ndarray, shot: Shot) -> np.ndarray:
    rows, columns = shot.grid
    return cells[:rows, :columns]
