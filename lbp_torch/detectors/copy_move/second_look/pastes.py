"""Test a step: is what shows on one side of it a copy of another place, or of another time?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.comparing import quantile
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS, cell_size_for, to_cells
from lbp_torch.detectors.copy_move.leads import Lead, Step
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.copy_move.seams import Seams
from lbp_torch.detectors.copy_move.second_look.footage import Clip, Footage
from lbp_torch.detectors.copy_move.second_look.matches import describe
from lbp_torch.detectors.copy_move.second_look.tracing import (
    Place,
    at_full_size,
    find_place,
    find_time,
)
from lbp_torch.detectors.copy_move.windows import Window
from lbp_torch.ops.blocks import box_sum

_REACH_FRAMES = 128  # on each side of the step
_PASTE_FRAMES = 20  # beside the step, which are taken to be pasted
_STILL_FRAMES = 4  # of those, averaged into the picture that is looked for
_RIM_PIXELS = 3  # a paste's edge may be feathered
_MIN_PIXELS = 64


def examine_step(footage: Footage, step: Step) -> Iterator[Run | Lead]:
    """Yield the run of a moved paste, or else leads for copies in place."""
    if (change := _read_change(footage, step)) is None:
        return
    around, frame = change.around.frames, step.frame
    sides = [range(frame, around.stop), range(frame - 1, around.start - 1, -1)]
    # A paste is cut off at its edge. What an object uncovers is not, however like its neighbour.
    edges = [change.edge(side[0]) for side in sides]
    for side, edge in zip(sides, edges, strict=True):
        if edge >= thresholds.MIN_EDGE_SHARE * max(edges) and (run := change.moved_paste(side)):
            yield run
            return
    in_place = change.around.cropped(change.box)
    for side in (side for side in sides if len(side) >= thresholds.MIN_MATCH_FRAMES):
        own = in_place.part(side[:_PASTE_FRAMES])
        time = find_time(own, in_place, Place(0, 0, 1))
        if time and time.z > thresholds.MIN_TRACE_Z:
            y, x = change.inside.nonzero().median(0).values.mul(change.around.window.scale).tolist()
            first, last = own.frames[0], own.frames[-1]
            lead = Lead(
                offset=time.offset,
                first=first,
                last=last,
                x=x,
                y=y,
                score=time.z,
                geometry=step.geometry,
            )
            yield lead if time.offset.source(first) < first else lead.swapped()


@dataclass(frozen=True, kw_only=True)
class _Change:
    footage: Footage
    around: Clip
    """The whole picture, before and after the step."""
    pasted: Tensor
    """Flags what changes at the step, in that clip's pixels."""
    inside: Tensor
    """The same, less a rim."""
    box: Window
    size_levels: float
    """How much it changes, brightness aside."""

    @cached_property
    def scene(self) -> Tensor:
        """Without what passes through it."""
        samples = self.around.levels[self.around.valid.nonzero()[::4, 0]].permute(1, 2, 0)
        return torch.from_numpy(quantile(samples.contiguous().numpy(), 0.5, 2))

    def edge(self, frame: int) -> float:
        """How far a frame's mean level differs across the outline of what changes."""
        levels = self.around.at(torch.tensor([frame]))[0]
        flags = torch.stack([self.inside, ~self.pasted]).float()
        sums, counts = (
            box_sum(functional.pad(x, (6,) * 4), 13) / 13**2 for x in (levels * flags, flags)
        )
        within, without = (sums / counts)[:, (counts > 0.1).all(0)]
        return float((within - without).abs().mean().nan_to_num())

    def moved_paste(self, side: range) -> Run | None:
        """``side`` leads away from the step."""
        is_small = self.pasted.float().mean() < thresholds.MIN_PASTE_SHARE
        if is_small or len(side) < thresholds.MIN_MATCH_FRAMES:
            return None
        footage, around, scale = self.footage, self.around, self.around.window.scale
        picture = around.part(side[:_STILL_FRAMES]).levels.mean(0)
        nearest = BLOCK_CELLS * cell_size_for(footage.geometry) // scale
        place = find_place(picture, self.inside, self.scene, nearest)
        if place.correlation < thresholds.MIN_PLACE_CORRELATION or self._differs(picture, place):
            return None
        place = at_full_size(footage, side[1], self.box, place, scale)
        window = footage.within(self.box, place.dx, place.dy)
        if 2 * window.width * window.height < self.box.width * self.box.height:
            return None
        own = footage.read(around.frames, window)
        theirs = footage.read(around.frames, window.moved(place.dx, place.dy))
        if (time := find_time(own.part(side[:_PASTE_FRAMES]), theirs, place)) is None:
            return None
        timed = time.z > thresholds.MIN_TIMED_Z
        if not (timed or place.correlation > thresholds.MIN_STILL_CORRELATION):
            return None
        offset, frames = time.offset, self._matching(own, theirs, time.offset, side)
        if len(frames) and not timed:  # any frames of a still source will do, so say the same ones
            at_once = Offset(time=0, dx=place.dx, dy=place.dy)
            if len(still := self._matching(own, theirs, at_once, side)) >= len(frames):
                offset, frames = at_once, still
        if len(frames) < thresholds.MIN_MATCH_FRAMES:
            return None
        match = describe(
            own,
            theirs,
            offset,
            (int(frames.min()), int(frames.max())),
            footage.tiles(self.pasted, around.window),
            footage=footage,
            strength=thresholds.PASTE_STRENGTH + time.z * timed,
            seams=Seams(thresholds.PASTE_SEAM, thresholds.PASTE_SEAM, 1, 1),
        )
        return Run((replace(match, pasted=True),), footage.geometry)

    def _differs(self, picture: Tensor, place: Place) -> bool:
        """A quick look, which spares most steps a further reading."""
        apart = (picture - self.scene.roll((-place.dy, -place.dx), (0, 1)))[self.inside]
        return bool(
            (apart - apart.median()).abs().median() > thresholds.MIN_END_ERROR * self.size_levels
        )

    def _matching(self, own: Clip, theirs: Clip, offset: Offset, side: range) -> Tensor:
        """Return the frames, from the step on, that look like their sources."""
        frames = torch.tensor([t for t in side if offset.source(t) in theirs.frames])
        inside = own.window.flagged(to_cells(self.inside, self.around.window.scale))
        apart = own.at(frames) - theirs.at(offset.sources(frames))
        smooth = functional.avg_pool2d(apart, 3, 1, 1)[:, inside]
        errors = (smooth - smooth[0].median()).abs().mean(1) / self.size_levels
        usual = errors[:_PASTE_FRAMES].median()
        lasts = (errors < usual + thresholds.MIN_END_ERROR).cumprod(0).bool()
        return frames[lasts & (usual <= thresholds.MAX_PASTE_ERROR)]


def _read_change(footage: Footage, step: Step) -> _Change | None:
    whole, scanned = footage.overlap(), footage.frames
    start, stop = step.frame - _REACH_FRAMES, step.frame + _REACH_FRAMES
    around = footage.read(range(max(start, scanned.start), min(stop, scanned.stop)), whole)
    jump = around.part(range(step.frame - 1, step.frame + 1)).levels.diff(dim=0)
    size = functional.avg_pool2d(jump.abs(), 5, 1, 2)[0]
    blocks = footage.pixels(step.blocks, BLOCK_CELLS, whole)
    pasted = ops.closing(blocks & (size > size[blocks].mean() / 4), size=9)
    inside = ops.erode(pasted, size=2 * _RIM_PIXELS + 1)
    if inside.sum() < _MIN_PIXELS:
        return None
    y, x = inside.nonzero().T * whole.scale
    box = Window.of(
        int(x.min()), int(y.min()), int(x.max()) + whole.scale, int(y.max()) + whole.scale
    )
    levels = jump[0][inside]
    return _Change(
        footage=footage,
        around=around,
        pasted=pasted,
        inside=inside,
        box=box,
        size_levels=float((levels - levels.median()).abs().mean()) + 1e-3,
    )
