"""`clone` and `timeline` as detectors that take batches: two reports from one search."""

from collections.abc import Callable

from lbp_torch.detectors.copy_move.cells import measure_cells
from lbp_torch.detectors.copy_move.decision import Repeats
from lbp_torch.detectors.copy_move.search import CopySearch
from lbp_torch.detectors.protocol import Report
from lbp_torch.media.frames import FrameBatch


class SharedSearch:
    """Gives a search each batch once, however many detectors pass it on."""

    def __init__(self, search: CopySearch) -> None:
        self._search = search
        self._last_start = -1
        self._repeats: Repeats | None = None

    def update(self, batch: FrameBatch) -> None:
        if batch.start_frame > self._last_start:
            self._last_start = batch.start_frame
            self._search.add(measure_cells(batch))

    def finish(self, frame_count: int) -> Repeats:
        self._repeats = self._repeats or self._search.finish(frame_count)
        return self._repeats


class RepeatDetector:
    def __init__(self, search: SharedSearch, report: Callable[[Repeats], Report]) -> None:
        self._search, self._report = search, report

    def update(self, batch: FrameBatch) -> None:
        self._search.update(batch)

    def finish(self, frame_count: int) -> Report:
        return self._report(self._search.finish(frame_count))
