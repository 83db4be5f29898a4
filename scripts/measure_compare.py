"""Make the figures in docs/compare.md, with Debian's ffmpeg.

python scripts/measure_compare.py RECORDING EDITS

EDITS holds edited copies of the recording, and expected.csv: each one's file, start_frame and
end_frame. Those named cut and short_cut lack 100 and 10 frames, and double_speed 50 of 100.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import lbp_torch

CONVERSIONS = {
    "CRF 30": ["-crf", "30"],
    "half size": ["-vf", "scale=trunc(iw/4)*2:trunc(ih/4)*2", "-crf", "23"],
    "MPEG-4": ["-c:v", "mpeg4", "-q:v", "6"],
    "12 a second": ["-vf", "fps=12", "-vsync", "cfr", "-crf", "23"],
    "short GOP": ["-crf", "30", "-g", "40"],
    "half size, CRF 30": ["-vf", "scale=trunc(iw/4)*2:trunc(ih/4)*2", "-crf", "30"],
    "150 kbit/s": ["-b:v", "150k", "-maxrate", "150k", "-bufsize", "100k", "-g", "100"],
}
MISSING = {"cut": range(100), "short_cut": range(10), "double_speed": range(1, 100, 2)}


def frames_of(runs) -> list[int]:
    return [frame for run in runs for frame in range(run.start_frame, run.end_frame + 1)]


def outcome(row: dict[str, str], found: lbp_torch.Comparison) -> str:
    name, lists = Path(row["file"]).stem, (found.missing, found.added, found.altered)
    if found.same:
        return "the same"
    start, end = int(row["start_frame"] or 0), int(row["end_frame"] or -1)
    if name in MISSING:
        expected = [[start + step for step in MISSING[name]], [], []]
    else:
        expected = [[], [], list(range(start, end + 1))]
    if list(map(frames_of, lists)) == expected:
        return "to the frame"
    spans = [(own[0], own[-1], len(own)) if own else () for own in map(frames_of, lists)]
    return "missing {}, added {}, altered {}".format(*spans)


def main(recording: Path, edits: Path) -> None:
    with (edits / "expected.csv").open() as table:
        for row in csv.DictReader(table):
            print(
                f"{row['file']:20}{outcome(row, lbp_torch.compare(edits / row['file'], recording))}"
            )
    with tempfile.TemporaryDirectory() as folder:
        for name, options in CONVERSIONS.items():
            copy = Path(folder, f"{name}.mp4")
            command = ["ffmpeg", "-v", "error", "-i", recording, "-an", "-vsync", "passthrough"]
            subprocess.run([*command, "-preset", "veryfast", *options, copy], check=True)
            row = {"file": name, "start_frame": "", "end_frame": ""}
            print(f"{name:20}{outcome(row, lbp_torch.compare(copy, recording))}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
