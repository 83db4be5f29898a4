"""Make the figures on learned inpainters in docs/accuracy.md.

Each clip is scanned with only the networks that saw neither its scene nor its tool.

python scripts/measure_inpainting.py FOOTAGE [given] [crf23] [twins] [recordings]
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from lbp_torch.archive.resources import keep_freed_memory
from lbp_torch.core.results import Result, Verdict
from lbp_torch.lab.blind import scan_blind
from lbp_torch.lab.dataset import PROPAGATION_TOOLS, Clip, read_dataset, untouched_in
from lbp_torch.lab.inpainting.autoencoders import Autoencoder, train_autoencoders
from lbp_torch.lab.inpainting.tools import inpaint
from lbp_torch.lab.regions import moving_region
from lbp_torch.lab.removal.trials import pixel_scores
from lbp_torch.lab.video import Encoding, read_clip, resize, write_clip
from lbp_torch.lab.workers import generator_for, run_jobs
from lbp_torch.pipeline.options import make_settings

WORKERS, TWIN_FRAMES, RECORDING_FRAMES, PLANTED = 2, 50, 700, range(300, 375)
REMOVAL, CRF_23 = make_settings(detectors="removal"), Encoding(crf=23)


def scanned(clip: Clip, settings=REMOVAL, frames=None, rate=None, encoding=CRF_23) -> Result:
    """Given frames stand in for the clip's own."""
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        if frames is not None:
            write_clip(path := Path(folder, "clip.mp4"), frames, encoding, rate)
            clip = replace(clip, path=path)
        return scan_blind(settings, "cpu", clip)


def has_cue(result: Result) -> bool:
    return any("inpainting" in (finding.cues or ()) for finding in result.findings)


def removal(encoded_again: bool, clip: Clip) -> tuple[bool, bool, float, float]:
    result = scanned(clip, REMOVAL, *(read_clip(clip.path, limit=600) if encoded_again else ()))
    truth = clip.each_mask(range(result.frames), (result.width, result.height))
    scores = pixel_scores([result], truth)[0]
    return result.verdict == Verdict.SUSPECT, has_cue(result), scores["f1"], scores["precision"]


def removals(encoded_again: bool, footage: Path) -> None:
    clips = [clip for clip in read_dataset(footage) if clip.tool]
    outcomes = list(run_jobs(partial(removal, encoded_again), clips, WORKERS))
    families = ["propagation" if clip.tool in PROPAGATION_TOOLS else "diffusion" for clip in clips]
    for name in ("propagation", "diffusion", *sorted({clip.tool for clip in clips})):
        own = [o for o, c, f in zip(outcomes, clips, families, strict=True) if name in (c.tool, f)]
        found, by_cue, f1, precisions = zip(*own, strict=True)
        print(
            f"{name:16} {len(own):3} clips, F1 {fmean(f1):.2f}, {sum(found)} suspect, "
            f"{sum(by_cue)} by the cue, {sum(p > 0.3 for p in precisions)} with precision over 0.3"
        )


def twin(clip: Clip) -> Result:
    frames, rate = read_clip(clip.path, limit=TWIN_FRAMES)
    size = ((432, 240), (848, 480))[generator_for(1, clip.name).integers(2)]
    size = size if frames.shape[2] >= frames.shape[1] else size[::-1]
    return scanned(clip, make_settings(), np.array([resize(own, size) for own in frames]), rate)


def twins(footage: Path) -> None:
    clips = untouched_in(footage / "authentic")
    results = zip(clips, run_jobs(twin, clips, WORKERS), strict=True)
    suspect = {c.name: [f.cues or f.kind for f in r.findings] for c, r in results if r.findings}
    print(f"{len(suspect)} of {len(clips)} twins are suspect, with every detector: {suspect}")


def planted(decoders: list[Autoencoder], clip: Clip) -> tuple[bool, bool, int]:
    frames, rate = read_clip(clip.path, limit=RECORDING_FRAMES)
    rng, part = generator_for(1, clip.name), frames[PLANTED.start : PLANTED.stop]
    masks = moving_region(part.shape, rng, area=0.04, speed=0.003)
    part[:] = inpaint(part, masks, decoders, rng, flaws=0.8)
    result = scanned(clip, REMOVAL, frames, rate, Encoding(crf=20, options={"preset": "veryfast"}))
    on_it = [
        f for f in result.findings if f.start_frame < PLANTED.stop and f.end_frame >= PLANTED.start
    ]
    others = len(result.findings) - len(on_it)
    return bool(on_it), has_cue(replace(result, findings=on_it)), others


def recordings(footage: Path) -> None:
    clips, work = untouched_in(footage / "recordings"), partial(planted, train_autoencoders(150, 1))
    found, by_cue, others = map(sum, zip(*run_jobs(work, clips, WORKERS), strict=True))
    print(f"{found} of {len(clips)} made-up removals, {by_cue} by the cue; {others} other findings")


PARTS = {
    "given": partial(removals, False),
    "crf23": partial(removals, True),
    "twins": twins,
    "recordings": recordings,
}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        print(part, flush=True)
        PARTS[part](Path(sys.argv[1]))
