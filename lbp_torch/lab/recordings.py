"""What forging whole recordings has in common, whatever the edit."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.core.errors import MediaError
from lbp_torch.lab.dataset import VARIANT_MARK, scene_of
from lbp_torch.lab.footage import FileFootage, Footage, HeldFootage
from lbp_torch.lab.video import Encoding, Size
from lbp_torch.lab.workers import run_jobs

_MIN_FRAMES, _MIN_SIDE = 40, 96
_SECONDS = (2, 8)
_MAX_SHARE = 0.4  # of the recording, by default
_FOREIGN_SIZE, _FOREIGN_FRAMES = (480, 360), 240


@dataclass(frozen=True, kw_only=True)
class RecordingOrder(ABC):
    """What to make from each source."""

    encodings: Sequence[Encoding]
    seconds: float | None = None
    size: Size | None = None
    start: int = 0
    frames: int | None = None
    seed: int = 0

    @abstractmethod
    def planned(self, scene: str) -> Iterator[str]:
        """Name the files that ``write`` makes."""

    @abstractmethod
    def write(self, footage: FileFootage, other: Footage, scene: str, out: Path) -> int:
        """Return the number of forgeries. ``other`` is from another camera."""

    def length(self, footage: Footage, rng: np.random.Generator) -> int:
        """An edit's frames."""
        most = footage.count * (1 if self.seconds else _MAX_SHARE)
        return max(1, round(min((self.seconds or rng.uniform(*_SECONDS)) * footage.rate, most)))


def twin_name(scene: str, encoding: Encoding, condition: str | None = None) -> str:
    return f"recordings/{VARIANT_MARK.join(filter(None, (scene, encoding.label, condition)))}.mp4"


def forge_recordings(
    order: RecordingOrder, sources: Sequence[Path], out: Path, *, workers: int
) -> Iterator[int | str]:
    """Yield, for each source, how many forgeries it gave or why it is unusable."""
    folder = OutputFolder(out)
    folder.check(name for source in sources for name in order.planned(scene_of(source)))
    with folder, folder.scratch() as scratch:
        # Foreign footage comes from the next source.
        jobs = [
            (source, sources[(number + 1) % len(sources)], scratch / str(number))
            for number, source in enumerate(sources)
        ]
        for job, outcome in zip(jobs, run_jobs(partial(_forge, order), jobs, workers), strict=True):
            if isinstance(outcome, int):
                folder.publish(job[2], footage=True)
            yield outcome


def _forge(order: RecordingOrder, job: tuple[Path, Path, Path]) -> int | str:
    try:
        footage = FileFootage(job[0], start=order.start, limit=order.frames, size=order.size)
        if footage.count < _MIN_FRAMES or min(footage.size) < _MIN_SIDE:
            return f"It needs {_MIN_FRAMES} frames, at least {_MIN_SIDE} pixels a side."
        try:
            frames = FileFootage(job[1], size=_FOREIGN_SIZE).frames(0, _FOREIGN_FRAMES)
            other: Footage = HeldFootage(list(frames), footage.rate)
        except MediaError:
            other = footage  # that source gets its own message
        return order.write(footage, other if other.count else footage, scene_of(job[0]), job[2])
    except MediaError as error:
        return str(error)
