"""How a questioned copy differs from its reference. ``docs/compare.md`` describes the fields."""

from dataclasses import dataclass, field
from typing import Any

from lbp_torch.core.codec import to_json
from lbp_torch.core.results import Box

SCHEMA = 1


@dataclass(frozen=True, kw_only=True)
class Copy:
    path: str
    sha256: str | None
    frames: int
    width: int
    height: int
    duration_seconds: float


@dataclass(frozen=True, kw_only=True)
class Difference:
    """Frames of the reference if they are missing, and otherwise of the questioned copy."""

    start_frame: int
    end_frame: int
    start_seconds: float
    end_seconds: float
    other_frame: int
    """In the other copy: the match of the first frame, or where there is none, the frame after."""
    box: Box | None = None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    version: str
    questioned: Copy
    reference: Copy
    missing: list[Difference]
    added: list[Difference]
    altered: list[Difference]
    notes: list[str]
    shown: list[tuple[int, int]] = field(default_factory=list, repr=False, compare=False)
    """For each of ``altered``, its plainest frame and that frame's match."""

    @property
    def same(self) -> bool:
        return not (self.missing or self.added or self.altered)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``comparison.json`` holds."""
        return {"schema": SCHEMA, "same": self.same, **to_json(self)}
