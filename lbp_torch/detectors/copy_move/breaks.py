"""Freezes and jumps. They are only notes: stalled streams and triggered recorders make both."""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import torch
from torch import Tensor

from lbp_torch.core.results import Note

_CONTEXT_FRAMES = 6
_FLOOR_LEVELS = (1.5, 5.0)
_JUMP_RISE, _LEAST_JUMP = 2.0, 0.01
_FROZEN_SHARE, _LEAST_LIVE = 0.06, 0.002
_LEAST_FREEZE_FRAMES, _LEAST_FREEZE_SECONDS = 12, 0.3
_MOST_NOTES = 100


@dataclass(frozen=True, kw_only=True)
class Moment:
    frame: int
    seconds: float
    motion: float
    stride: float
    """The motion that is too large for a key frame to cause."""
    continues: bool


def motion(change: Tensor) -> list[list[float]]:
    """Return the motion and the stride of each frame of ``(T, H, W)`` change."""
    sums = [(change - floor).clamp_(min=0).mean((1, 2)) for floor in _FLOOR_LEVELS]
    return list(torch.stack(sums, 1).tolist())


class BreakFinder:
    def __init__(self) -> None:
        self._notes: list[Note] = []
        self._unlisted: list[Note] = []
        self._recent: deque[Moment] = deque(maxlen=2 * _CONTEXT_FRAMES + 1)
        self._held: list[Moment] = []  # the first and the latest frame of a possible freeze
        self._live = 0.0
        self._thawed = -1

    def update(self, moment: Moment) -> None:
        self._follow_freeze(moment)
        self._recent.append(moment)
        if len(self._recent) == self._recent.maxlen:
            self._look_for_jump(list(self._recent))

    def finish(self) -> list[Note]:
        self._end_freeze(resumes=False)
        if self._unlisted:
            first, last = self._unlisted[0], self._unlisted[-1]
            text = (
                f"Freezes and jumps go on through these frames; the first {_MOST_NOTES} are listed."
            )
            more = Note(
                kind="more_breaks",
                start_frame=first.start_frame,
                end_frame=last.end_frame,
                start_seconds=first.start_seconds,
                end_seconds=last.end_seconds,
                text=text,
            )
            return [*self._notes, more]
        return self._notes

    def _follow_freeze(self, moment: Moment) -> None:
        if not self._held:
            # The second liveliest of the last frames: repeats come and go in converted video.
            before = sorted(other.motion for other in list(self._recent)[-_CONTEXT_FRAMES:])
            self._live = before[-2] if len(before) == _CONTEXT_FRAMES else 0.0
        still = moment.motion <= _FROZEN_SHARE * self._live and self._live > _LEAST_LIVE
        if still and moment.continues:
            self._held[1:] = [moment]
        elif self._held:
            self._end_freeze(resumes=moment.motion > self._live / 2, at=moment.frame)

    def _end_freeze(self, *, resumes: bool, at: int | None = None) -> None:
        held, self._held = self._held, []
        # Motion that dies away and creeps back is a scene at rest.
        if not held or (at is not None and not resumes):
            return
        first, last = held[0], held[-1]
        frames, seconds = last.frame - first.frame + 1, last.seconds - first.seconds
        if frames >= _LEAST_FREEZE_FRAMES and seconds >= _LEAST_FREEZE_SECONDS:
            self._thawed = last.frame + 1
            text = f"The picture stops moving for {seconds:.1f} s."
            self._add("freeze", first, last, text)

    def _look_for_jump(self, moments: list[Moment]) -> None:
        here = moments.pop(_CONTEXT_FRAMES)
        usual = max(moment.stride for moment in moments)
        if here.continues and here.stride > _JUMP_RISE * usual + _LEAST_JUMP:
            if here.frame == self._thawed:
                return
            period = median(b.seconds - a.seconds for a, b in pairwise(moments))
            gap = here.seconds - moments[_CONTEXT_FRAMES - 1].seconds
            told = f"a gap of {gap:.2f} s" if gap > 1.9 * period else "no gap"
            text = f"The picture jumps here, within a shot. The timestamps show {told}."
            self._add("jump", here, here, text)

    def _add(self, kind: str, first: Moment, last: Moment, text: str) -> None:
        note = Note(
            kind=kind,
            start_frame=first.frame,
            end_frame=last.frame,
            start_seconds=first.seconds,
            end_seconds=last.seconds,
            text=text,
        )
        if len(self._notes) < _MOST_NOTES:
            self._notes.append(note)
        else:
            self._unlisted[1:] = [note]
