"""The removal detector as the paper prints it. ``docs/paper-method.md`` gives the reading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lbp_torch.core.results import MIN_VIDEO_FRAMES, DetectorResult, Finding, MaskSource, Verdict
from lbp_torch.detectors.masks import CellMasks, bounding_box, region_cells, touched_cells
from lbp_torch.detectors.protocol import Report, Scope
from lbp_torch.detectors.removal.paper_maps import BLOCK_SIZE, ClipMaps
from lbp_torch.detectors.removal.spec import PaperSettings
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry

# The length of the paper's clips. Much longer, and the smooth mask would fill the picture.
CLIP_FRAMES = 300
_LISTED_REGIONS = 10
_HALF_SCORE_BLOCKS = 1000
_MIN_COVERAGE = 0.1


class _Clip:
    def __init__(self, settings: PaperSettings, start_frame: int, geometry: Geometry) -> None:
        self.maps = ClipMaps(settings)
        self.start_frame, self.geometry = start_frame, geometry
        self.seconds: list[float] = []


@dataclass(frozen=True, kw_only=True)
class Flagged:
    """What a rule with no memory made of some frames."""

    frames_judged: float = 0.0
    findings: Sequence[Finding] = ()
    masks: Sequence[MaskSource] = ()


@dataclass(frozen=True)
class PaperFeature:
    settings: PaperSettings

    def survey(self, scope: Scope) -> "PaperSurvey":
        return PaperSurvey(self.settings, scope)

    def merger(self, scope: Scope) -> "FlagMerger":
        return FlagMerger()


class PaperSurvey:
    def __init__(self, settings: PaperSettings, scope: Scope) -> None:
        self._settings, self._scope = settings, scope
        self._clip: _Clip | None = None

    def prime(self, batch: FrameBatch) -> None:
        """The rule starts afresh with each clip, so it has no use for context."""

    def update(self, batch: FrameBatch) -> Iterator[Flagged]:
        if not batch.continues:
            yield from self.finish()
        done = 0
        while done < len(batch):
            if self._clip is None:
                self._clip = _Clip(self._settings, batch.start_frame + done, batch.geometry)
            stop = min(len(batch), done + CLIP_FRAMES - len(self._clip.seconds))
            self._clip.maps.update(batch.luma[done:stop])
            self._clip.seconds += batch.seconds[done:stop]
            done = stop
            if len(self._clip.seconds) == CLIP_FRAMES:
                yield from self.finish()

    def finish(self) -> Iterator[Flagged]:
        clip, self._clip = self._clip, None
        if clip is not None and len(clip.seconds) >= MIN_VIDEO_FRAMES:
            yield _flagged(clip, self._scope)


class FlagMerger:
    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._masks: list[MaskSource] = []
        self._frames_judged = 0.0

    def add(self, flagged: Flagged) -> None:
        self._frames_judged += flagged.frames_judged
        self._findings += flagged.findings
        self._masks += flagged.masks

    def finish(self, frame_count: int) -> Report:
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


def _flagged(clip: _Clip, scope: Scope) -> Flagged:
    maps = clip.maps.finish()
    judged, shifts = maps.judged.cpu(), maps.shifts.cpu()
    if not (blocks := judged[0].numel()):
        return Flagged()
    grid = clip.geometry, shifts, BLOCK_SIZE
    if scope.ignore is not None:
        judged = judged & ~touched_cells(scope.ignore, *grid)
    if scope.region is not None:
        inside = region_cells(scope.region, *grid)
        judged, blocks = judged & inside, max(1, int(inside.sum((1, 2)).max()))
    frames_judged = int(judged.count_nonzero()) / blocks
    flags = (maps.flags.cpu() & judged).numpy()
    if not flags.any():
        return Flagged(frames_judged=frames_judged)
    masks = CellMasks(
        flags,
        frames=clip.start_frame + np.arange(len(flags)),
        end_frame=clip.start_frame + len(flags) - 1,
        cell_size=BLOCK_SIZE,
        geometry=clip.geometry,
        shifts=shifts.numpy(),
    )
    findings = _findings(clip, flags, maps.too_alike.cpu().numpy(), shifts.numpy())
    return Flagged(frames_judged=frames_judged, findings=findings, masks=[masks])


def _findings(
    clip: _Clip, flags: np.ndarray, too_alike: np.ndarray, shifts: np.ndarray
) -> list[Finding]:
    """List the largest connected regions, then all the rest as one, so that no flag is dropped."""
    labels, count = ndimage.label(flags, np.ones((3, 3, 3)))
    sizes, alikes = np.zeros((2, count + 1), int)
    for own, alike in zip(labels, too_alike, strict=True):  # frame by frame, in the cache
        np.add.at(sizes, own.ravel(), 1)
        np.add.at(alikes, own.ravel(), alike.ravel().astype(int))
    sizes[0] = 0
    largest = np.argsort(-sizes, kind="stable")[: min(count, _LISTED_REGIONS)]
    # Each finding gets a bit, so that one pass finds the rows and columns of them all.
    bits = np.full(count + 1, 1 << len(largest), np.uint16)
    bits[0], bits[largest] = 0, 1 << np.arange(len(largest))
    marked = np.stack([bits.take(own) for own in labels])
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
            start_frame=clip.start_frame + first,
            end_frame=clip.start_frame + last,
            start_seconds=clip.seconds[first],
            end_seconds=clip.seconds[last],
            box=bounding_box(x, y, BLOCK_SIZE, clip.geometry),
            explanation=(
                f"In {where}, {alike} blocks keep their texture from one frame to the next, as a "
                f"paste does, and {size - alike} lose it, as a synthesised fill does. Compression, "
                "noise and motion often do the same."
            ),
            cues=("coherence",),
        )

    return [finding(bit) for bit in np.unique(bits[1:]).tolist()]
