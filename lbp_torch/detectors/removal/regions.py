"""From a window's log-odds to regions, and from regions in successive windows to tracks."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.core.boxes import enclosing_box
from lbp_torch.core.evidence import EvidenceMap, ScoreTrack
from lbp_torch.core.results import Box
from lbp_torch.detectors.masks import CellMasks, bounding_box, evidence_map
from lbp_torch.detectors.removal.calibration import MIN_LOG_ODDS
from lbp_torch.detectors.removal.scores import FLOOR, WindowScores
from lbp_torch.detectors.removal.windows import FrameSpan
from lbp_torch.ops.flow import smooth_blocks

_CELLS_PER_BLOCK = 2
_SUSTAINED_FRAMES = 12


def sustained(logits: Tensor) -> Tensor:
    """Average ``(T, rows, columns)`` over 3x3 blocks and 12 frames. Its peak is a strength.

    Where the frames run out, the nearest whole run of 12 stands in.
    """
    spread = smooth_blocks(logits.clamp(min=FLOOR)[None])[0]
    runs = spread.unfold(0, _SUSTAINED_FRAMES, 1).mean(-1)
    times = torch.arange(len(logits), device=logits.device) - _SUSTAINED_FRAMES // 2
    return runs[times.clamp(0, len(runs) - 1)]


@dataclass(kw_only=True)
class Track:
    """A region, followed through as many windows as it lasts."""

    strength: float
    first: FrameSpan
    last: FrameSpan
    boxes: list[Box]
    masks: list[CellMasks]
    evidence: EvidenceMap
    open_end: np.ndarray | None = field(default=None, repr=False)
    """Its blocks at the end of the latest window."""

    def absorb(self, other: "Track") -> None:
        if other.strength > self.strength:
            self.strength, self.evidence = other.strength, other.evidence
        self.first = min(self.first, other.first, key=lambda span: span.first_frame)
        self.last = max(self.last, other.last, key=lambda span: span.last_frame)
        self.boxes += other.boxes
        self.masks += other.masks
        if other.open_end is not None:
            self.open_end = other.open_end | (False if self.open_end is None else self.open_end)

    @property
    def box(self) -> Box:
        return enclosing_box(self.boxes)


class Tracker:
    """Joins regions across windows, and forgets the tracks too weak ever to be reported."""

    def __init__(self, min_strength: float, start_frame: int = 0) -> None:
        self.strengths = ScoreTrack(origin=start_frame)
        self._min_strength = min_strength
        self._recent: list[Tensor] = []
        self._open: list[Track] = []
        self._closed: list[Track] = []

    def update(self, window: WindowScores) -> None:
        logits = window.logits
        if not window.continues:
            self.finish()
        # Evidence that straddles two windows counts in full, at the start of the later one.
        joined = torch.cat([*self._recent, logits])
        carried, self._recent = len(joined) - len(logits), [joined[1 - _SUSTAINED_FRAMES :]]
        strengths = sustained(joined)
        strengths[carried] = strengths[: carried + 1].amax(0)
        strengths = strengths[carried:]
        peaks = strengths.amax((1, 2)).tolist()
        for span, peak in zip(window.spans, peaks, strict=True):
            self.strengths.add(span.first_frame, span.last_frame, peak)

        ends = [(track, track.open_end) for track in self._open]
        for track in self._open:
            across = float(strengths[0].numpy()[track.open_end].max())
            track.strength, track.open_end = max(track.strength, across), None
        for region, start in _regions(window, strengths):
            touching = [end is not None and bool((end & start).any()) for _, end in ends]
            for earlier in {
                id(t): t for (t, _), hit in zip(ends, touching, strict=True) if hit
            }.values():
                region.absorb(earlier)
                self._open = [track for track in self._open if track is not earlier]
                ends = [(region if track is earlier else track, end) for track, end in ends]
            self._open.append(region)
        self._close([track for track in self._open if track.open_end is None])
        self._open = [track for track in self._open if track.open_end is not None]

    def finish(self) -> list[Track]:
        self._close(self._open)
        self._open, self._recent = [], []
        return self._closed

    def _close(self, tracks: list[Track]) -> None:
        self._closed += [track for track in tracks if track.strength > self._min_strength]


def _regions(window: WindowScores, strengths: Tensor) -> Iterator[tuple[Track, np.ndarray]]:
    """Yield the regions of a window's own frames, each with its blocks at the window's start."""
    spans, logits, coherence = window.spans, window.logits, window.coherence
    if strengths.max() <= 0:
        return
    # Parts of one object, a block or a few frames apart, are one region.
    near = ops.dilate(ops.closing((logits > 0) | (strengths > 0))).numpy()
    labels, _ = ndimage.label(ndimage.maximum_filter1d(near, 5, axis=0))
    finer = functional.interpolate(logits[None], scale_factor=_CELLS_PER_BLOCK, mode="bilinear")
    flagged, peaks = (finer[0] > MIN_LOG_ODDS).numpy(), strengths.numpy()
    cell_size = window.cell_size // _CELLS_PER_BLOCK
    for label in np.unique(labels[peaks > 0]):
        blocks = labels == label
        cells = flagged & blocks.repeat(_CELLS_PER_BLOCK, 1).repeat(_CELLS_PER_BLOCK, 2)
        times = np.flatnonzero(cells.any((1, 2)))
        if not len(times):
            continue
        y, x = np.nonzero(cells.any(0))
        shown = spans[times[0] : times[-1] + 1]
        masks = CellMasks(
            cells[times[0] : times[-1] + 1],
            frames=np.array([span.first_frame for span in shown]),
            end_frame=shown[-1].last_frame,
            cell_size=cell_size,
            geometry=window.geometry,
        )
        best = int(np.where(blocks, peaks, FLOOR).max((1, 2)).argmax())
        around = coherence[max(0, best - _SUSTAINED_FRAMES // 2) : len(spans)][:_SUSTAINED_FRAMES]
        region = Track(
            strength=float(peaks[blocks].max()),
            first=shown[0],
            last=shown[-1],
            boxes=[bounding_box(x * cell_size, y * cell_size, cell_size, window.geometry)],
            masks=[masks],
            evidence=evidence_map(
                around.mean(0),
                spans[best].first_frame,
                cell_size * _CELLS_PER_BLOCK,
                window.geometry,
            ),
            open_end=blocks[-1].copy() if blocks[-1].any() else None,
        )
        yield region, blocks[0]
