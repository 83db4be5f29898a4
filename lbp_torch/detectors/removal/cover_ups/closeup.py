"""The second look's view of a candidate: its pixels round each end, and its outline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.examined import reduced
from lbp_torch.detectors.protocol import SecondLook
from lbp_torch.detectors.removal.cover_ups.anomalies import Anomalies
from lbp_torch.detectors.removal.cover_ups.history import Shot
from lbp_torch.detectors.removal.cover_ups.seams import clipped_motion, on_seams
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube, best_rect
from lbp_torch.media.frames import Frame

_OUTSIDE_FRAMES, _INSIDE_FRAMES = 28, 72
_MARGIN_PIXELS = 40
_FADE_FRAMES = 10  # frames this near an end may be neither inside nor outside
_SAMPLES = 16
_PLAIN_STEPS = 0.3


@dataclass(frozen=True, kw_only=True)
class End:
    frame: int
    """The first frame after the change."""
    inwards: int
    """1 for an onset, -1 for an offset."""
    change: np.ndarray
    usual_change: np.ndarray
    """Both in grey levels: at the end, and at most in the frames beside it."""
    colour_change: np.ndarray
    beside: list[int]
    """The frames that ``usual_change`` is from."""

    @property
    def step(self) -> np.ndarray:
        ratio: np.ndarray = np.log((self.change + 0.4) / (self.usual_change + 0.4))
        return ratio.clip(-0.2, 2)


@dataclass(kw_only=True)
class Closeup:
    """Places are in pixels of the examined size, from the corner of ``area``."""

    area: Rect
    tube: Tube
    pictures: dict[int, np.ndarray]
    """int16 luma, by frame of the shot."""
    ends: list[End]
    inside: list[int]
    outside: list[int]
    """Samples of the frames."""

    def stack(self, frames: list[int]) -> np.ndarray:
        return np.stack([self.pictures[frame] for frame in frames])

    @cached_property
    def clipped(self) -> np.ndarray:
        """``seams.clipped_motion`` of the frames inside."""
        during = [
            frame for frame in sorted(self.pictures) if self.tube.start <= frame < self.tube.stop
        ]
        return clipped_motion(self.changes(during[:: len(during) // 36 + 1]))

    def changes(self, frames: list[int]) -> np.ndarray:
        """Each frame less one a little nearer to the end that it was read for."""
        tube, pictures = self.tube, self.pictures

        def partner(frame: int) -> int:
            within = tube.start <= frame < tube.stop
            near = (t for t in (frame - 5, frame + 5, frame - 1, frame + 1) if t in pictures)
            return next((t for t in near if (tube.start <= t < tube.stop) == within), frame)

        return np.asarray(self.stack(frames) - self.stack([partner(frame) for frame in frames]))

    def rect_at(self, frame: int) -> Rect:
        return Rect(*self.tube.rects(np.array([frame]))[0].tolist())


class Request(NamedTuple):
    tube: Tube
    """In the shot's frames and blocks."""
    onset: bool
    offset: bool
    """Whether each end was seen, or is only where its chapter ends."""

    @classmethod
    def of(cls, seen: Anomalies, tube: Tube) -> "Request":
        return cls(tube.shifted(seen.start), tube.start > 0, tube.stop < seen.frames)

    def frames(self, shot: Shot) -> set[int]:
        start, stop, frames = self.tube.start, self.tube.stop, set[int]()
        if self.onset or not self.offset:
            frames.update(
                range(start - _OUTSIDE_FRAMES * self.onset, min(start + _INSIDE_FRAMES, stop))
            )
        if self.offset:
            frames.update(range(max(stop - _INSIDE_FRAMES, start), stop + _OUTSIDE_FRAMES))
        return {frame for frame in frames if 0 <= frame < shot.frames}


def look_at(
    look: SecondLook, shot: Shot, requests: Sequence[Request]
) -> Iterator[tuple[Request, Closeup]]:
    """Read the frames of all the requests in one pass. Each is held only until its last frame."""
    readers: dict[int, list[_Gathering]] = defaultdict(list)
    for gathering in (_Gathering(request, shot) for request in requests):
        for number in gathering.wanted:
            readers[number].append(gathering)
    for frame in look.chosen_frames([shot.start_frame + number for number in sorted(readers)]):
        for gathering in readers.pop(number := frame.number - shot.start_frame):
            gathering.take(number, frame)
            if len(gathering.pictures) == len(gathering.wanted):
                yield gathering.request, gathering.closeup()


class _Gathering:
    def __init__(self, request: Request, shot: Shot) -> None:
        self.request, self.wanted, self._shot = request, request.frames(shot), shot
        self.pictures: dict[int, np.ndarray] = {}
        self._colours: dict[int, np.ndarray] = {}
        tube, geometry = request.tube, shot.geometry
        self._ends = {tube.start: 1} if request.onset else {}
        self._ends |= {tube.stop: -1} if request.offset else {}
        self._side = shot.cell_size // shot.reduction
        height, width = (
            n // shot.reduction for n in (geometry.stored_height, geometry.stored_width)
        )
        self._area = (
            tube.bounds.scaled(self._side).grown(_MARGIN_PIXELS).within(Rect(0, height, 0, width))
        )

    def take(self, number: int, frame: Frame) -> None:
        reduction = self._shot.reduction
        top, bottom, left, right = self._area.scaled(reduction)
        luma = reduced(frame.luma[None, top:bottom, left:right], reduction)
        self.pictures[number] = luma[0].numpy().copy()
        if number in self._ends or number + 1 in self._ends:
            rgb = self._shot.geometry.to_stored(frame.colour()).numpy()[::reduction, ::reduction]
            red, green, blue = self._area.of(rgb.transpose(2, 0, 1)).astype(np.int16)
            self._colours[number] = np.stack([red - green, blue - green])

    def closeup(self) -> Closeup:
        tube, area = self.request.tube, self._area
        pictures = {frame: picture.astype(np.int16) for frame, picture in self.pictures.items()}
        depths = {frame: min(frame - tube.start + 1, tube.stop - frame) for frame in pictures}
        deep = min(_FADE_FRAMES, max(depths.values()) // 2)
        far = min(_FADE_FRAMES, (1 - min(depths.values())) // 2)
        path = tuple(rect.scaled(self._side).moved(-area.top, -area.left) for rect in tube.path)
        closeup = Closeup(
            area=area,
            tube=replace(tube, path=path),
            pictures=pictures,
            ends=[_end(pictures, self._colours, *end) for end in self._ends.items()],
            inside=_sample([frame for frame, depth in depths.items() if depth > deep]),
            outside=_sample([frame for frame, depth in depths.items() if depth <= -max(far, 0)]),
        )
        return _outlined(closeup, self._side)


def detail(pictures: np.ndarray) -> np.ndarray:
    """The size of the 4-neighbour Laplacian, which is 0 on the rim."""
    sizes = np.zeros_like(pictures)
    around = pictures[..., 1:-1, 2:] + pictures[..., 1:-1, :-2] + pictures[..., 2:, 1:-1]
    sizes[..., 1:-1, 1:-1] = np.abs(
        around + pictures[..., :-2, 1:-1] - 4 * pictures[..., 1:-1, 1:-1]
    )
    return sizes


def smoothed(values: np.ndarray, side: int = 3) -> np.ndarray:
    result: np.ndarray = ndimage.uniform_filter(values.astype(np.float32), side)
    return result


def _sample(frames: list[int]) -> list[int]:
    places = np.linspace(0, len(frames) - 1, min(len(frames), _SAMPLES)).round().astype(int)
    return [frames[place] for place in places]


def _end(
    pictures: dict[int, np.ndarray], colours: dict[int, np.ndarray], frame: int, inwards: int
) -> End:
    changes = {
        time: np.abs(pictures[time] - pictures[time - 1])
        for time in range(frame - 5, frame + 6)
        if time in pictures and time - 1 in pictures
    }
    change, beside = changes.pop(frame), []
    for side in ([t for t in changes if t < frame], [t for t in changes if t > frame]):
        # The nearest that is no repeated frame, and the busiest.
        sums = {time: int(changes[time].sum()) for time in side}
        distinct = [time for time in side if sums[time] >= 0.3 * max(sums.values())]
        beside += sorted(distinct, key=lambda time: abs(time - frame))[:2]
    return End(
        frame=frame,
        inwards=inwards,
        change=smoothed(change),
        usual_change=smoothed(
            np.max([np.zeros_like(change), *(changes[time] for time in beside)], 0)
        ),
        beside=beside,
        colour_change=np.abs(colours[frame] - colours[frame - 1]).mean(0),
    )


def evidence(closeup: Closeup) -> np.ndarray:
    """Per pixel, for a fixed region: its steps, and the detail and noise that it loses."""
    total = np.zeros(closeup.pictures[closeup.inside[0]].shape, np.float32)
    for end in closeup.ends:
        total += end.step
    # Plain steps have the sharper outline: things that pass by blur the rest.
    plain = closeup.tube.path[0].of(total).mean() - np.median(total) > _PLAIN_STEPS
    if closeup.outside:
        during, besides = closeup.inside[::2], closeup.outside[::2]
        for measure, floor in (
            (lambda frames: detail(closeup.stack(frames)), 1.5),
            (lambda frames: np.abs(closeup.changes(frames)).clip(max=4), 0.3),
        ):
            inside, outside = (smoothed(measure(frames).mean(0)) for frames in (during, besides))
            lost = np.log((outside + floor) / (inside + floor)).clip(-0.2, 1.5)
            total += 0.2 * lost if plain else lost
    return total


def _outlined(closeup: Closeup, side: int) -> Closeup:
    """Fit a fixed region to the pixel."""
    if len(path := closeup.tube.path) == 1:
        gains = evidence(closeup)
        fitted = on_seams(closeup.clipped, _fitted(gains, path[0], side), gains)
        closeup.tube = replace(closeup.tube, path=(fitted,))
    return closeup


def _fitted(gains: np.ndarray, rect: Rect, side: int) -> Rect:
    beyond = np.ones(gains.shape, bool)
    rect.grown(side).of(beyond)[:] = False
    inside, outside = (
        float(rect.of(gains).mean()),
        float(np.median(gains[beyond])) if beyond.any() else 0,
    )
    if inside - outside < 0.15:
        return rect
    gains = gains - (outside + min(0.4 * (inside - outside), 0.6))
    cell = max(2, max(gains.shape) // 48)
    rows, columns = (length // cell for length in gains.shape)
    coarse = gains[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).sum((1, 3))
    found = best_rect(coarse)[0].scaled(cell)
    if found.area < 144 or found.iou(rect) < 0.15:
        return rect
    top, bottom = _edges(gains[:, found.left : found.right].sum(1), found.top, found.bottom, cell)
    left, right = _edges(gains[top:bottom].sum(0), found.left, found.right, cell)
    return Rect(top, bottom, left, right)


def _edges(profile: np.ndarray, start: int, stop: int, reach: int) -> tuple[int, int]:
    totals = np.concatenate([[0], profile.cumsum()])
    first, last = max(start - reach, 0), max(stop - reach, start + reach + 1)
    return (
        first + int(totals[first : start + reach].argmin()),
        min(last, len(profile)) + int(totals[min(last, len(profile)) : stop + reach + 1].argmax()),
    )
