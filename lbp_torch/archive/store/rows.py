"""What goes into the store and comes out of it."""

import json
import zlib
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lbp_torch.archive.locations import Stamp
from lbp_torch.core.codec import from_json
from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.core.results import Result


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """A result as it travels from a worker and lies in the store."""

    record: str
    """JSON, without the path."""
    scores: str = "{}"
    evidence: bytes = b""
    packets: bytes = b""
    """A long file's index. ``Store.packets_of`` reads it back."""
    seconds_taken: float | None = None
    """It is no part of the record, which is the same in every run."""

    @classmethod
    def bare(cls, result: Result) -> "Analysis":
        """For a result with no scores or masks."""
        return cls(record=json.dumps(result.to_dict()))

    @cached_property
    def result(self) -> Result:
        return Result.from_dict(json.loads(self.record))

    @property
    def score_tracks(self) -> dict[str, ScoreTrack]:
        return from_json(dict[str, ScoreTrack], json.loads(self.scores))

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.evidence, zlib.crc32(f"{self.record}{self.scores}".encode()))


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """A file as a scan found it."""

    path: Path
    """As the user would name it."""
    location: Path
    stamp: Stamp | None
    sha256: str | None = None
    """Only if the history is to take note of it."""
    prefix_sha256: str | None = None
    """Of as many bytes as the file had before, if it has grown."""


class Known(NamedTuple):
    """What the store last knew of a file."""

    path: bytes
    listed: bool
    stamp: Stamp | None
    analysis: int | None
    """None for a file that is not media."""
    sha256: str | None
    settings_hash: str | None
    in_history: bool
    """Whether the history has it as present here, with this hash."""


@dataclass(frozen=True, kw_only=True)
class Listed:
    """A file of the latest scan."""

    path: str
    location: Path
    stamp: Stamp | None
    analysis: Analysis
    made: str
    """When the analysis was stored, in UTC."""

    @property
    def result(self) -> Result:
        """Without masks and scores."""
        self.analysis.result.path = self.path
        return self.analysis.result


class SkipKind(StrEnum):
    NOT_MEDIA = "not_media"
    EXCLUDED = "excluded"
    OWN_OUTPUT = "own_output"
    ALIAS = "alias"


class Skipped(NamedTuple):
    """A path that was seen and has no record."""

    path: str
    kind: SkipKind
    reason: str


class ChangeKind(StrEnum):
    CHANGED = "changed"
    MISSING = "missing"
    MOVED = "moved"
    NEW = "new"


@dataclass(frozen=True, kw_only=True)
class Change:
    """One step in a path's history."""

    path: str
    change: ChangeKind | None
    """None where a first scan met the file, or where the file left for another path."""
    previous_sha256: str | None
    sha256: str | None = None
    previous_path: str | None = None
    appended: bool = False
    """The file grew, and still starts with all that it held before."""
    seen: str = ""
    """In UTC."""
