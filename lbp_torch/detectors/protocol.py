"""What a detector provides: features for the survey, and a conclusion from their summaries.

    frames -> Survey -> evidence -> Merger -> summary -> conclude(summary, second look) -> Report

A survey sees one segment of a stream and nothing else, so segments can be surveyed anywhere and in
any order. A merger sees all the evidence, in the frames' order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import torch
from torch import Tensor

from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.results import Box, DetectorResult, Finding, MaskSource, Note
from lbp_torch.core.settings import Settings
from lbp_torch.core.spans import Span
from lbp_torch.media.frames import Frame, FrameBatch

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")
Evidence = TypeVar("Evidence")
Evidence_co = TypeVar("Evidence_co", covariant=True)
Evidence_contra = TypeVar("Evidence_contra", contravariant=True)
Summary_co = TypeVar("Summary_co", covariant=True)


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What is to be judged of one stream."""

    start_frame: int = 0
    frame_count: int = 0
    """From there on, as far as is known before decoding."""
    ignore: Tensor | None = None
    """``(H, W)`` bool, over the displayed picture at any scale: what may not even be compared."""
    region: Box | None = None
    """Findings, scores and coverage are for this part. The rest still serves for comparison."""
    faces: Sequence[Box] | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    outcome: DetectorResult
    findings: list[Finding] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    masks: list[MaskSource] = field(default_factory=list)
    scores: ScoreTrack = field(default_factory=ScoreTrack)
    needs_cpu: bool = False
    """The verdict rests on the whole file, and is too close to trust to a GPU's rounding."""


class Survey(Protocol[Evidence_co]):
    """It never sees damaged frames. How frames fall into batches must not change the report."""

    def prime(self, batch: FrameBatch) -> None:
        """Take frames from just before the segment, as context only."""

    def update(self, batch: FrameBatch) -> Iterable[Evidence_co]:
        """Take the segment's next frames. Evidence is compact, on the CPU, and can be pickled."""

    def finish(self) -> Iterable[Evidence_co]: ...


class Merger(Protocol[Evidence_contra, Summary_co]):
    """What it keeps may grow with the findings, but not with the video's length."""

    def add(self, evidence: Evidence_contra, /) -> None: ...

    def finish(self, frame_count: int) -> Summary_co:
        """``frame_count`` includes the damaged frames. Nothing may change the summary."""


class Feature(Protocol[Evidence, Summary_co]):
    """Made once per process and device, so this is where models are loaded."""

    def survey(self, scope: Scope) -> Survey[Evidence]: ...

    def merger(self, scope: Scope) -> Merger[Evidence, Summary_co]: ...


FeatureFactory = Callable[[Settings, torch.device], Feature[object, object]]

Answers = dict[str, tuple[Tensor, float]]
"""By a step's name, its result and how far a GPU's may be from the CPU's."""


class Mapper(Protocol):
    def __call__(
        self, work: Callable[[Part], Outcome], parts: Sequence[Part], /
    ) -> Iterator[Outcome]: ...


class SecondLook(Protocol):
    """Reads the stream again, for what is too costly to do everywhere."""

    @property
    def map(self) -> Mapper:
        """With cores to spare, forks do the work: it must change nothing, and outcomes pickle."""

    def frames(self, span: Span) -> Iterator[Frame]:
        """Yield exactly these frames, at full size and with their colour, on the CPU."""

    def chosen_frames(self, numbers: Sequence[int]) -> Iterator[Frame]:
        """The same for rising numbers, with no frame decoded twice."""

    def alive(self) -> None:
        """Long work that reads nothing says so now and then, or it is taken for a stall."""

    def sound(self, stretches: Sequence[tuple[float, float]]) -> list[Tensor] | None:
        """Return mono samples for each (start, end) in seconds, or None if there is no sound."""
