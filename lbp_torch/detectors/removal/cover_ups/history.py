"""Every block's traces through a whole recording, shot by shot. Past 64 MB they go to disk."""

from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from lbp_torch.core.results import MIN_VIDEO_FRAMES, Box
from lbp_torch.detectors.removal.cover_ups.traces import Traces
from lbp_torch.detectors.removal.cover_ups.tubes import Rect
from lbp_torch.detectors.removal.windows import reduction_for
from lbp_torch.media.geometry import Geometry

_MAX_BYTES_IN_MEMORY = 64 << 20


def scattered(count: int) -> np.ndarray:
    """Shares from 0 to 1 that the golden ratio keeps out of step with any rhythm."""
    return np.arange(count) * 0.6180339887 % 1


class _Spill(SpooledTemporaryFile[bytes]):
    def __del__(self) -> None:
        """It lasts as long as any shot that reads it."""
        self.close()


@dataclass(kw_only=True)
class Shot:
    """Consecutive frames of one view. Its own frames count from 0."""

    start_frame: int
    frames: int = 0
    geometry: Geometry
    cell_size: int
    record: np.dtype[np.void]
    offset: int
    file: IO[bytes] = field(repr=False)

    @property
    def grid(self) -> tuple[int, int]:
        _, rows, columns = self.record["values"].shape
        return rows, columns

    @property
    def reduction(self) -> int:
        return reduction_for(self.geometry.stored_width, self.geometry.stored_height)

    def displayed(self, rect: Rect, cell_size: int) -> Box:
        top, bottom, left, right = rect.scaled(cell_size)
        return self.geometry.display_box(left, top, right, bottom)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return records of ``values``, ``seconds`` and ``key_frame``, as far as the shot goes."""
        start, stop = min(max(start, 0), self.frames), min(stop, self.frames)
        self.file.seek(self.offset + start * self.record.itemsize)
        return np.frombuffer(
            self.file.read(max(stop - start, 0) * self.record.itemsize), self.record
        )

    def sample(self, start: int, stop: int, count: int) -> np.ndarray:
        """Return the ``values`` of so many frames from all over a stretch."""
        frames = (start + scattered(count) * (stop - start)).astype(int).tolist()
        return np.concatenate([self.read(frame, frame + 1)["values"] for frame in frames])

    def seconds(self, frame: int) -> float:
        return float(self.read(frame, frame + 1)["seconds"][0])


class History:
    def __init__(self) -> None:
        self.shots: list[Shot] = []
        self._file = _Spill(_MAX_BYTES_IN_MEMORY)

    def add(self, traces: Traces) -> None:
        if not (self.shots and traces.continues):
            self._drop_if_short()
            layout = [
                ("values", "u1", traces.values.shape[1:]),
                ("seconds", "f8"),
                ("key_frame", "?"),
            ]
            self.shots.append(
                Shot(
                    start_frame=traces.start_frame,
                    geometry=traces.geometry,
                    cell_size=traces.cell_size,
                    record=np.dtype(layout),
                    offset=self._file.tell(),
                    file=self._file,
                )
            )
        shot = self.shots[-1]
        records = np.empty(len(traces.values), shot.record)
        records["values"], records["seconds"] = traces.values, traces.seconds
        records["key_frame"] = traces.key_frames
        self._file.write(records.tobytes())
        shot.frames += len(records)

    def finish(self) -> list[Shot]:
        self._drop_if_short()
        return self.shots

    def _drop_if_short(self) -> None:
        if self.shots and self.shots[-1].frames < MIN_VIDEO_FRAMES:
            self._file.seek(self.shots.pop().offset)
