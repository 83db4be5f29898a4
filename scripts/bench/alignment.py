"""How often the sampled alignment gives the full search's vector."""

from pathlib import Path

import torch

from bench.clips import read_luma
from lbp_torch import ops
from lbp_torch.archive.discovery import media_in

# A mode is clear when, on both axes, it has this many times the runner-up's votes.
CLEAR_LEADS = (1.25, 1.5, 2.0)


def report_agreement(folder: Path, frames_per_file: int = 60) -> None:
    leads, agreed = [], []
    for path in media_in([folder]):
        luma = read_luma(path, frames_per_file)
        vectors = ops.block_motion(luma)
        full = ops.mode_vector(vectors)
        moving = full.any(1)
        votes = (vectors.flatten(1, 2).unsqueeze(-1) == torch.arange(-7, 8)).sum(1)
        winner, runner_up = votes.topk(2).values.unbind(-1)
        leads.append((winner / runner_up).amin(1)[moving])
        agreed.append((ops.camera_motion(luma) == full).all(1)[moving])
    lead, same = torch.cat(leads), torch.cat(agreed).float()
    print("Frames that move, on which the sample gives exactly the full search's vector:")
    for least in (*reversed(CLEAR_LEADS), 1.0):
        chosen = same[lead >= least]
        print(f"  mode at least {least} x the runner-up: {chosen.mean():.1%} of {len(chosen)}")
