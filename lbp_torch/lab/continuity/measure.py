"""Measure `continuity`."""

from functools import partial
from typing import Any

from lbp_torch.core.codec import from_json
from lbp_torch.core.errors import MediaError
from lbp_torch.core.settings import Settings
from lbp_torch.lab.blind import scan_blind
from lbp_torch.lab.continuity.edits import Truth
from lbp_torch.lab.continuity.trials import Trial, outcome_of, summarise
from lbp_torch.lab.dataset import DETAILS_NAME, Clip, read_dataset, untouched_in
from lbp_torch.lab.evaluation import Evaluation


def measure(run: Evaluation) -> dict[str, Any]:
    clips = untouched_in(run.folder / "authentic")
    if not clips or any((run.folder / name).is_dir() for name in ("recordings", "broken")):
        clips += read_dataset(run.folder, forged=("broken",), untouched="recordings")
    trials = list(run.each(partial(run_trial, run.settings, run.device), clips))
    run.write("continuity.jsonl", trials)
    return summarise(trials)


def run_trial(settings: Settings, device: str, clip: Clip) -> Trial | str:
    """Return the trial, or the reason why the clip cannot be used."""
    try:
        truths = [] if clip.tool is None else [from_json(Truth, clip.details)]
    except TypeError:
        return f"Its {DETAILS_NAME} does not describe a break."
    try:
        result = scan_blind(settings, device, clip)
    except MediaError as error:
        return str(error)
    if not result.frames:
        return " ".join(result.reasons)
    return Trial(
        clip=clip.name,
        scene=clip.scene,
        condition=clip.details.get("lookalike", "plain"),
        verdict=result.verdict,
        findings=len(result.findings),
        seconds=result.duration_seconds,
        key_frame_interval=next(filter(None, (n.key_frame_interval for n in result.notes)), None),
        outcomes=[outcome_of(truth, result.findings) for truth in truths],
    )
