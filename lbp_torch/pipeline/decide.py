"""Step 4: the one place where the detectors' reports become a verdict."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import (
    MIN_VIDEO_FRAMES,
    DetectorResult,
    Result,
    Status,
    Stream,
    Verdict,
)
from lbp_torch.detectors.protocol import Report
from lbp_torch.detectors.spec import DetectorSpec
from lbp_torch.media.index import StreamIndex
from lbp_torch.media.recognition import export_advice
from lbp_torch.media.saved_packets import save_tables
from lbp_torch.media.signatures import HEAD_BYTES
from lbp_torch.pipeline.frame_log import FrameLog
from lbp_torch.pipeline.sources import Material, Source

_WRONG_MEDIA = {
    "image": "This detector needs video, not a still image.",
    "video": "This detector needs a still image, not video.",
}
_GRAVITY = (Verdict.NOT_APPLICABLE, Verdict.NO_EVIDENCE, Verdict.INCONCLUSIVE, Verdict.SUSPECT)


def file_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """The gravest; and inconclusive if nothing applied."""
    gravest = max(verdicts, key=_GRAVITY.index, default=Verdict.NOT_APPLICABLE)
    return Verdict.INCONCLUSIVE if gravest == Verdict.NOT_APPLICABLE else gravest


def is_too_short(source: Source, log: FrameLog) -> bool:
    return source.media == "video" and log.frames < MIN_VIDEO_FRAMES


def decide(
    source: Source, log: FrameLog, specs: Sequence[DetectorSpec], reports: Mapping[str, Report]
) -> Result:
    """Form one stream's result."""
    result = Result(
        path=None,
        media=source.media,
        status=Status.PARTIAL if log.problems else Status.OK,
        reasons=log.problems,
        frames=log.frames,
        width=log.size[0],
        height=log.size[1],
        duration_seconds=log.last_seconds,
        start_frame=source.span.start,
        start_seconds=log.first_seconds,
        facts=log.read.facts,
        notes=log.notes + [note for report in reports.values() for note in report.notes],
        findings=[finding for report in reports.values() for finding in report.findings],
        masks={name: report.masks for name, report in reports.items()},
        scores={name: report.scores for name, report in reports.items()},
    )
    why_not = _WRONG_MEDIA[source.media]
    if is_too_short(source, log):
        whole = source.span.start == 0 and source.span.stop is None
        where = "" if whole else " in the time asked for"
        why_not = f"The video has {log.frames} frame(s){where}; {MIN_VIDEO_FRAMES} are needed."
        result.status = Status.PARTIAL if log.problems else Status.TOO_SHORT
    absent = DetectorResult(verdict=Verdict.NOT_APPLICABLE, reason=why_not)
    result.detectors = {
        s.name: reports[s.name].outcome if s.name in reports else absent for s in specs
    }
    result.score = max(outcome.score for outcome in result.detectors.values())
    result.verdict = file_verdict(outcome.verdict for outcome in result.detectors.values())
    if result.verdict == Verdict.INCONCLUSIVE:
        applied = [report.outcome for report in reports.values()]
        undecided = [outcome for outcome in applied if outcome.verdict == Verdict.INCONCLUSIVE]
        result.reasons += dict.fromkeys(
            o.reason for o in undecided or applied or [absent] if o.reason
        )
    return result


def combine_streams(material: Material, parts: Sequence[Result]) -> Result:
    """Make the file's record, in which sizes and facts are the main stream's."""
    indices = [source.stream.index if source.stream else None for source in material.sources]
    by_index, main = dict(zip(indices, parts, strict=True)), parts[0]
    result = replace(
        main,
        streams=[_stream(s, by_index.get(s.index), material.sources[0]) for s in material.streams],
        packets=save_tables({stream.index: stream.packets for stream in material.streams}),
        findings=[replace(f, stream=i) for i, part in by_index.items() for f in part.findings],
        notes=[replace(n, stream=i) for i, part in by_index.items() for n in part.notes],
    )
    result.findings.sort(key=lambda finding: (-finding.score, finding.start_frame))
    result.notes.sort(key=lambda note: note.start_frame)
    if len(parts) > 1:
        _weigh_together(result, by_index)
    if material.problems and result.status != Status.UNREADABLE:
        result.status = Status.PARTIAL
        result.reasons = list(dict.fromkeys(material.problems + result.reasons))
        result.verdict = file_verdict([result.verdict, Verdict.INCONCLUSIVE])
    return result


def with_export_advice(result: Result, path: Path) -> Result:
    """FFmpeg now and then opens a recorder's own format as something else, and finds no frames."""
    gave_nothing = result.status in (Status.UNREADABLE, Status.NO_VIDEO)
    if gave_nothing and (advice := export_advice(path)) and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            if (head := file.read(HEAD_BYTES)) and export_advice(path, head) not in result.reasons:
                return replace(result, status=Status.UNREADABLE, reasons=[*result.reasons, advice])
    return result


def _weigh_together(result: Result, parts: Mapping[int | None, Result]) -> None:
    """The verdict covers every stream, but for one that has no frames in the time asked for."""
    counted = {i: part for i, part in parts.items() if part.frames or part.status.is_fault}
    judged = {i: part for i, part in counted.items() if part.frames >= MIN_VIDEO_FRAMES}
    if not judged:
        return
    faulty = any(part.status.is_fault for part in counted.values())
    result.status = Status.PARTIAL if faulty else Status.OK
    result.verdict = file_verdict(part.verdict for part in counted.values())
    result.score = max(part.score for part in judged.values())
    result.reasons = [f"Video stream {i}: {why}" for i, p in counted.items() for why in p.reasons]
    names = next(iter(judged.values())).detectors
    result.detectors = {name: _together(name, judged) for name in names}
    for index, part in list(parts.items())[1:]:
        result.masks |= {f"{index}/{name}": masks for name, masks in part.masks.items()}
        result.scores |= {f"{index}/{name}": track for name, track in part.scores.items()}


def _together(name: str, parts: Mapping[int | None, Result]) -> DetectorResult:
    outcomes = {index: part.detectors[name] for index, part in parts.items()}
    index = max(outcomes, key=lambda index: _GRAVITY.index(outcomes[index].verdict))
    covered = sum(outcomes[i].coverage * part.frames for i, part in parts.items())
    return DetectorResult(
        verdict=outcomes[index].verdict,
        score=max(outcome.score for outcome in outcomes.values()),
        coverage=round(covered / sum(part.frames for part in parts.values()), 4),
        reason=outcomes[index].reason and f"Video stream {index}: {outcomes[index].reason}",
    )


def _stream(index: StreamIndex, part: Result | None, main: Source) -> Stream:
    is_main, offset = index is main.stream, 0.0
    if part and part.frames and main.stream and not is_main:
        with suppress(MediaError):
            offset = index.opening().origin_seconds - main.stream.opening().origin_seconds
    if part is None or not part.frames:
        return Stream(
            index=index.index,
            main=is_main,
            examined=False,
            reason=" ".join(part.reasons) if part else index.not_examined,
            codec=index.codec,
            width=index.width,
            height=index.height,
        )
    return Stream(
        index=index.index,
        main=is_main,
        examined=True,
        codec=index.codec,
        width=part.width,
        height=part.height,
        frames=part.frames,
        start_frame=part.start_frame,
        start_seconds=part.start_seconds,
        duration_seconds=part.duration_seconds,
        offset_seconds=round(offset, 6),
    )
