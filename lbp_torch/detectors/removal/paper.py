"""The removal detector as the paper prints it. ``docs/paper-method.md`` gives the reading."""

import numpy as np
from scipy import ndimage
from torch import Tensor

from lbp_torch.core.results import MIN_VIDEO_FRAMES, DetectorResult, Finding, MaskSource, Verdict
from lbp_torch.core.settings import PaperSettings
from lbp_torch.detectors.masks import CellMasks, bounding_box, ignored_cells
from lbp_torch.detectors.protocol import Report
from lbp_torch.detectors.removal.paper_maps import BLOCK_SIZE, SegmentMaps
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry

# The length of the paper's clips. Much longer, and the smooth mask would fill the picture.
SEGMENT_FRAMES = 300
_LISTED_REGIONS = 10
_HALF_SCORE_BLOCKS = 1000
_MIN_COVERAGE = 0.1


class _Segment:
    def __init__(self, settings: PaperSettings, start_frame: int, geometry: Geometry) -> None:
        self.maps = SegmentMaps(settings)
        self.start_frame, self.geometry = start_frame, geometry
        self.seconds: list[float] = []


class PaperDetector:
    def __init__(self, settings: PaperSettings, *, ignore: Tensor | None = None) -> None:
        self._settings, self._ignore = settings, ignore
        self._segment: _Segment | None = None
        self._findings: list[Finding] = []
        self._masks: list[MaskSource] = []
        self._frames_judged = 0.0

    def update(self, batch: FrameBatch) -> None:
        if not batch.continues:
            self._close_segment()
        done = 0
        while done < len(batch):
            if self._segment is None:
                self._segment = _Segment(self._settings, batch.start_frame + done, batch.geometry)
            stop = min(len(batch), done + SEGMENT_FRAMES - len(self._segment.seconds))
            self._segment.maps.update(batch.luma[done:stop])
            self._segment.seconds += batch.seconds[done:stop]
            done = stop
            if len(self._segment.seconds) == SEGMENT_FRAMES:
                self._close_segment()

    def finish(self, frame_count: int) -> Report:
        self._close_segment()
        coverage = self._frames_judged / frame_count
        verdict, reason = Verdict.SUSPECT if self._findings else Verdict.NO_EVIDENCE, None
        if not self._findings and coverage < _MIN_COVERAGE:
            verdict = Verdict.INCONCLUSIVE
            reason = (
                f"The paper's rule could judge only {coverage:.0%} of the video. The rest is "
                f"smooth or unchanging, out of alignment, left out, or in shots of under "
                f"{MIN_VIDEO_FRAMES} frames."
            )
        outcome = DetectorResult(
            verdict=verdict,
            coverage=round(coverage, 4),
            score=max((finding.score for finding in self._findings), default=0.0),
            reason=reason,
        )
        return Report(outcome=outcome, findings=self._findings, masks=self._masks)

    def _close_segment(self) -> None:
        segment, self._segment = self._segment, None
        if segment is None or len(segment.seconds) < MIN_VIDEO_FRAMES:
            return
        maps = segment.maps.finish()
        judged, shifts = maps.judged.cpu(), maps.shifts.cpu()
        if judged.numel() == 0:
            return
        if self._ignore is not None:
            judged = judged & ~ignored_cells(self._ignore, segment.geometry, shifts, BLOCK_SIZE)
        self._frames_judged += int(judged.count_nonzero()) / judged[0].numel()
        flags = (maps.flags.cpu() & judged).numpy()
        if not flags.any():
            return
        self._findings += _findings(segment, flags, maps.too_alike.cpu().numpy(), shifts.numpy())
        self._masks.append(
            CellMasks(
                flags,
                frames=segment.start_frame + np.arange(len(flags)),
                end_frame=segment.start_frame + len(flags) - 1,
                cell_size=BLOCK_SIZE,
                geometry=segment.geometry,
                shifts=shifts.numpy(),
            )
        )


def _findings(
    segment: _Segment, flags: np.ndarray, too_alike: np.ndarray, shifts: np.ndarray
) -> list[Finding]:
    """List the largest connected regions, then all the rest as one, so that no flag is dropped."""
    labels, count = ndimage.label(flags, np.ones((3, 3, 3)))
    places = np.flatnonzero(flags)
    labels = labels.take(places)
    sizes, alikes = np.bincount(labels), np.bincount(labels, too_alike.take(places))
    largest = np.argsort(-sizes, kind="stable")[: min(count, _LISTED_REGIONS)]
    # Each finding gets a bit, so that one pass finds the rows and columns of them all.
    bits = np.full(count + 1, 1 << len(largest), np.uint16)
    bits[0], bits[largest] = 0, 1 << np.arange(len(largest))
    marked = np.zeros(flags.shape, np.uint16)
    marked.put(places, bits.take(labels))
    by_row, by_column = (np.bitwise_or.reduce(marked, axis) for axis in (2, 1))

    def finding(bit: int) -> Finding:
        own = bits == bit
        regions, size, alike = int(own.sum()), int(sizes[own].sum()), int(alikes[own].sum())
        (times, rows), (also_times, columns) = (by_row & bit).nonzero(), (by_column & bit).nonzero()
        x, y = columns * BLOCK_SIZE + shifts[also_times, 0], rows * BLOCK_SIZE + shifts[times, 1]
        first, last = int(times[0]), int(times[-1])
        where = "this region" if regions == 1 else f"{regions} smaller, scattered regions"
        return Finding(
            kind="removal",
            score=round(size / (size + _HALF_SCORE_BLOCKS * regions), 4),
            start_frame=segment.start_frame + first,
            end_frame=segment.start_frame + last,
            start_seconds=segment.seconds[first],
            end_seconds=segment.seconds[last],
            box=bounding_box(x, y, BLOCK_SIZE, segment.geometry),
            explanation=(
                f"In {where}, {alike} blocks keep their texture from one frame to the next, as a "
                f"paste does, and {size - alike} lose it, as a synthesised fill does. Compression, "
                "noise and motion often do the same."
            ),
        )

    return [finding(bit) for bit in np.unique(bits[1:]).tolist()]
