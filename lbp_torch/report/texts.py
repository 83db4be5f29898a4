"""What the report says in plain words, beyond each detector's own."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from lbp_torch.core.results import Provenance, Result, Status, Verdict
from lbp_torch.core.version import __version__
from lbp_torch.detectors.registry import SPECS
from lbp_torch.detectors.spec import DetectorSpec
from lbp_torch.report.wording import clock

GROUPS = {
    "suspect": "Suspect",
    "inconclusive": "Inconclusive",
    "not_examined": "Not examined",
    "no_evidence": "No evidence",
    "not_applicable": "Does not apply",
}
MEANINGS = {
    "suspect": "Something was found that a person should examine. It is not proof of tampering.",
    "inconclusive": "Nothing was found, but the evidence could not be had in full.",
    "not_examined": "The file could not be analysed, so nothing is known about it.",
    "no_evidence": "Nothing was found. Many edits leave no trace, so this does not clear the file.",
}
REVIEWS = {
    "confirmed": "Confirmed",
    "dismissed": "Dismissed",
    "unsure": "Unsure",
    "begun": "Findings marked",
    "lapsed": "Review lapsed",
}
_ORIGINAL = "Ask for the recorder's own copy, and set the two side by side with lbp-torch compare."
_NEXT_STEPS = {
    Status.PARTIAL: (
        "Copy the file again from where it came, and compare the hashes: the damage may be the "
        "copy's. If it is the same, watch the frames on both sides of each damaged part."
    ),
    Status.TOO_SHORT: "Look at its few frames by eye, or ask for a longer export.",
    Status.NO_VIDEO: "If it should hold pictures, ask for the export again. Sound is not examined.",
    Status.UNREADABLE: (
        "Check that it was copied whole and can be read. If it plays in the recorder's own "
        "software, export it from there as MP4 or AVI without encoding it again, and scan that."
    ),
    Status.REFUSED: "Mend what the reason names, and scan it again.",
    Status.FAILED: "Scan again, which retries it. If it still fails, --log FILE shows why.",
}


def next_steps(result: Result) -> list[str]:
    steps = [_NEXT_STEPS[result.status]] if result.status in _NEXT_STEPS else []
    if result.frames and result.verdict == Verdict.INCONCLUSIVE:
        if any(note.kind == "gap" for note in result.notes):
            steps.append("Ask why the recorder stopped where the timestamps skip; see the notes.")
        if result.media == "image":
            steps.append("Look for a larger copy. If a face was missed, give its box with --face.")
        elif result.status != Status.TOO_SHORT:
            steps.append(
                "Watch the moments that matter in lbp-torch review, and have that part examined "
                "again: a short stretch or a small region can often be judged where all cannot."
            )
    if result.frames and result.media == "video" and result.verdict != Verdict.NO_EVIDENCE:
        steps.append(_ORIGINAL)
    return steps


def share(coverage: float) -> str:
    """Never rounded up to all."""
    return f"{min(coverage, 0.99) if coverage < 1 else 1:.0%}"


def extent_of(result: Result) -> str:
    if not result.frames:
        return "Nothing"
    if result.media == "image":
        return f"A photo of {result.width}x{result.height}"
    return (
        f"Frames {result.start_frame} to {result.frame_numbers[-1]} ({clock(result.start_seconds)} "
        f"to {clock(result.duration_seconds)}), {result.width}x{result.height}"
    )


def tested(result: Result) -> tuple[list[str], list[str]]:
    """Return sentences on what was tested, and on what was not and why."""
    done, left = [], defaultdict[str, list[str]](list)
    for name in SPECS if result.detectors else ():
        own = result.detectors.get(name)
        if own is None or own.verdict == Verdict.NOT_APPLICABLE:
            left[own.reason or "" if own else "It was not asked for."].append(name)
            continue
        done.append(f"{name.capitalize()}, {share(own.coverage)}: {GROUPS[own.verdict].lower()}.")
        if own.reason:
            left[own.reason].append(f"{name}, in part")
    undone = [f"{', '.join(names).capitalize()}: {why}" for why, names in left.items()]
    undone += [why for why in result.reasons if not any(own in why for own in left)]
    undone += [f"Video stream {s.index}: {s.reason}" for s in result.streams if not s.examined]
    settings = result.provenance["settings"]
    if result.frames and settings.keys() & {"start_seconds", "end_seconds", "region"}:
        undone.append("As asked, only a part of the file was examined; see its setup.")
    if result.frames and settings.get("ignore_mask"):
        undone.append("What the ignore mask covers.")
    return done, undone


def noted(result: Result) -> str:
    counts = Counter(note.kind.replace("_", " ") for note in result.notes)
    return ", ".join(kind if count == 1 else f"{kind} ({count})" for kind, count in counts.items())


def each_error_rate(spec: DetectorSpec, setups: Iterable[Provenance]) -> list[str]:
    used = (own for own in setups if spec.name in own["settings"]["detectors"])
    return list(dict.fromkeys(error_rates(spec, provenance) for provenance in used))


def error_rates(spec: DetectorSpec, provenance: Provenance) -> str:
    settings = provenance["settings"]
    if settings["model"] is not None and spec.name in provenance["models"]:
        return (
            "The scan was given its own model, to which the published error rates do not apply. "
            "They must be measured with lbp-torch evaluate."
        )
    rates = spec.error_rates.get(spec.method_in(settings)) or next(iter(spec.error_rates.values()))
    text = f"Of untouched files, it called suspect {rates.false_alarms}. It found {rates.found}."
    sentences = [text, rates.caveat]
    if (sensitivity := settings["sensitivity"]) != "normal":
        sentences.append(f"These figures are for normal sensitivity; this scan used {sensitivity}.")
    if provenance["version"] != __version__:
        sentences.append(
            f"They are for version {__version__}; this scan used {provenance['version']}."
        )
    return " ".join(filter(None, sentences))
