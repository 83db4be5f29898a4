"""Shot cuts, across which no two frames may be compared."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

import torch
from torch import Tensor

from lbp_torch.core.results import Note
from lbp_torch.media.frames import FrameBatch
from lbp_torch.ops import cell_sums

_THUMBNAIL_SIDE = 16
_SAMPLES_PER_CELL_SIDE = 6
_MIN_CHANGE_LEVELS = 10.0
_MAX_CORRELATION = 0.5
_CHANGED_LEVELS, _MIN_CHANGED_SHARE = 3.0, 0.45
# Fast motion changes every frame a lot; a cut changes one frame far more than those before it.
_MIN_RISE = 2.5
_HISTORY_FRAMES = 5


class ShotSplitter:
    """Splits batches at cuts. Looks only backwards, so that no frame is held back."""

    def __init__(self) -> None:
        self.cuts: list[Note] = []
        self._last: Tensor | None = None
        self._changes: deque[float] = deque(maxlen=_HISTORY_FRAMES)

    def split(self, batch: FrameBatch) -> Iterator[FrameBatch]:
        if not batch.continues:
            self._last = None
            self._changes.clear()
        starts = []
        for index, thumbnail in enumerate(_thumbnails(batch.luma)):
            if self._last is not None and self._is_cut(self._last, thumbnail):
                starts.append(index)
                frame, seconds = batch.start_frame + index, batch.seconds[index]
                self.cuts.append(
                    Note.at(frame, seconds, kind="cut", text="A new shot starts here.")
                )
            self._last = thumbnail
        for start, stop in pairwise(sorted({0, *starts, len(batch)})):
            cut = start in starts
            yield batch.part(start, stop, continues=batch.continues and not cut, new_shot=cut)

    def _is_cut(self, before: Tensor, after: Tensor) -> bool:
        change = float((after - before).abs().mean())
        # Repeated frames say nothing about how fast the scene moves.
        usual = max(median(self._changes), self._changes[-1]) if self._changes else 0.0
        if change > 0.05:
            self._changes.append(change)
        if change < max(_MIN_CHANGE_LEVELS, _MIN_RISE * usual):
            return False
        # A bright patch on plain ground can outweigh all the rest. Bars never change.
        shown = torch.maximum(before, after) > torch.minimum(before, after).min() + _CHANGED_LEVELS
        changed = (after - before).abs() > _CHANGED_LEVELS
        if changed.sum() < _MIN_CHANGED_SHARE * shown.sum():
            return False
        correlation = torch.cosine_similarity(before - before.mean(), after - after.mean(), dim=0)
        return float(correlation) < _MAX_CORRELATION


def _thumbnails(luma: Tensor) -> Tensor:
    """Return ``(T, cells)`` mean levels on the CPU, summed in integers so that devices agree."""
    side = _THUMBNAIL_SIDE * _SAMPLES_PER_CELL_SIDE
    centres = 2 * torch.arange(side, device=luma.device) + 1
    rows, columns = (centres * length // (2 * side) for length in luma.shape[1:])
    samples = luma.index_select(1, rows).index_select(2, columns)
    sums = cell_sums(samples, cell_size=_SAMPLES_PER_CELL_SIDE)
    return sums.flatten(1).cpu().double() / _SAMPLES_PER_CELL_SIDE**2
