"""Where a chunk of frames may have been copied from: what the searches give to ``verify``."""

from dataclasses import dataclass, replace

from torch import Tensor

from lbp_torch.detectors.copy_move.cells import TILE_CELLS

CHUNK_FRAMES = 16
NEAR_FRAMES = 384
"""How far back every block is compared with its own past."""


@dataclass(frozen=True, kw_only=True)
class Offset:
    """Frame t at cell (x, y) repeats frame ``source(t)`` at (x + dx, y + dy)."""

    time: int
    """The lag or, if backwards, the sum of the two frames' numbers."""
    backwards: bool = False
    dx: int = 0
    dy: int = 0

    @classmethod
    def from_estimate(cls, time: int, backwards: bool, dx: int, dy: int) -> "Offset":
        """In an estimated shift, one cell is too little to call a move."""
        moved = max(abs(dx), abs(dy)) > 1
        return cls(time=time, backwards=backwards, dx=dx * moved, dy=dy * moved)

    def source(self, frame: int) -> int:
        return self.time - frame if self.backwards else frame - self.time

    def sources(self, frames: Tensor) -> Tensor:
        return self.time - frames if self.backwards else frames - self.time

    def renumbered(self, by: int) -> "Offset":
        """Return the same offset, for frames whose numbers are ``by`` higher."""
        return replace(self, time=self.time + 2 * by * self.backwards)

    def swapped(self) -> "Offset":
        """Return the offset from the source to its copy."""
        time = self.time if self.backwards else -self.time
        return replace(self, time=time, dx=-self.dx, dy=-self.dy)

    def resembles(self, other: "Offset") -> bool:
        """Whether the two are as near in time as the sides of one peak."""
        return self.backwards == other.backwards and abs(self.time - other.time) <= 2

    @property
    def moved(self) -> bool:
        return bool(self.dx or self.dy)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    offset: Offset
    x: int
    y: int
    """A cell at which the offset seems to hold."""

    @property
    def tiles(self) -> tuple[slice, slice]:
        """The rows and columns of the tiles round that cell."""
        row, column = self.y // TILE_CELLS, self.x // TILE_CELLS
        return slice(max(row - 2, 0), row + 2), slice(max(column - 2, 0), column + 2)
