"""What users call, by the clock and with its start-up: the commands, on small and large inputs."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
from PIL import Image
from skimage import data

import lbp_torch
from bench.clips import SIZES, decode_only, make_clip

TINY_CLIPS = 40


def report_interfaces(folder: Path, minutes: int) -> None:
    size = SIZES["480p"]
    second = make_clip(folder / "second.mp4", size._replace(frames=30))
    long = size._replace(frames=1800 * minutes, is_fixed=True)
    recording = make_clip(folder / "recording.mp4", long)
    suspect = make_clip(folder / "suspect.mp4", long, covered=range(900, 1000))
    (tiny := folder / "tiny").mkdir()
    for number in range(TINY_CLIPS):
        make_clip(tiny / f"{number}.mp4", size._replace(width=320, height=240, frames=30 + number))
    portraits = cv2.hconcat([data.astronaut(), data.astronaut()[:, ::-1]])
    photo = Image.fromarray(portraits).resize((4800, 2400), Image.Resampling.BICUBIC)
    photo.save(folder / "photo.jpg", quality=92)

    def row(name: str, seconds: float, remark: str = "") -> float:
        print(f"{name:52}{seconds:8.1f}  {remark}", flush=True)
        return seconds

    def scan(path: Path, workers: int) -> float:
        shutil.rmtree(out, ignore_errors=True)
        return _command("scan", path, "--out", out, "--workers", workers, "--device", "cpu")

    out = folder / "scan"
    scan(second, 1)  # Numba compiles
    print(f"\n{'By the clock, with start-up':52}{'seconds':>8}")
    row("Importing torch", _python("-c", "import torch"))
    row("scan, one second of 480p", scan(second, 1))
    row(
        "analyze, the same",
        _python(
            "-c", "import lbp_torch, sys; lbp_torch.analyze(sys.argv[1], device='cpu')", second
        ),
    )
    row("scan, a photo of 12 megapixels", scan(folder / "photo.jpg", 1))
    row(f"scan, {TINY_CLIPS} clips of 320x240 on two workers", scan(tiny, 2))
    row("scan, the same again", _command("scan", tiny, "--out", out, "--device", "cpu"))
    call = (
        "import lbp_torch, sys; lbp_torch.scan_archive(sys.argv[1], out=sys.argv[2], device='cpu')"
    )
    row("scan_archive, the same clips", _python("-c", call, tiny, folder / "called"))
    lab = folder / "forged"
    row(
        "forge, a copy in the two longest of them",
        _command("forge", *sorted(tiny.glob("3[89].mp4")), "--edit", "repeat", "--out", lab),
    )
    row(
        "evaluate, those", _command("evaluate", lab, "--out", folder / "figures", "--device", "cpu")
    )
    started = time.monotonic()
    decode_only(recording)
    decoding = row(
        f"Decoding {minutes} minutes of 480p from a fixed camera", time.monotonic() - started
    )
    one = scan(recording, 1)
    row("scan, the same on one worker", one, f"{one / decoding:.1f} times decoding")
    record = next(iter(lbp_torch.open_scan(out))).to_dict()
    two = scan(recording, 2)
    same = "the same" if next(iter(lbp_torch.open_scan(out))).to_dict() == record else "ANOTHER"
    row("scan, the same on two", two, f"{one / two:.2f} times as fast, {same} record")
    edited = scan(suspect, 1)
    verdicts = f"{next(iter(lbp_torch.open_scan(out))).verdict} over {record['verdict']}"
    row("scan, the same with a cover-up, on one", edited, f"{edited / one:.2f} times: {verdicts}")
    shutil.rmtree(out / "report")
    row("report, of that", _command("report", out))
    row("export, of that", _command("export", out, suspect))
    row(
        "compare, that with the untouched one",
        _command("compare", suspect, recording, "--out", folder / "compared"),
    )


def _command(*arguments: object) -> float:
    return _python("-m", "lbp_torch", *arguments)


def _python(*arguments: object) -> float:
    started = time.monotonic()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode > 1 or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return time.monotonic() - started
