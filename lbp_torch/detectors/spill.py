"""A record for every frame, in bounded memory. Past 16 MB they go to disk."""

import mmap
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

_MAX_BYTES_IN_MEMORY = 16 << 20


class Spill(SpooledTemporaryFile[bytes]):
    def __init__(self) -> None:
        super().__init__(_MAX_BYTES_IN_MEMORY)

    def __del__(self) -> None:
        """It lasts as long as any run that reads it."""
        self.close()


@dataclass(kw_only=True)
class SpilledRun:
    """The records of consecutive frames. Its own frames count from 0."""

    start_frame: int
    frames: int = 0
    record: np.dtype[np.void]
    """It has a field ``seconds``."""
    offset: int
    file: IO[bytes] = field(repr=False)

    def append(self, records: np.ndarray) -> None:
        """Only the file's last run may grow, and only until any is read."""
        self.file.write(np.ascontiguousarray(records).data)
        self.file.flush()
        self.frames += len(records)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return the records, as far as the run goes."""
        start, stop = min(max(start, 0), self.frames), min(stop, self.frames)
        size = self.record.itemsize
        data = _between(
            self.file, self.offset + start * size, self.offset + max(start, stop) * size
        )
        return np.frombuffer(data, self.record)

    def seconds(self, frame: int) -> float:
        return float(self.read(frame, frame + 1)["seconds"][0])


def _between(file: IO[bytes], start: int, stop: int) -> bytes:
    """Forks share their position in a file on disk, so that one is read without it."""
    if file.name is None:
        file.seek(start)
        return file.read(stop - start)
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        return whole[start:stop]
