"""What every detector does: take batches in order, then report."""

from dataclasses import dataclass, field
from typing import Protocol

from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.results import DetectorResult, Finding, MaskSource, Note
from lbp_torch.media.frames import FrameBatch


@dataclass(frozen=True, kw_only=True)
class Report:
    outcome: DetectorResult
    findings: list[Finding] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    masks: list[MaskSource] = field(default_factory=list)
    scores: ScoreTrack = field(default_factory=ScoreTrack)
    needs_cpu: bool = False
    """The verdict accuses, or is too close to trust to a GPU's rounding."""


class Detector(Protocol):
    def update(self, batch: FrameBatch) -> None:
        """Take the next frames. How they are split into batches must not change the report."""

    def finish(self, frame_count: int) -> Report:
        """Report on a video of ``frame_count`` frames, of which damaged ones were never given."""
