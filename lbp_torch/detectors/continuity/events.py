"""Tell what a reel's breaks are: an insert, a freeze, a change of speed, a cut, or its habit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.continuity.jumps import likeness, structure
from lbp_torch.detectors.continuity.search import WEAK_MARGIN, Break, Search, plots_of
from lbp_torch.detectors.continuity.signals import NEAR_FRAMES

_MAX_EDITS = 4  # of one kind. More that are alike are the file's habit
_HABIT_FRAMES, _STANDS_OUT = 1000, 5.0
_LIKE_JUMP = 1.2  # in log size
_SAME_JOIN_FRAMES = 8
_MIN_INSERT_FRAMES, _MAX_INSERT_FRAMES = 8, 9000
_MIN_CONTRAST = 6.0  # grey levels. With less, the signal was lost or the lens covered
_SAME_VIEW, _SAME_SHAPES, _VIEW_RETURNS = 0.4, 0.7, 0.2
_PLAIN_MARGIN = 3.0
_MIN_FREEZE_FRAMES, _MIN_FREEZE_SECONDS = 12, 0.8
_HELD_MOTION, _HELD_KEY_FRAME, _HELD_LEVELS = 0.003, 0.1, 4.0
_LIVE_MOTION, _PLAIN_MOTION = 0.006, 0.1
_HELD_DRIFT, _SAME_MOVERS = 2, 0.3
_JUMP_RATIO = 4
_PLOT_FRAMES = 100


def events(search: Search) -> tuple[list[Break], list[Break]]:
    """Return the breaks that the file hides, and those that it makes all the time."""
    joins = _distinct(search.joins)
    views = list(_view_changes(search))
    runs, habits = _foreign_inserts(search, views), list[Break]()
    joins = [own for own in joins if not any(abs(own.start - view) < 3 for view in views)]
    for found in (list(_freezes(search, joins)), _distinct(search.speeds)):
        lone, habitual = _lone([own for own in found if not _is_within(own, runs)])
        runs += lone
        habits += habitual
    explained = [own for own in (*runs, *habits) if own.margin > 0]
    lone, habitual = _lone([own for own in joins if not _is_within(own, explained)])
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


def _lone(breaks: list[Break]) -> tuple[list[Break], list[Break]]:
    """Part those that are alone, or stand out, from those that are one of many."""
    lone, habitual = list[Break](), list[Break]()
    for own in breaks:
        others = [other for other in breaks if other is not own]
        # Nearby, even faint ones count. Far away, a long file has some of those by chance.
        near = [o.margin for o in others if abs(o.start - own.start) < _HABIT_FRAMES]
        rivals = near + [
            o.margin for o in others if abs(o.start - own.start) >= _HABIT_FRAMES and o.margin > 0
        ]
        needed = _rivals_needed(own)
        is_one_of_many = (
            len(rivals) >= needed and sorted(rivals)[-needed] > own.margin - _STANDS_OUT
        )
        (habitual if is_one_of_many else lone).append(own)
    return lone, habitual if len(habitual) > 1 else []


def _rivals_needed(own: Break) -> int:
    """The model marks a jump down for each like it, so some of those are not listed at all."""
    lead = own.cues.get("spike_over_rival_4", np.inf)
    if own.cues.get("spike_over_4", 0) < _LIKE_JUMP:
        return _MAX_EDITS
    return 1 if lead < _LIKE_JUMP else 2 if lead < 2 * _LIKE_JUMP else _MAX_EDITS


def _picture(search: Search, frame: int) -> np.ndarray:
    frame = min(frame, len(search.signals) - 1)
    return np.asarray(search.viewer.read(frame, frame + 1)[0][0], np.float32)


def _same_view(first: np.ndarray, second: np.ndarray) -> float:
    """By their edges, which stay when the light changes or turns to infrared."""
    shapes = structure(np.stack([first, second]))
    return max(likeness(*shapes), likeness(*np.abs(shapes)))


def _view_changes(search: Search) -> Iterator[int]:
    """Yield the frames that show another place than the frame before does."""
    signals = search.signals
    calmer = np.minimum(*(np.roll(signals["motion"], shift) for shift in (1, -1)))
    abrupt = signals["new_shot"] | (signals["motion"] > 3 * calmer + 8)
    cuts = {own.start for own in search.joins if own.margin > 0}
    for frame in np.flatnonzero(abrupt).tolist():
        before, after = _picture(search, frame - 1), _picture(search, frame)
        shows = min(before.std(), after.std()) > _MIN_CONTRAST
        # A camera that moves loses its view over a cut, too.
        differs = _same_view(before, after) < _SAME_VIEW and likeness(before, after) < _SAME_SHAPES
        if shows and differs and frame not in cuts:
            yield frame


def _foreign_inserts(search: Search, views: list[int]) -> list[Break]:
    """The view changes, and comes back. A film's or a multiplexer's shots are noted elsewhere."""
    found, left = [], list(views)
    while left and len(views) <= 2 * (_MAX_EDITS - 1):
        start = left.pop(0)
        before, first = _picture(search, start - 1), _picture(search, start)
        # What was put in may have a cut or two of its own.
        for stop in left[:3]:
            last, after = _picture(search, stop - 1), _picture(search, stop)
            returns = max(_same_view(before, after), likeness(before, after) - _VIEW_RETURNS)
            if returns > max(_same_view(before, first), _same_view(last, after)) + _VIEW_RETURNS:
                break
        else:
            return []
        left = [view for view in left if view > stop]
        declared = search.signals["declared"][[start, stop]].all()
        if stop - start >= _MIN_INSERT_FRAMES and not declared:
            found.append(_run(search, "insert", start, stop, _PLAIN_MARGIN * returns, "other_view"))
    shown = sum(own.stop - own.start for own in found)
    return found if shown < len(search.signals) / 2 else []


def _paired(search: Search, joins: list[Break]) -> Iterator[Break]:
    """Two joins are an insert if the scene after them is more like that before than between."""
    waiting = sorted(joins, key=lambda own: own.start)
    for first, last in pairwise(list(waiting)):
        both_free = any(own is first for own in waiting) and max(first.margin, last.margin) > 0
        if both_free and _MIN_INSERT_FRAMES <= last.start - first.start <= _MAX_INSERT_FRAMES:
            before, start, end, after = (
                _picture(search, own.start - i) for own in (first, last) for i in (1, 0)
            )
            apart = [
                (np.abs(a - b) - 2).clip(0, 6).mean()
                for a, b in ((before, after), (before, start), (end, after))
            ]
            if apart[0] < 0.8 * min(apart[1:]):
                waiting = [own for own in waiting if own is not first and own is not last]
                stronger = max(first, last, key=lambda own: own.margin)
                run = _run(search, "insert", first.start, last.start, stronger.margin, "resumes")
                yield replace(run, cues=stronger.cues)
    yield from waiting


def _freezes(search: Search, joins: list[Break]) -> Iterator[Break]:
    """Motion stops dead; then the scene jumps, or moves on as suddenly."""
    signals = search.signals
    motion, redrawn = signals["motion"], ndimage.binary_dilation(signals["key_frame"])
    held = (motion < _HELD_MOTION) & (signals["busiest"] < _HELD_LEVELS)
    held |= redrawn & (motion < _HELD_KEY_FRAME * (np.mean(redrawn) < 0.9)) & np.roll(held, 2)
    # An encoder goes on sharpening a held picture now and then.
    held |= ndimage.binary_closing(held, np.ones(3)) & (motion < 5 * _HELD_MOTION)
    ends = {own.start + offset: own for own in joins for offset in (-1, 0, 1)}
    for (run,) in ndimage.find_objects(ndimage.label(held)[0]):
        start, stop = run.start, run.stop
        if start < NEAR_FRAMES or stop == len(held) or stop - start < _MIN_FREEZE_FRAMES:
            continue
        seconds = signals["seconds"][stop] - signals["seconds"][start]
        # The second busiest: one frame's change may be a light's, or a key frame's.
        before, after = (
            np.sort(np.r_[0, side])[-2]
            for side in (motion[start - NEAR_FRAMES : start], motion[stop:][:NEAR_FRAMES])
        )
        last = motion[start - 3 : start].max()
        # After a jump, it is another picture that stands still.
        stops_dead = min(before, 2 * last) * (last < _JUMP_RATIO * before + 1)
        if seconds < _MIN_FREEZE_SECONDS or stops_dead < _LIVE_MOTION or signals["declared"][stop]:
            continue
        # Someone who stands still sways, and traffic leaves at one edge and comes at another.
        early, first, middle, final, late = (
            _picture(search, frame)
            for frame in (start - 4, start, (2 * start + stop) // 3, stop - 1, stop + 3)
        )
        if np.quantile(np.abs(final - middle), 0.998) > _HELD_DRIFT + stops_dead:
            continue
        in_place = likeness(np.abs(first - early), np.abs(late - final)) > _SAME_MOVERS
        resumes = in_place * min(after, 2 * motion[stop : stop + 3].max()) + 1e-3
        margin = 2 * float(np.log(min(stops_dead, resumes) / _PLAIN_MOTION))
        jump = ends.get(stop)
        if jump:
            margin = max(
                margin, jump.margin + 1 + float(np.log(min(stops_dead / _PLAIN_MOTION, 1))) / 3
            )
        if margin > WEAK_MARGIN:
            found = _run(search, "freeze", start, stop, min(margin, _PLAIN_MARGIN), "held")
            yield replace(found, cues=jump.cues) if jump else found


def _run(search: Search, event: str, start: int, stop: int, margin: float, cue: str) -> Break:
    near = slice(max(start - _PLOT_FRAMES, 1), stop + _PLOT_FRAMES)
    plots = plots_of(search.signals[near], search.viewer.reel.start_frame + near.start)
    return Break(
        event=event, start=start, stop=stop, margin=margin, cues={}, named=(cue,), plots=plots
    )
