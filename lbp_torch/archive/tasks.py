"""The per-file jobs that workers run. The heavy imports happen there, not in the main process."""

import hashlib
import sys
import time
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from lbp_torch.archive.growth import has_settled, is_being_written
from lbp_torch.archive.locations import Stamp
from lbp_torch.archive.resources import default_workers, release_freed_memory
from lbp_torch.archive.store.rows import Analysis
from lbp_torch.archive.worker import LOADING, NoRoomError, Progress
from lbp_torch.core.errors import WorkerError
from lbp_torch.core.results import Box
from lbp_torch.core.settings import Settings
from lbp_torch.media.recognition import holds_media
from lbp_torch.pipeline.provenance import settings_hash_of
from lbp_torch.runtime.limits import NVDEC_STREAMS, WORKERS_PER_GPU

if TYPE_CHECKING:
    from lbp_torch.runtime.analyzer import Analyzer
    from lbp_torch.runtime.placement import Place

_CHUNK_BYTES = 1 << 20
_LONG_SECONDS = 30  # after so long the masks may be large, and the heap is full of holes


class Identity(NamedTuple):
    stamp: Stamp
    sha256: str | None
    """None for a file that is not media."""
    prefix_sha256: str | None = None


class Unreadable(NamedTuple):
    reason: str


class Unsettled:
    """The file is still being written, or is not what it was when it was hashed."""


@dataclass(frozen=True, kw_only=True)
class Identify:
    location: Path
    is_media: bool
    previous_size: int | None = None

    def __call__(self, slot: int, progress: Progress) -> Identity | Unreadable | Unsettled:
        try:
            stamp = Stamp.of(self.location.stat())
            if not self.location.is_file():
                return Unreadable("It is not a regular file.")
            if not (self.is_media or holds_media(self.location)):
                return Identity(stamp, None)
            if is_being_written(self.location, stamp):
                return Unsettled()
            with self.location.open("rb") as file:
                hashes = self._hashes(file, stamp.size, progress)
            unchanged = Stamp.of(self.location.stat()) == stamp
        except OSError as error:
            return Unreadable(f"The file could not be read: {error.strerror}.")
        return Identity(stamp, *hashes) if unchanged else Unsettled()

    def _hashes(self, file: BinaryIO, size: int, progress: Progress) -> tuple[str, str | None]:
        """Of the whole and, if the file has grown, of as much as it held before."""
        digest, prefix, before = hashlib.sha256(), None, self.previous_size or size
        while chunk := file.read(min(_CHUNK_BYTES, max(before - file.tell(), 0) or _CHUNK_BYTES)):
            digest.update(chunk)
            if file.tell() == before < size:
                prefix = digest.hexdigest()
            progress(0)
        return digest.hexdigest(), prefix


@dataclass(frozen=True, kw_only=True)
class Setup:
    settings: Settings
    device: str
    settings_hash: str
    may_decline: bool
    """The number of workers was not the user's choice, so a full GPU may turn some away."""
    nvdec_streams: int = NVDEC_STREAMS
    scan: str | None = None
    """A name of its own, if its workers are to share one process for each GPU."""

    @property
    def needs_frames_on_gpu(self) -> bool:
        return self.settings.decoder == "nvdec" or self.settings.method == "paper"


@dataclass(frozen=True, kw_only=True)
class Analyse:
    location: Path
    identity: Identity
    setup: Setup
    faces: tuple[Box, ...] | None
    cores: int = 1
    """Its share of the workers, once there are more of them than files."""

    def __call__(self, slot: int, progress: Progress) -> Analysis | Unsettled:
        progress(LOADING)
        from lbp_torch.archive.store.evidence import pack

        analyzer = _analyzer(self.setup, slot)
        progress(0)
        started = time.monotonic()
        result = analyzer.examine(self.location, progress, self.faces, cores=self._usable_cores())
        taken = round(time.monotonic() - started, 2)
        result.sha256 = self.identity.sha256
        progress(LOADING)
        if not has_settled(self.location, self.identity.stamp):
            return Unsettled()
        tidy = release_freed_memory if taken > _LONG_SECONDS else lambda: None
        tidy()
        analysis = replace(pack(result), seconds_taken=taken)
        del result
        tidy()
        return analysis

    def _usable_cores(self) -> int:
        """Helpers are forks, which only Linux makes safely; and a cluster's workers lie apart."""
        can_fork = self.cores > 1 and sys.platform == "linux"
        return min(self.cores, default_workers()) if can_fork else 1


@cache
def _has_room(place: "Place") -> bool:
    """It is asked once, before this worker's own work has filled the GPU."""
    from lbp_torch.runtime.placement import take_gpu

    return take_gpu(place)


@lru_cache(maxsize=4)  # each camera may have its own, and files come folder by folder
def _analyzer(setup: Setup, slot: int) -> "Analyzer":
    from lbp_torch.runtime.analyzer import Analyzer
    from lbp_torch.runtime.placement import place_worker
    from lbp_torch.runtime.remote import remote_gpu

    place, remote = place_worker(setup.device, slot), None
    device = place.device
    if place.is_gpu and setup.scan and not setup.needs_frames_on_gpu:
        if setup.device == "auto" and place.turn >= WORKERS_PER_GPU:
            device = "cpu"  # it would only wait for the others
        else:
            remote = remote_gpu(setup.scan, device)
    elif place.is_gpu and not _has_room(place) and setup.may_decline:
        raise NoRoomError
    analyzer = Analyzer(
        setup.settings,
        device=device,
        nvdec_is_free=place.turn < setup.nvdec_streams,
        or_cpu=setup.device == "auto",
        remote=remote,
    )
    if settings_hash_of(analyzer.provenance) != setup.settings_hash:
        raise WorkerError(
            "a worker has other code, or another model or ignore mask, than the scan started with"
        )
    return analyzer
