"""What an analysis found, and the words it is said in."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NotRequired, Protocol, TypedDict

from lbp_torch.core.codec import from_json, to_json
from lbp_torch.core.evidence import CuePlot, EvidenceMap, ScoreTrack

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
class MissingFrames:
    """The range includes both ends."""

    estimate: int
    low: int
    high: int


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
    cues: tuple[str, ...] | None = None
    fill: str | None = field(default=None, metadata={"kept_with": "cues"})
    event: str | None = None
    missing_frames: MissingFrames | None = field(default=None, metadata={"kept_with": "event"})
    stream: int | None = None
    source_start_frame: int | None = None
    source_end_frame: int | None = None
    source_start_seconds: float | None = None
    source_box: Box | None = None
    backwards: bool | None = None
    copy_known: bool | None = None
    sound: str | None = None
    faces: tuple[Box, ...] | None = None
    evidence: EvidenceMap | None = field(default=None, repr=False, compare=False)
    plots: tuple[CuePlot, ...] = field(default=(), repr=False, compare=False)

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
    key_frame_interval: int | None = None
    stream: int | None = None

    @classmethod
    def at(cls, frame: int, seconds: float, *, kind: str, text: str) -> "Note":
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
    def mask(self, frame: int) -> "Tensor | None":
        """Return the displayed pixels flagged in a frame, or None if this source has none."""

    def to_dict(self) -> dict[str, Any]:
        """Return it in JSON's types, for the store."""


@dataclass(frozen=True, kw_only=True)
class Stream:
    """One of a file's video streams."""

    index: int
    """In the container."""
    main: bool = False
    examined: bool
    reason: str | None = None
    """Why it was not."""
    codec: str | None = None
    width: int = 0
    height: int = 0
    frames: int = 0
    start_frame: int = 0
    start_seconds: float = 0.0
    duration_seconds: float = 0.0
    offset_seconds: float = 0.0
    """How long after the main stream's first frame its own comes. Its seconds count from that."""


class Provenance(TypedDict):
    """How a result was made. A mapping, because users index it."""

    version: str
    code_sha256: NotRequired[str]
    settings: dict[str, Any]
    models: dict[str, str]
    decoder: str
    device: NotRequired[str]
    ignore_mask_sha256: NotRequired[str | None]
    faces: NotRequired[list[list[int]]]
    fallback: NotRequired[str]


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
    start_frame: int = 0
    start_seconds: float = 0.0
    streams: list[Stream] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    detectors: dict[str, DetectorResult] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    provenance: Provenance = field(default_factory=dict)  # type: ignore[assignment]
    masks: dict[str, list[MaskSource]] = field(default_factory=dict, repr=False, compare=False)
    scores: dict[str, ScoreTrack] = field(default_factory=dict, repr=False, compare=False)
    """Both by detector; for a stream other than the main one, as ``INDEX/DETECTOR``."""
    packets: bytes = field(default=b"", repr=False, compare=False)
    """A long file's index, for the store."""

    @property
    def frame_numbers(self) -> range:
        return range(self.start_frame, self.start_frame + self.frames)

    @property
    def examined_seconds(self) -> float:
        return sum(own.duration_seconds - own.start_seconds for own in self._parts)

    @property
    def other_streams(self) -> list[int]:
        """The indices of the streams that were examined besides the main one."""
        return [stream.index for stream in self.streams if stream.examined and not stream.main]

    @property
    def _parts(self) -> "list[Stream] | list[Result]":
        return self.streams or [self]

    def of_stream(self, index: int | None = None) -> "Result":
        """Return one stream's frames, findings, notes and masks; by default the main stream's."""
        if not self.streams:
            return self
        known = [s for s in self.streams if s.index == index or (index is None and s.main)]
        if not known:
            raise IndexError(f"there is no video stream {index}")
        stream = known[0]
        prefix = "" if stream.main else str(stream.index)

        def own(lanes: dict[str, Any]) -> dict[str, Any]:
            parts = ((key.rpartition("/"), value) for key, value in lanes.items())
            return {name: value for (where, _, name), value in parts if where == prefix}

        sizes = ("frames", "width", "height", "start_frame", "start_seconds", "duration_seconds")
        return replace(
            self,
            **{name: getattr(stream, name) for name in sizes},
            streams=[replace(stream, main=True)],
            findings=[finding for finding in self.findings if finding.stream == stream.index],
            notes=[note for note in self.notes if note.stream == stream.index],
            masks=own(self.masks),
            scores=own(self.scores),
        )

    def mask(self, frame: int, stream: int | None = None) -> "Tensor":
        """Return a ``(height, width)`` bool tensor, on the CPU, of what was flagged in a frame."""
        import torch

        own = self.of_stream(stream)
        if not own.start_frame <= frame < own.start_frame + own.frames:
            raise IndexError(
                f"there is no frame {frame}: {own.frames} were decoded, from {own.start_frame} on"
            )
        flagged = torch.zeros(own.height, own.width, dtype=torch.bool)
        for source in (source for sources in own.masks.values() for source in sources):
            if (part := source.mask(frame)) is not None:
                flagged |= part
        return flagged

    def to_dict(self) -> dict[str, Any]:
        """Return the record as ``results.jsonl`` holds it."""
        return {"schema": SCHEMA, **to_json(self, keep_unset=True)}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "Result":
        """Read a record of ``results.jsonl``, of this or an earlier release. It has no masks."""
        return from_json(cls, record)
