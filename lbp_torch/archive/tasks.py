"""The per-file jobs that workers run. The heavy imports happen there, not in the main process."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lbp_torch.archive.discovery import Stamp
from lbp_torch.archive.resources import GPU_BYTES_PER_WORKER, NVDEC_STREAMS, WORKERS_PER_GPU
from lbp_torch.archive.store import Analysis
from lbp_torch.archive.worker import NoRoomError, Progress
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box
from lbp_torch.core.settings import Settings
from lbp_torch.pipeline.provenance import recipe_of

if TYPE_CHECKING:
    from lbp_torch.runtime.analyzer import Analyzer

LOADING = -1.0
"""As progress: a long silence may follow."""


class Identity(NamedTuple):
    stamp: Stamp
    sha256: str | None
    """None for a file that is not media."""


class Unreadable(NamedTuple):
    reason: str


class Changed:
    """The file is not what it was when it was hashed."""


@dataclass(frozen=True, kw_only=True)
class Identify:
    location: Path
    is_media: bool

    def __call__(self, seat: int, progress: Progress) -> Identity | Unreadable:
        try:
            stamp = Stamp.of(self.location.stat())
            if not self.location.is_file():
                return Unreadable("It is not a regular file.")
            with self.location.open("rb") as file:
                if not (self.is_media or _holds_pictures(self.location, progress)):
                    return Identity(stamp, None)
                digest = hashlib.sha256()
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
                    progress(0)
        except OSError as error:
            return Unreadable(f"The file could not be read: {error.strerror}.")
        return Identity(stamp, digest.hexdigest())


@dataclass(frozen=True, kw_only=True)
class Setup:
    settings: Settings
    device: str
    recipe: str
    may_decline: bool
    """The number of workers was not the user's choice, so a full GPU may turn some away."""
    nvdec_streams: int = NVDEC_STREAMS


@dataclass(frozen=True, kw_only=True)
class Analyse:
    location: Path
    identity: Identity
    setup: Setup
    faces: tuple[Box, ...] | None

    def __call__(self, seat: int, progress: Progress) -> Analysis | Changed:
        progress(LOADING)
        from lbp_torch.archive.evidence_codec import pack

        analyzer = _analyzer(self.setup, seat)
        progress(0)
        result = analyzer.examine(self.location, progress, self.faces)
        try:
            unchanged = Stamp.of(self.location.stat()) == self.identity.stamp
        except OSError:
            unchanged = False
        result.sha256 = self.identity.sha256
        return pack(result) if unchanged else Changed()


@cache
def _analyzer(setup: Setup, seat: int) -> "Analyzer":
    import torch

    from lbp_torch.runtime.analyzer import Analyzer
    from lbp_torch.runtime.devices import pick_device

    device, turn = pick_device(setup.device), 0
    if device.type == "cuda":
        gpus = [device.index] if ":" in setup.device else range(torch.cuda.device_count())
        turn, place = divmod(seat, len(gpus))
        device = torch.device("cuda", gpus[place])
        room = torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_WORKER
        if setup.may_decline and turn >= max(1, min(room, WORKERS_PER_GPU)):
            raise NoRoomError
        torch.cuda.set_device(device)
    analyzer = Analyzer(
        setup.settings,
        device=device,
        nvdec_is_free=turn < setup.nvdec_streams,
        or_cpu=setup.device == "auto",
    )
    if recipe_of(analyzer.provenance) != setup.recipe:
        raise SettingsError(
            "a worker has another version, model or ignore mask than the scan started with"
        )
    if analyzer.resources.splice_model:
        from lbp_torch.detectors.splice.faces import face_network

        face_network(analyzer.device)
    return analyzer


def _holds_pictures(location: Path, progress: Progress) -> bool:
    progress(LOADING)
    from lbp_torch.media.container import holds_video
    from lbp_torch.media.still import is_still

    progress(0)
    return holds_video(location) or is_still(location)
