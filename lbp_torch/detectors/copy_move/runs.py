"""Join the matches of successive chunks into runs, and decide which of those are copies."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lbp_torch.core.results import Box
from lbp_torch.detectors.copy_move.candidates import NEAR_FRAMES, Link
from lbp_torch.detectors.copy_move.history import TILE_CELLS
from lbp_torch.detectors.copy_move.verify import Match
from lbp_torch.detectors.masks import CellMasks, bounding_box
from lbp_torch.media.geometry import Geometry

_THRESHOLDS = {"low": 11.0, "normal": 8.5, "high": 7.0}
_SHORT_VIDEO_FRAMES = 300
_PER_E_FOLD_OF_LENGTH = 0.8
_LONGEST_PAUSE_FRAMES = 64
_MOST_OF_PICTURE = 0.5
_CLEAR_SEAM, _FAINT_SEAM, _NO_SEAM = 2.0, 1.5, 1.3
_TELLING_RATIO = 2.5


def threshold(frames: int, sensitivity: str) -> float:
    """Rises with length, because a longer video has more chances of a coincidence."""
    longer = math.log(max(1, frames / _SHORT_VIDEO_FRAMES))
    return _THRESHOLDS[sensitivity] + _PER_E_FOLD_OF_LENGTH * longer


def score(strength: float, frames: int) -> float:
    """From 0 to 1, with 0.5 at the threshold of normal sensitivity. It is no probability."""
    share = (strength / threshold(frames, "normal")) ** 3
    return round(share / (1 + share), 4)


@dataclass
class Run:
    """Frames ``first`` to ``last`` repeat earlier ones."""

    matches: list[Match]
    geometry: Geometry
    cell_size: int

    def takes(self, match: Match) -> bool:
        mine, theirs = self.link, match.link
        return (
            (mine.offset, mine.backwards) == (theirs.offset, theirs.backwards)
            and max(abs(mine.dx - theirs.dx), abs(mine.dy - theirs.dy)) <= 1
            and not self.has_ended_by(match.first)
        )

    def has_ended_by(self, frame: int) -> bool:
        return frame - self.matches[-1].last > _LONGEST_PAUSE_FRAMES

    @property
    def link(self) -> Link:
        return self.matches[0].link

    @property
    def opening(self) -> Match:
        return min(self.matches, key=lambda match: match.first)

    @property
    def closing(self) -> Match:
        return max(self.matches, key=lambda match: match.last)

    @property
    def strength(self) -> float:
        return max(match.strength for match in self.matches)

    @property
    def noise_repeats(self) -> bool:
        return any(match.noise_repeats for match in self.matches)

    @property
    def whole_picture(self) -> bool:
        return 2 * sum(match.whole_picture for match in self.matches) > len(self.matches)

    @property
    def follows_source(self) -> bool:
        """Whether it starts where its source ends, as the next turn of a cycle does."""
        first, last = self.opening.first, self.closing.last
        return max(self.link.source(first), self.link.source(last)) >= first - 4

    @property
    def is_edit(self) -> bool:
        """Whether it shows what no machine's motion does: repeated noise, a seam or a dead stop."""
        seam = max(self.opening.seams.first, self.closing.seams.last)
        if not self.is_cyclic:
            seam = max(seam, self.opening.seams.source_of_first, self.closing.seams.source_of_last)
        # Under a camera that sweeps to and fro, faint scenery passes for noise.
        noise = self.noise_repeats and (seam > _FAINT_SEAM or not self._view_sweeps)
        if self._recurs and not self.whole_picture and (self.is_endless or not self.is_loop):
            return noise  # a counter or an animated overlay has seams of its own
        # Something that recurs stops dead whenever a passer-by hides it; a sweep, when it turns.
        natural_stop = self._recurs or (self._view_sweeps and self.link.moved)
        abrupt = (self.opening.abrupt or self.closing.abrupt) and not natural_stop
        return noise or seam >= _CLEAR_SEAM or abrupt

    @property
    def is_mechanical(self) -> bool:
        """Whether a machine could have made it: one in view, or the motor that turns the camera."""
        comes_round = self._view_sweeps and (self.link.backwards or self.is_endless)
        return (self.is_cyclic or comes_round) and not self.is_edit

    @property
    def is_cyclic(self) -> bool:
        """Whether it could be one turn of something that goes round, or to and fro."""
        if self._recurs or self.is_loop or (self.link.backwards and self.follows_source):
            return True
        return self.is_endless and bool(self.tiles.mean() < _MOST_OF_PICTURE)

    @property
    def is_endless(self) -> bool:
        """Nothing before or after it shows that the repeating ever stops."""
        return any(match.from_start for match in self.matches) and self.closing.to_end

    @property
    def is_loop(self) -> bool:
        """A copy that follows an object can outlast its lag too, but repeats each place once."""
        outlasts = self.closing.last - self.opening.first > self.link.offset + 4
        again = self._recurs or self.whole_picture or self.link.offset > NEAR_FRAMES // 2
        return outlasts and again and not (self.link.backwards or self.link.moved)

    @property
    def _recurs(self) -> bool:
        return any(match.recurs for match in self.matches)

    @property
    def _view_sweeps(self) -> bool:
        return any(match.view_sweeps for match in self.matches)

    def shares_place(self, other: "Run") -> bool:
        if self.geometry != other.geometry:
            return False
        theirs = other.tiles
        return 2 * int((self.tiles & theirs).sum()) > int(theirs.sum())

    @property
    def later_is_copy(self) -> bool | None:
        """The copy is the run that begins or ends with a jump. None if both do, or neither."""
        opening, closing = self.opening.seams, self.closing.seams
        later = max(opening.first, closing.last)
        # Where the two runs touch, the jump between them belongs to both.
        earlier = max(opening.source_of_first, closing.source_of_last)
        if self.is_loop:
            return True
        if self.follows_source:
            later = closing.last
            earlier = closing.source_of_last if self.link.backwards else opening.source_of_first
        faint, clear = sorted((later, earlier))
        if faint > _NO_SEAM or clear < _TELLING_RATIO * max(faint, 1):
            return None
        return later > earlier

    def covers(self, other: "Run") -> bool:
        first, last = other.opening.first, other.closing.last
        shared = min(last, self.closing.last) - max(first, self.opening.first)
        return 2 * shared >= last - first and (self.whole_picture or self.shares_place(other))

    def box(self, *, at_source: bool) -> Box:
        if self.whole_picture:
            return 0, 0, self.geometry.width, self.geometry.height
        y, x = np.nonzero(self.tiles)
        (dx, dy), size = self._shift(at_source), TILE_CELLS * self.cell_size
        return bounding_box(x * size + dx, y * size + dy, size, self.geometry)

    def masks(self, *, at_source: bool) -> CellMasks:
        first, last = self.opening.first, self.closing.last
        centres = [(match.first + match.last) / 2 for match in self.matches]
        # Each match speaks for the frames nearest its middle, with help from its neighbours.
        starts = np.maximum.accumulate([first, *np.convolve(centres, [0.5, 0.5], "full")[1:-1]])
        flags = np.array(
            [
                _solid(np.any([match.tiles for match in self.matches[max(0, i - 1) : i + 2]], 0))
                for i in range(len(self.matches))
            ]
        )
        frames = starts.astype(int)
        if at_source and self.link.backwards:
            frames, flags = self.link.offset - np.append(frames[1:], last)[::-1], flags[::-1]
            last = self.link.source(first)
        elif at_source:
            frames, last = frames - self.link.offset, self.link.source(last)
        size = TILE_CELLS * self.cell_size
        if self.whole_picture:
            flags = np.ones((len(flags), 1, 1), bool)
            size = max(self.geometry.stored_width, self.geometry.stored_height)
        return CellMasks(
            flags,
            frames=frames,
            end_frame=last,
            cell_size=size,
            geometry=self.geometry,
            shifts=np.tile(self._shift(at_source), (len(flags), 1)),
        )

    @property
    def tiles(self) -> np.ndarray:
        return np.asarray(np.any([match.tiles for match in self.matches], 0))

    def _shift(self, at_source: bool) -> tuple[int, int]:
        return self.link.dx * self.cell_size * at_source, self.link.dy * self.cell_size * at_source


def _solid(tiles: np.ndarray) -> np.ndarray:
    """A paste has no holes, though its still parts show nothing."""
    closed = ndimage.binary_closing(np.pad(tiles, 2), np.ones((3, 3)), 2)
    return np.asarray(ndimage.binary_fill_holes(closed)[2:-2, 2:-2])
