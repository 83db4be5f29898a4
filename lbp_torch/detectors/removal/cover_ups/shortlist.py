"""Which candidates earn a second look."""

from collections.abc import Sequence

import numpy as np

from lbp_torch.detectors.removal.cover_ups.tubes import Tube


def shortlist(
    tubes: Sequence[Tube], likely: np.ndarray, fitting: np.ndarray, *, least: float, most: int
) -> list[list[int]]:
    """Return up to ``most`` groups, each of one event's likeliest reading and its best extents.

    Args:
        likely: Each tube's log-odds of touching a cover-up. A group's best is over ``least``.
        fitting: Its log-odds of having that cover-up's start, end and place, if it touches one.
    """
    waiting, groups = np.argsort(-likely, kind="stable").tolist(), list[list[int]]()
    while waiting and likely[waiting[0]] > least and len(groups) < most:
        leader = waiting[0]
        rivals = [index for index in waiting if tubes[index].rivals(tubes[leader])]
        group = [leader]
        for index in sorted(rivals, key=lambda index: -extent_score(likely[index], fitting[index]))[
            :2
        ]:
            if likely[index] > least - 1 and not any(_same(tubes[index], tubes[i]) for i in group):
                group.append(index)
        groups.append(group)
        # A tube that spans two events must not hide the second.
        shortest = min((tubes[i] for i in group), key=lambda tube: tube.stop - tube.start)
        waiting = [i for i in waiting if i not in group and not _rereads(tubes[i], shortest)]
    return groups


def extent_score(likely: float, fitting: float) -> float:
    """The log of the chance that a tube both touches a cover-up and fits it."""
    return -float(np.logaddexp(0, -likely) + np.logaddexp(0, -fitting))


def _same(first: Tube, second: Tube) -> bool:
    apart = abs(first.start - second.start) + abs(first.stop - second.stop)
    return (
        apart < 3 and first.bounds.iou(second.bounds) > 0.6 and len(first.path) == len(second.path)
    )


def _rereads(tube: Tube, other: Tube) -> bool:
    ends = min(abs(a - b) for a in (tube.start, tube.stop) for b in (other.start, other.stop))
    longer = max(tube.stop - tube.start, other.stop - other.start)
    alike = tube.frames_shared(other) > longer / 2 and tube.bounds.iou(other.bounds) > 0.25
    return tube.rivals(other) and (ends < 4 or alike)
