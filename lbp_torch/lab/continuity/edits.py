"""Edits of a recording's time. Each is a list of its source's frames, in their new order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

import cv2
import numpy as np

from lbp_torch.lab.footage import Footage, looped
from lbp_torch.lab.video import resize

FOREIGN = -1
"""In an order, the next frame of another camera."""
SHORT_CUT_FRAMES = 10
EVENT_OF = {
    **dict.fromkeys(("cut", "short-cut"), "cut"),
    **dict.fromkeys(("other-camera", "other-hour"), "insert"),
    "freeze": "freeze",
    **dict.fromkeys(("double-speed", "half-speed"), "speed"),
}
_MOVING_LEVELS, _MIN_ACTION = 10, 0.002  # of a thumbnail's cells, over four frames
_ACTION_FRAMES = 5


@dataclass(frozen=True, kw_only=True)
class Truth:
    kind: str
    start_frame: int
    end_frame: int
    """In the edited file, as a finding should give them."""
    missing_frames: int | None
    seconds: float
    """Of the source that it takes out or replaces."""
    over_action: bool
    moving_camera: bool

    @property
    def event(self) -> str:
        return EVENT_OF[self.kind]

    @property
    def group(self) -> str:
        """The figure that it counts in."""
        kind = "cut under 1 s" if self.kind == "cut" and self.seconds < 1 else self.kind
        if self.moving_camera:
            return f"{kind}, moving camera"
        return kind if self.over_action or self.event == "insert" else f"{kind}, no action"


@dataclass(frozen=True, kw_only=True)
class Edit:
    kind: str
    start: int
    stop: int
    """The source's frames that it replaces."""
    instead: np.ndarray
    gamma: float = 1.0
    """The light in what is put there."""


def plan(kind: str, start: int, frames: int, count: int, rng: np.random.Generator) -> Edit:
    """``count`` is the source's length. Half the inserts replace frames, and half add to them."""
    stop = start + (SHORT_CUT_FRAMES if kind == "short-cut" else frames)
    own, gamma = np.arange(start, stop), 1.0
    if kind == "other-hour":
        # The stretch that lies furthest away, often in another light.
        own = np.arange(frames) + (0 if start > count - stop else count - frames)
        gamma = float(np.exp(rng.normal(0, rng.choice([0.02, 0.2]))))
    if EVENT_OF[kind] == "insert" and rng.random() < 0.5:
        stop = start
    instead = {
        "other-camera": np.full(frames, FOREIGN),
        "other-hour": own,
        "freeze": np.full(frames, start - 1),
        "double-speed": own[::2],
        "half-speed": own.repeat(2),
    }.get(kind, own[:0])
    return Edit(kind=kind, start=start, stop=stop, instead=instead, gamma=gamma)


def edited(
    footage: Footage, other: Footage, edits: Sequence[Edit], within: range
) -> Iterator[np.ndarray]:
    """``edits`` are in order, and do not overlap."""
    start = within.start
    for edit in edits:
        yield from footage.frames(start, edit.start)
        start, light = edit.stop, (255 * np.linspace(0, 1, 256) ** edit.gamma).round()
        table = np.dstack([light, *[np.arange(256)] * 2]).astype(np.uint8)
        if edit.kind == "other-camera":
            foreign = islice(looped(other, 0), len(edit.instead))
            yield from (resize(picture, footage.size) for picture in foreign)
        elif len(edit.instead):
            shown = {number: len(list(own)) for number, own in groupby(edit.instead.tolist())}
            for number, picture in enumerate(
                footage.frames(min(shown), max(shown) + 1), min(shown)
            ):
                yield from [cv2.LUT(picture, table)] * shown.get(number, 0)
    yield from footage.frames(start, within.stop)


def truths(
    footage: Footage, edits: Sequence[Edit], within: range, *, moving_camera: bool
) -> list[Truth]:
    found, lost = [], within.start
    for edit in edits:
        start, frames = edit.start - lost, len(edit.instead)
        found.append(
            Truth(
                kind=edit.kind,
                start_frame=start,
                end_frame=start + max(frames - 1, 0),
                missing_frames=None if frames else edit.stop - edit.start,
                seconds=round((edit.stop - edit.start or frames) / float(footage.rate), 3),
                over_action=has_action(footage, edit),
                moving_camera=moving_camera,
            )
        )
        lost += edit.stop - edit.start - frames
    return found


def has_action(footage: Footage, edit: Edit) -> bool:
    """Whether something moves on either side of a cut, or at both ends of another edit."""
    starts = max(edit.start - _ACTION_FRAMES, 0), min(edit.stop, footage.count - _ACTION_FRAMES)
    moves = []
    for start in starts:
        first, *_, last = (
            resize(picture[..., 0], (80, 60))
            for picture in footage.frames(start, start + _ACTION_FRAMES)
        )
        moves.append((cv2.absdiff(first, last) > _MOVING_LEVELS).mean() > _MIN_ACTION)
    return bool(all(moves) if len(edit.instead) else any(moves))
