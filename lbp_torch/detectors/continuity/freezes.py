"""Runs in which one picture is held over live action."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.comparing import correlation
from lbp_torch.detectors.continuity.search import PLAIN_MARGIN, WEAK_MARGIN, Break, Search
from lbp_torch.detectors.continuity.signals import NEAR_FRAMES

_MIN_FREEZE_FRAMES, _MIN_FREEZE_SECONDS = 12, 0.8
_HELD_MOTION, _HELD_KEY_FRAME, _HELD_LEVELS = 0.003, 0.1, 4.0
_LIVE_MOTION, _PLAIN_MOTION = 0.006, 0.1
_HELD_DRIFT, _SAME_MOVERS = 2, 0.3
_JUMP_RATIO = 4


def freezes(search: Search, joins: list[Break]) -> Iterator[Break]:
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
            search.picture(frame)
            for frame in (start - 4, start, (2 * start + stop) // 3, stop - 1, stop + 3)
        )
        if np.quantile(np.abs(final - middle), 0.998) > _HELD_DRIFT + stops_dead:
            continue
        in_place = correlation(np.abs(first - early), np.abs(late - final)) > _SAME_MOVERS
        resumes = in_place * min(after, 2 * motion[stop : stop + 3].max()) + 1e-3
        margin = 2 * float(np.log(min(stops_dead, resumes) / _PLAIN_MOTION))
        jump = ends.get(stop)
        if jump:
            margin = max(
                margin, jump.margin + 1 + float(np.log(min(stops_dead / _PLAIN_MOTION, 1))) / 3
            )
        if margin > WEAK_MARGIN:
            found = search.run_of("freeze", start, stop, min(margin, PLAIN_MARGIN), "held")
            yield replace(found, cues=jump.cues) if jump else found
