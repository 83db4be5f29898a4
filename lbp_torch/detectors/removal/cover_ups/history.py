"""Every block's traces through a whole recording, shot by shot."""

from dataclasses import dataclass

import numpy as np

from lbp_torch.core.results import MIN_VIDEO_FRAMES, Box
from lbp_torch.detectors.examined import reduction_for
from lbp_torch.detectors.removal.cover_ups.traces import Traces
from lbp_torch.detectors.removal.cover_ups.tubes import Rect
from lbp_torch.detectors.spill import Spill, SpilledRun
from lbp_torch.media.geometry import Geometry


def scattered(count: int) -> np.ndarray:
    """Shares from 0 to 1 that the golden ratio keeps out of step with any rhythm."""
    return np.arange(count) * 0.6180339887 % 1


@dataclass(kw_only=True)
class Shot(SpilledRun):
    """Frames of one view, with records of ``values``, ``seconds`` and ``key_frame``."""

    geometry: Geometry
    cell_size: int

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

    def sample(self, start: int, stop: int, count: int) -> np.ndarray:
        """Return the ``values`` of so many frames from all over a stretch."""
        frames = (start + scattered(count) * (stop - start)).astype(int).tolist()
        return np.concatenate([self.read(frame, frame + 1)["values"] for frame in frames])


class History:
    def __init__(self) -> None:
        self.shots: list[Shot] = []
        self._file = Spill()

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
        shot.append(records)

    def finish(self) -> list[Shot]:
        self._drop_if_short()
        return self.shots

    def _drop_if_short(self) -> None:
        if self.shots and self.shots[-1].frames < MIN_VIDEO_FRAMES:
            self._file.seek(self.shots.pop().offset)
