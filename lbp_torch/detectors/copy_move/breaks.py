"""Freezes and jumps. They are only notes: stalled streams and triggered recorders make both."""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import torch
from torch import Tensor

from lbp_torch.core.results import Note
from lbp_torch.detectors.copy_move import thresholds

_CONTEXT_FRAMES = 6
_MAX_NOTES = 100


@dataclass(frozen=True, kw_only=True)
class FrameMotion:
    number: int
    seconds: float
    motion: float
    large_motion: float
    """The motion that is too large for a key frame to cause."""
    relit: bool
    """The whole picture grew lighter or darker, as when a camera turns to infrared."""
    continues: bool


def measure_motion(change: Tensor) -> list[list[float]]:
    """Return the motion and the large motion of each frame of ``(T, H, W)`` change."""
    floors = thresholds.MOTION_FLOOR_LEVELS, thresholds.LARGE_MOTION_FLOOR_LEVELS
    sums = [(change - floor).clamp_(min=0).mean((1, 2)) for floor in floors]
    return list(torch.stack(sums, 1).tolist())


def find_relit(sums: Tensor, cell_size: int) -> list[bool]:
    """Flag the frames of ``(T, H, W)`` sums, after the first, that change mostly one way."""
    steps = sums.diff(dim=0).flatten(1)
    drift, change = steps.sum(1).abs(), steps.abs().sum(1)
    levels = drift / (steps.shape[1] * cell_size**2)
    one_way = drift > thresholds.MIN_RELIT_SHARE * change
    return list((one_way & (levels > thresholds.MOTION_FLOOR_LEVELS)).tolist())


class BreakFinder:
    def __init__(self) -> None:
        self._notes: list[Note] = []
        self._unlisted: list[Note] = []
        self._recent: deque[FrameMotion] = deque(maxlen=2 * _CONTEXT_FRAMES + 1)
        self._frozen: list[FrameMotion] = []  # the first and the latest frame of a possible freeze
        self._motion_before = 0.0
        self._resumed_at = -1

    def update(self, frame: FrameMotion) -> None:
        self._follow_freeze(frame)
        self._recent.append(frame)
        if len(self._recent) == self._recent.maxlen:
            self._look_for_jump(list(self._recent))

    def finish(self) -> list[Note]:
        self._end_freeze(resumes=False)
        if self._unlisted:
            first, last = self._unlisted[0], self._unlisted[-1]
            text = (
                f"Freezes and jumps go on through these frames; the first {_MAX_NOTES} are listed."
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

    def _follow_freeze(self, frame: FrameMotion) -> None:
        if not self._frozen:
            # The second busiest of the last frames: repeats come and go in converted video.
            recent = list(self._recent)[-_CONTEXT_FRAMES:]
            before = sorted(0.0 if other.relit else other.motion for other in recent)
            self._motion_before = before[-2] if len(before) == _CONTEXT_FRAMES else 0.0
        was_moving = self._motion_before > thresholds.MIN_MOTION_BEFORE_FREEZE
        still = frame.motion <= thresholds.MAX_FROZEN_SHARE * self._motion_before
        if was_moving and still and frame.continues:
            self._frozen[1:] = [frame]
        elif self._frozen:
            self._end_freeze(resumes=frame.motion > self._motion_before / 2, at=frame.number)

    def _end_freeze(self, *, resumes: bool, at: int | None = None) -> None:
        frozen, self._frozen = self._frozen, []
        # Motion that dies away and creeps back is a scene at rest.
        if not frozen or (at is not None and not resumes):
            return
        first, last = frozen[0], frozen[-1]
        frames, seconds = last.number - first.number + 1, last.seconds - first.seconds
        if frames >= thresholds.MIN_FREEZE_FRAMES and seconds >= thresholds.MIN_FREEZE_SECONDS:
            self._resumed_at = last.number + 1
            text = f"The picture stops moving for {seconds:.1f} s."
            self._add("freeze", first, last, text)

    def _look_for_jump(self, frames: list[FrameMotion]) -> None:
        here = frames.pop(_CONTEXT_FRAMES)
        usual = max(frame.large_motion for frame in frames)
        if (
            here.continues
            and here.large_motion > thresholds.MIN_JUMP_RATIO * usual + thresholds.MIN_JUMP_MOTION
        ):
            if here.number == self._resumed_at:
                return
            period = median(b.seconds - a.seconds for a, b in pairwise(frames))
            gap = here.seconds - frames[_CONTEXT_FRAMES - 1].seconds
            told = (
                f"a gap of {gap:.2f} s" if gap > thresholds.MIN_GAP_PERIODS * period else "no gap"
            )
            text = f"The picture jumps here, within a shot. The timestamps show {told}."
            self._add("jump", here, here, text)

    def _add(self, kind: str, first: FrameMotion, last: FrameMotion, text: str) -> None:
        note = Note(
            kind=kind,
            start_frame=first.number,
            end_frame=last.number,
            start_seconds=first.seconds,
            end_seconds=last.seconds,
            text=text,
        )
        if len(self._notes) < _MAX_NOTES:
            self._notes.append(note)
        else:
            self._unlisted[1:] = [note]
