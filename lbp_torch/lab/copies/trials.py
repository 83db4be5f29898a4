"""Scan labelled clips with `clone` and `timeline`, and compare the results with the truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from lbp_torch.core.results import Finding, Result, Verdict
from lbp_torch.core.settings import Settings
from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.metrics import grouped, verdict_shares
from lbp_torch.lab.removal.trials import pixel_scores
from lbp_torch.runtime.analyzer import shared_analyzer

_SLACK_FRAMES = 2
# In grey levels a frame. Below it, the source had next to no noise or motion even before encoding.
_LIVE_CHANGE = 0.5


@dataclass(frozen=True, kw_only=True)
class CopyTrial:
    clip: str
    scene: str
    tool: str | None
    groups: list[str]
    verdict: Verdict
    score: float
    found: bool | None = None
    """A finding, or for a freeze or a jump a note, overlaps the edit."""
    exact_source: bool | None = None
    within_two_frames: bool | None = None
    wrong_way_round: bool | None = None
    """The finding is sure that the source is the copy."""
    f1: float | None = None
    break_notes: int = 0


def run_copy_trial(settings: Settings, device: str, clip: Clip) -> CopyTrial | str:
    """Return the trial, or the reason why the clip cannot be used."""
    result = shared_analyzer(settings, device).file(clip.path)
    if not result.frames:
        return " ".join(result.reasons)
    trial = CopyTrial(
        clip=clip.name,
        scene=clip.scene,
        tool=clip.tool,
        groups=list(_groups(clip)),
        verdict=result.verdict,
        score=result.score,
        break_notes=sum(note.kind in ("freeze", "jump") for note in result.notes),
    )
    if clip.tool is None:
        return trial
    truth = clip.details
    if (clip.path.parent / "masks").is_dir():
        if (count := len(clip.mask_paths())) < result.frames:
            return f"It has {result.frames} frames but {count} masks."
        masks = clip.each_mask(range(result.frames), (result.width, result.height))
        trial = replace(trial, f1=pixel_scores([result], masks)[0]["f1"])
        trial = replace(trial, found=bool(trial.f1))
    if "source_start_frame" in truth:
        return replace(trial, **_compare_findings(result.findings, truth))
    return replace(trial, **_compare_notes(result, truth)) if "kind" in truth else trial


def summarise_copies(trials: Sequence[CopyTrial]) -> dict[str, Any]:
    def figures(group: Sequence[CopyTrial]) -> dict[str, Any]:
        shares = verdict_shares(group)
        for name in ("found", "exact_source", "within_two_frames", "wrong_way_round", "f1"):
            known = [value for trial in group if (value := getattr(trial, name)) is not None]
            shares[name] = fmean(known) if known else None
        return shares | {"with_break_notes": fmean(trial.break_notes > 0 for trial in group)}

    return {
        side: {
            name: figures(group)
            for name, group in grouped(
                [trial for trial in trials if (trial.tool is None) == (side == "untouched")],
                lambda trial: trial.groups,
            )
        }
        for side in ("untouched", "forged")
    }


def _groups(clip: Clip) -> Iterator[str]:
    details = clip.details
    if clip.tool is None:
        yield from ("all", details.get("lookalike", "as given"))
        return
    quality = f", {details['quality']}" if "quality" in details else ""
    yield f"{clip.tool}{quality}"
    if details.get("kind") == "timeline":
        yield f"all repeated runs{quality}"
    if details.get("kind") == "clone":
        group = f"all copies, {details['camera']} camera{quality}"
        yield group
        is_live = details["source_change"] >= _LIVE_CHANGE
        yield f"{group}, {'live' if is_live else 'lifeless'} source"


def _compare_findings(findings: Sequence[Finding], truth: dict[str, Any]) -> dict[str, Any]:
    start, end, source = truth["start_frame"], truth["end_frame"], truth["source_start_frame"]
    backwards, source_end = truth.get("backwards", False), source + end - start
    outcome = dict.fromkeys(
        ("found", "exact_source", "within_two_frames", "wrong_way_round"), False
    )
    for finding in findings:
        assert finding.source_start_frame is not None and finding.source_end_frame is not None
        given = [
            (finding.start_frame, finding.end_frame),
            (finding.source_start_frame, finding.source_end_frame),
        ]
        for swapped, ((first, last), (origin, origin_end)) in enumerate((given, given[::-1])):
            if first > end or last < start:
                continue
            linked = first + origin_end == start + source_end
            if not backwards:
                linked = first - origin == start - source
            exact = linked and finding.backwards == backwards
            close = max(abs(first - start), abs(last - end)) <= _SLACK_FRAMES
            outcome["found"] = True
            outcome["exact_source"] |= exact
            outcome["within_two_frames"] |= exact and close
            outcome["wrong_way_round"] |= exact and bool(swapped and finding.copy_known)
    return outcome


def _compare_notes(result: Result, truth: dict[str, Any]) -> dict[str, Any]:
    # A long jump in a moving shot is rightly taken for a cut.
    kinds = ("jump", "cut") if truth["kind"] == "jump" else (truth["kind"],)
    errors = [
        max(abs(note.start_frame - truth["start_frame"]), abs(note.end_frame - truth["end_frame"]))
        for note in result.notes
        if note.kind in kinds
        and note.start_frame <= truth["end_frame"]
        and note.end_frame >= truth["start_frame"]
    ]
    return {"found": bool(errors), "within_two_frames": any(e <= _SLACK_FRAMES for e in errors)}
