"""`clone` and `timeline`: one search, and a report from its result for each."""

from dataclasses import replace

import torch

from lbp_torch.core.settings import Settings
from lbp_torch.detectors.budget import CLIP_FRAMES, is_clip
from lbp_torch.detectors.copy_move.cells import CellSums, measure_cells
from lbp_torch.detectors.copy_move.decision import Repeats
from lbp_torch.detectors.copy_move.reports import report_clones, report_timeline
from lbp_torch.detectors.copy_move.search import CopySearch
from lbp_torch.detectors.copy_move.second_look.objects import outline_copies
from lbp_torch.detectors.copy_move.second_look.review import review
from lbp_torch.detectors.copy_move.sound import add_sound
from lbp_torch.detectors.protocol import Report, Scope, SecondLook
from lbp_torch.media.frames import FrameBatch


class CellSurvey:
    """A source may lie minutes back, so the matching is left to the merger."""

    def __init__(self, scope: Scope) -> None:
        self._stop_frame = scope.start_frame + (CLIP_FRAMES if is_clip(scope) else 0)

    def prime(self, batch: FrameBatch) -> None:
        """Each frame's cells are its own."""

    def update(self, batch: FrameBatch) -> list[CellSums | None]:
        return [measure_cells(batch, with_stills=batch.start_frame < self._stop_frame)]

    def finish(self) -> list[CellSums | None]:
        return []


class CopyFeature:
    def __init__(self, settings: Settings, device: torch.device) -> None:
        self._sensitivity = settings.sensitivity

    def survey(self, scope: Scope) -> CellSurvey:
        return CellSurvey(scope)

    def merger(self, scope: Scope) -> CopySearch:
        return CopySearch(
            sensitivity=self._sensitivity,
            ignore=scope.ignore,
            region=scope.region,
            start_frame=scope.start_frame,
        )


def conclude_clones(repeats: Repeats, look: SecondLook) -> Report:
    repeats = review(repeats, look)
    return replace(report_clones(repeats), masks=list(outline_copies(repeats, look)))


def conclude_timeline(repeats: Repeats, look: SecondLook) -> Report:
    report = report_timeline(review(repeats, look))
    findings, notes = add_sound(report.findings, report.notes, look.sound)
    return replace(report, findings=findings, notes=notes)
