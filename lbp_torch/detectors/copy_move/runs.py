"""The joined matches of one offset, and whether an edit or a machine made them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import NEAR_FRAMES, Offset
from lbp_torch.detectors.copy_move.verify import Match
from lbp_torch.media.geometry import Geometry


@dataclass(frozen=True)
class Run:
    """Frames ``opening.first`` to ``closing.last`` repeat earlier ones."""

    matches: tuple[Match, ...]
    geometry: Geometry

    def renumbered(self, by: int) -> "Run":
        """Return the same run, with ``by`` added to every frame's number."""
        matches = (
            replace(m, offset=m.offset.renumbered(by), first=m.first + by, last=m.last + by)
            for m in self.matches
        )
        return Run(tuple(matches), self.geometry)

    @cached_property
    def tiles(self) -> np.ndarray:
        return np.asarray(np.any([match.tiles for match in self.matches], 0))

    @property
    def offset(self) -> Offset:
        return self.matches[0].offset

    @cached_property
    def opening(self) -> Match:
        return min(self.matches, key=lambda match: match.first)

    @cached_property
    def closing(self) -> Match:
        return max(self.matches, key=lambda match: match.last)

    @cached_property
    def strength(self) -> float:
        return max(match.strength for match in self.matches)

    @property
    def noise_repeats(self) -> bool:
        return any(match.noise_repeats for match in self.matches)

    @cached_property
    def whole_picture(self) -> bool:
        return 2 * sum(match.whole_picture for match in self.matches) > len(self.matches)

    @property
    def follows_source(self) -> bool:
        """Whether it starts where its source ends, as the next turn of a cycle does."""
        first, last = self.opening.first, self.closing.last
        return (
            max(self.offset.source(first), self.offset.source(last))
            >= first - thresholds.END_SLACK_FRAMES
        )

    @property
    def is_edit(self) -> bool:
        """Whether it shows what no machine's motion does: repeated noise, a seam or a dead stop."""
        seam = self._seam
        # Under a camera that pans to and fro, faint scenery passes for noise.
        noise = self.noise_repeats and (seam > thresholds.FAINT_SEAM or not self.camera_pans)
        if self._recurs and not self.whole_picture and (self.is_endless or not self.is_loop):
            return noise  # a counter or an animated overlay has seams of its own
        # Something that recurs stops dead whenever a passer-by hides it; a pan, when it turns.
        natural_stop = self._recurs or (self.camera_pans and self.offset.moved)
        abrupt = (self.opening.abrupt or self.closing.abrupt) and not natural_stop
        return noise or seam >= thresholds.CLEAR_SEAM or abrupt

    @property
    def is_seamless(self) -> bool:
        """Whether it rests on likeness alone, with no clear seam and no identical noise."""
        identical = any(match.identical for match in self.matches)
        return self._seam < thresholds.CLEAR_SEAM and not identical

    @property
    def is_likeness(self) -> bool:
        """Whether it is brief and only its motion repeats: no noise, and no seam past a jolt's."""
        exact = self.noise_repeats or any(match.identical for match in self.matches)
        brief = self.closing.last - self.opening.first < thresholds.MAX_LIKENESS_FRAMES
        return brief and not exact and self._seam < thresholds.STRONG_SEAM

    @property
    def is_mechanical(self) -> bool:
        """Whether a machine could have made it: one in view, or the motor that turns the camera."""
        comes_round = self.camera_pans and (self.offset.backwards or self.is_endless)
        return (self.is_cyclic or comes_round) and not self.is_edit

    @property
    def is_cyclic(self) -> bool:
        """Whether it could be one turn of something that goes round, or to and fro."""
        if self.opening.pasted:
            return False
        if self._recurs or self.is_loop or (self.offset.backwards and self.follows_source):
            return True
        return self.is_endless and bool(self.tiles.mean() < thresholds.MAX_MACHINE_SHARE)

    @property
    def is_endless(self) -> bool:
        """Nothing before or after it shows that the repeating ever stops."""
        return any(match.from_start for match in self.matches) and self.closing.to_end

    @property
    def is_loop(self) -> bool:
        """A copy that follows an object can outlast its lag too, but repeats each place once."""
        length = self.closing.last - self.opening.first
        outlasts = length > self.offset.time + thresholds.END_SLACK_FRAMES
        again = self._recurs or self.whole_picture or self.offset.time > NEAR_FRAMES // 2
        return outlasts and again and not (self.offset.backwards or self.offset.moved)

    @property
    def _seam(self) -> float:
        seam = max(self.opening.seams.first, self.closing.seams.last)
        if self.is_cyclic:
            return seam
        return max(seam, self.opening.seams.source_of_first, self.closing.seams.source_of_last)

    @property
    def _recurs(self) -> bool:
        return any(match.recurs for match in self.matches)

    @property
    def camera_pans(self) -> bool:
        return any(match.camera_pans for match in self.matches)

    def ends_near(self, frame: int) -> bool:
        """Whether it, or its source, begins or ends at about this frame."""
        ends = self.opening.first, self.closing.last
        nearest = min(abs(end - frame) for end in (*ends, *map(self.offset.source, ends)))
        return nearest <= thresholds.END_SLACK_FRAMES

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
            earlier = closing.source_of_last if self.offset.backwards else opening.source_of_first
        faint, clear = sorted((later, earlier))
        if faint > thresholds.NO_SEAM or clear < thresholds.MIN_SEAM_RATIO * max(faint, 1):
            return None
        return later > earlier

    def covers(self, other: "Run") -> bool:
        first, last = other.opening.first, other.closing.last
        shared = min(last, self.closing.last) - max(first, self.opening.first)
        return 2 * shared >= last - first and (self.whole_picture or self.shares_place(other))
