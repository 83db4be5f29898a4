"""Join untouched clips into ten minutes, copy its opening to near its end, and scan it.

python scripts/measure_reach.py FOLDER
"""

import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch

from lbp_torch import analyze
from lbp_torch.archive.discovery import media_in
from lbp_torch.lab.video import Encoding, read_clip, write_clip

FRAMES, LAG, LENGTH = 18_500, 18_000, 40
EDITS = {
    "whole frames": (np.s_[:, :], np.s_[:, :]),
    "region in place": (np.s_[70:170, 110:210], np.s_[70:170, 110:210]),
    "moved region": (np.s_[125:225, 15:115], np.s_[70:170, 110:210]),
}


def main() -> None:
    torch.set_num_threads(1)
    paths = media_in([Path(sys.argv[1])])
    clips = [read_clip(path, limit=FRAMES, size=(320, 240))[0] for path in paths]
    # If the footage runs out, it goes on upside down, which no search takes for a copy.
    frames = np.concatenate([*clips, *(clip[:, ::-1] for clip in clips)])[:FRAMES]
    lag = min(LAG, len(frames) - 500)
    for number, (name, (target, source)) in enumerate(EDITS.items()):
        start = 100 + 120 * number
        print(f"{name}: frames {start + lag}-{start + lag + LENGTH - 1}, from {start}")
        for t in range(start, start + LENGTH):
            frames[t + lag][target] = frames[t][source]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "long.mp4")
        write_clip(path, frames, Encoding(crf=18, options={"preset": "veryfast"}), Fraction(30))
        result = analyze(path, detectors=["clone", "timeline"], device="cpu")
    print(f"{result.frames} frames, {len(result.findings)} findings")
    for finding in result.findings:
        print(f"Frames {finding.start_frame}-{finding.end_frame}: {finding.explanation}")


if __name__ == "__main__":
    main()
