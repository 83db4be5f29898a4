"""Scan one recording, and compare its findings with the truth."""

from dataclasses import dataclass, replace

from lbp_torch.core.boxes import iou, touches
from lbp_torch.core.codec import from_json
from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Finding, Verdict
from lbp_torch.core.settings import Settings
from lbp_torch.lab.blind import scan_blind
from lbp_torch.lab.cover_ups.edits import Truth
from lbp_torch.lab.dataset import DETAILS_NAME, Clip


@dataclass(frozen=True, kw_only=True)
class Trial:
    clip: str
    scene: str
    quality: str | None
    verdict: Verdict
    score: float
    findings: int
    seconds: float
    truth: Truth | None = None
    found_by: tuple[str, ...] = ()
    """The kinds of the findings that touch the edit in place and time."""
    frames_off: int | None = None
    """The larger error of the best finding's start and end."""
    iou: float | None = None
    fill: str | None = None


def run_trial(settings: Settings, device: str, clip: Clip) -> Trial | str:
    """Return the trial, or the reason why the clip cannot be used."""
    try:
        truth = None if clip.tool is None else from_json(Truth, clip.details)
    except TypeError:
        return f"Its {DETAILS_NAME} does not describe a cover-up."
    try:
        result = scan_blind(settings, device, clip)
    except MediaError as error:
        return str(error)
    trial = Trial(
        clip=clip.name,
        scene=clip.scene,
        quality=clip.details.get("quality"),
        verdict=result.verdict,
        score=result.score,
        findings=len(result.findings),
        seconds=result.duration_seconds,
        truth=truth,
    )
    if truth is None or not (hits := [f for f in result.findings if is_on(f, truth)]):
        return trial if result.frames else " ".join(result.reasons)
    best = max(hits, key=lambda finding: (finding.kind == "removal", finding.score))
    return replace(
        trial,
        found_by=tuple(sorted({finding.kind for finding in hits})),
        frames_off=max(
            abs(best.start_frame - truth.start_frame), abs(best.end_frame - truth.end_frame)
        ),
        iou=iou(best.box, truth.box),
        fill=best.fill,
    )


def is_on(finding: Finding, truth: Truth) -> bool:
    during = finding.start_frame <= truth.end_frame and truth.start_frame <= finding.end_frame
    return during and touches(finding.box, truth.box)
