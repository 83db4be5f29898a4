"""Tell what a reel's breaks are: an insert, a freeze, a change of speed, a cut, or its habit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lbp_torch.detectors.continuity.freezes import freezes
from lbp_torch.detectors.continuity.search import HABIT_FRAMES, Break, Search, strongest_breaks
from lbp_torch.detectors.continuity.views import MIN_INSERT_FRAMES, foreign_inserts, view_changes

_MAX_EDITS = 4  # of one kind. More that are alike are the file's habit
_STANDS_OUT = 5.0
_LIKE_JUMP = 1.2  # in log size
_SAME_JOIN_FRAMES = 8
_MAX_INSERT_FRAMES = 9000


def events(search: Search) -> tuple[list[Break], list[Break]]:
    """Return the breaks that the file hides, and those that it makes all the time."""
    joins = _distinct(search.joins)
    views = list(view_changes(search))
    runs, habits = foreign_inserts(search, views), list[Break]()
    # A camera that moves loses its view over a cut, too.
    cuts = {own.start for own in joins if own.margin > 0}
    views = [view for view in views if view not in cuts]
    joins = [own for own in joins if not any(abs(own.start - view) < 3 for view in views)]
    for found in (strongest_breaks(freezes(search, joins)), _distinct(search.speeds)):
        lone, habitual = _lone([own for own in found if not _is_within(own, runs)])
        runs += lone
        habits += habitual
    explained = [own for own in (*runs, *habits) if own.margin > 0]
    lone, habitual = _lone([own for own in joins if not _is_explained(own, explained)])
    if len(views) > 2 * len(runs) + 2:
        return runs, [*habits, *habitual, *lone]
    return [*runs, *_paired(search, lone)], [*habits, *habitual]


def _distinct(breaks: list[Break]) -> list[Break]:
    """One break shows at several frames, and the strongest stands."""
    kept: list[Break] = []
    for own in sorted(breaks, key=lambda own: -own.margin):
        # Without a jump, only the beat places it, to within a period or two.
        reach = _SAME_JOIN_FRAMES if own.cues.get("spike_over_4", 1) > 0.5 else 120
        if not _is_within(own, kept, reach):
            kept.append(own)
    return kept


def _is_within(own: Break, others: list[Break], reach: int = _SAME_JOIN_FRAMES) -> bool:
    return any(own.start - reach <= o.stop and o.start <= own.stop + reach for o in others)


def _is_explained(join: Break, runs: list[Break]) -> bool:
    """A change of speed explains its own ends and small steps, but no cut within it."""

    def explains(run: Break) -> bool:
        inside = run.start + _SAME_JOIN_FRAMES < join.start < run.stop - _SAME_JOIN_FRAMES
        return not (inside and run.event == "speed" and join.cues.get("gap", 0) > _SAME_JOIN_FRAMES)

    return _is_within(join, list(filter(explains, runs)))


def _lone(breaks: list[Break]) -> tuple[list[Break], list[Break]]:
    """Part those that are alone, or stand out, from those that are one of many."""
    lone, habitual = list[Break](), list[Break]()
    for own in breaks:
        others = [other for other in breaks if other is not own]
        # Nearby, even faint ones count. Far away, a long file has some of those by chance.
        near = [o.margin for o in others if abs(o.start - own.start) < HABIT_FRAMES]
        rivals = near + [
            o.margin for o in others if abs(o.start - own.start) >= HABIT_FRAMES and o.margin > 0
        ]
        needed = _rivals_needed(own)
        is_one_of_many = own.alike >= _MAX_EDITS or (
            len(rivals) >= needed and sorted(rivals)[-needed] > own.margin - _STANDS_OUT
        )
        (habitual if is_one_of_many else lone).append(own)
    return lone, habitual if len(habitual) > 1 else []


def _rivals_needed(own: Break) -> int:
    """The model marks a jump down for each like it, so some of those are not listed at all."""
    lead = own.cues.get("spike_over_rival_4", np.inf)
    if "digits" in own.named or own.cues.get("spike_over_4", 0) < _LIKE_JUMP:
        return _MAX_EDITS
    return 1 if lead < _LIKE_JUMP else 2 if lead < 2 * _LIKE_JUMP else _MAX_EDITS


def _paired(search: Search, joins: list[Break]) -> Iterator[Break]:
    """Two joins are an insert if the scene after them is more like that before than between."""
    waiting = sorted(joins, key=lambda own: own.start)
    for first, last in pairwise(list(waiting)):
        both_free = any(own is first for own in waiting) and max(first.margin, last.margin) > 0
        if both_free and MIN_INSERT_FRAMES <= last.start - first.start <= _MAX_INSERT_FRAMES:
            before, start, end, after = (
                search.picture(own.start - i) for own in (first, last) for i in (1, 0)
            )
            apart = [
                (np.abs(a - b) - 2).clip(0, 6).mean()
                for a, b in ((before, after), (before, start), (end, after))
            ]
            if apart[0] < 0.8 * min(apart[1:]):
                waiting = [own for own in waiting if own is not first and own is not last]
                stronger = max(first, last, key=lambda own: own.margin)
                run = search.run_of("insert", first.start, last.start, stronger.margin, "resumes")
                yield replace(run, cues=stronger.cues)
    yield from waiting
