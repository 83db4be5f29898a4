"""What an analysis found, and the words it is said in."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, is_dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Protocol

from lbp_torch.core.evidence import EvidenceMap, ScoreTrack

if TYPE_CHECKING:
    from torch import Tensor

SCHEMA = 1
MIN_VIDEO_FRAMES = 18

Box = tuple[int, int, int, int]
"""x, y, width and height, in the picture as a player shows it."""


class Status(StrEnum):
    OK = "ok"
    PARTIAL = "partial"
    TOO_SHORT = "too_short"
    NO_VIDEO = "no_video"
    UNREADABLE = "unreadable"
    REFUSED = "refused"
    FAILED = "failed"

    @property
    def is_fault(self) -> bool:
        """Whether some of the file's pictures may have gone unexamined."""
        return self in (Status.PARTIAL, Status.UNREADABLE, Status.REFUSED, Status.FAILED)


class Verdict(StrEnum):
    SUSPECT = "suspect"
    INCONCLUSIVE = "inconclusive"
    NO_EVIDENCE = "no_evidence"
    NOT_APPLICABLE = "not_applicable"  # for a detector only, never for a file


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A region of a run of frames. Frames count from 0, and the range includes both ends."""

    kind: str
    score: float
    start_frame: int
    end_frame: int
    start_seconds: float
    end_seconds: float
    box: Box
    explanation: str
    source_start_frame: int | None = None
    source_end_frame: int | None = None
    source_start_seconds: float | None = None
    source_box: Box | None = None
    backwards: bool | None = None
    copy_known: bool | None = None
    sound: str | None = None
    faces: tuple[Box, ...] | None = None
    evidence: EvidenceMap | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.score <= 1:
            raise ValueError(f"score must be from 0 to 1, got {self.score}")
        if not 0 <= self.start_frame <= self.end_frame:
            raise ValueError(f"frames {self.start_frame} to {self.end_frame} are not a range")


@dataclass(frozen=True, kw_only=True)
class Note:
    """Something seen that is no evidence by itself."""

    kind: str
    start_frame: int
    end_frame: int
    start_seconds: float
    end_seconds: float
    text: str
    sound: str | None = None
    missing_seconds: float | None = None

    @classmethod
    def at(cls, frame: int, seconds: float, *, kind: str, text: str) -> Note:
        return cls(
            kind=kind,
            start_frame=frame,
            end_frame=frame,
            start_seconds=seconds,
            end_seconds=seconds,
            text=text,
        )


@dataclass(frozen=True, kw_only=True)
class DetectorResult:
    verdict: Verdict
    coverage: float = 0.0
    score: float = 0.0
    reason: str | None = None


class MaskSource(Protocol):
    def mask(self, frame: int) -> Tensor | None:
        """Return the displayed pixels flagged in a frame, or None if this source has none."""

    def to_dict(self) -> dict[str, Any]:
        """Return it in JSON's types, for the store."""


@dataclass(kw_only=True)
class Result:
    """One file's record. ``docs/results.md`` describes the fields."""

    path: str | None
    sha256: str | None = None
    media: str = "video"
    status: Status
    verdict: Verdict = Verdict.INCONCLUSIVE
    score: float = 0.0
    reasons: list[str] = field(default_factory=list)
    frames: int = 0
    width: int = 0
    height: int = 0
    duration_seconds: float = 0.0
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    detectors: dict[str, DetectorResult] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)
    masks: dict[str, list[MaskSource]] = field(default_factory=dict, repr=False, compare=False)
    scores: dict[str, ScoreTrack] = field(default_factory=dict, repr=False, compare=False)

    def mask(self, frame: int) -> Tensor:
        """Return a ``(height, width)`` bool tensor, on the CPU, of what was flagged in a frame."""
        import torch

        if not 0 <= frame < self.frames:
            raise IndexError(f"there is no frame {frame}: {self.frames} were decoded")
        flagged = torch.zeros(self.height, self.width, dtype=torch.bool)
        for source in (source for own in self.masks.values() for source in own):
            if (part := source.mask(frame)) is not None:
                flagged |= part
        return flagged

    def to_dict(self) -> dict[str, Any]:
        """Return the record as ``results.jsonl`` holds it."""
        return {"schema": SCHEMA, **_plain(self)}


def _plain(value: Any) -> Any:
    """Turn into JSON's types, without the evidence and the optional fields that are not set."""
    if is_dataclass(value):
        return {
            f.name: _plain(getattr(value, f.name))
            for f in fields(value)
            if f.compare and (getattr(value, f.name) is not None or isinstance(value, Result))
        }
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def file_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """Combine the detectors' verdicts into the file's."""
    given = set(verdicts) - {Verdict.NOT_APPLICABLE}
    if Verdict.SUSPECT in given:
        return Verdict.SUSPECT
    return Verdict.NO_EVIDENCE if given == {Verdict.NO_EVIDENCE} else Verdict.INCONCLUSIVE
