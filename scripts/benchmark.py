"""Measure speed on one core at 1080p, and how well the sampled alignment matches the full search.

python scripts/benchmark.py [--video 1080P_FILE] [--footage FOLDER]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image
from skimage import data
from skimage.feature import local_binary_pattern

from lbp_torch import analyze, ops
from lbp_torch.archive.discovery import media_in
from lbp_torch.media.pyav_reader import PyAVReader

CLIP_FRAMES = 144
BATCH = 8
SCANS = {
    "Scan: removal, paper": {"method": "paper", "detectors": ["removal"]},
    "Scan: removal, calibrated": {"detectors": ["removal"]},
    "Scan: clone and timeline": {"detectors": ["clone", "timeline"]},
    "Scan: splice": {"detectors": ["splice"]},
    "Scan: default": {},
}
# A mode is clear when, on both axes, it has this many times the runner-up's votes.
CLEAR_LEADS = (1.25, 1.5, 2.0)


def make_clip(path: Path) -> None:
    """Write 1080p H.264 at 8 Mbit/s: a photograph, a wandering camera and sensor noise."""
    rng = np.random.default_rng(0)
    scene = np.asarray(
        Image.fromarray(data.coffee()).resize((2100, 1260), Image.Resampling.BICUBIC)
    )
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, width=1920, height=1080, bit_rate=8_000_000)
        for index in range(CLIP_FRAMES):
            x, y = (90 + 60 * np.sin(index / np.array([23, 31]))).astype(int)
            grain = (2 * rng.standard_normal((1080, 1920, 1), np.float32)).round()
            picture = (scene[y : y + 1080, x : x + 1920] + grain).clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())


def milliseconds(work: Callable[[], object], frames: int, repeats: int = 5) -> float:
    """Return the least CPU time per frame over several runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times) / frames


def decode_only(path: Path) -> int:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def read_luma(path: Path, limit: int) -> torch.Tensor:
    return torch.stack([frame.luma for frame in islice(PyAVReader(path).frames(), limit)])


def report_speed(path: Path) -> None:
    count, luma = decode_only(path), read_luma(path, 16 + BATCH)
    batch, pairs = luma[:BATCH], luma[: BATCH + 1]
    rows = {
        "Decoding alone": milliseconds(lambda: decode_only(path), count),
        "scikit-image LBP": milliseconds(lambda: local_binary_pattern(luma[0].numpy(), 8, 1), 1),
        "S-LBP and block counts": milliseconds(
            lambda: ops.count_unchanged(ops.spatial_lbp(pairs)), BATCH + 1, 20
        ),
        "T-LBP and block counts": milliseconds(
            lambda: ops.count_equal(ops.temporal_lbp(luma), luma[:1]), BATCH, 20
        ),
        "Alignment, sampled": milliseconds(
            lambda: ops.align(batch, ops.camera_motion(pairs)), BATCH, 10
        ),
        "Alignment, full search": milliseconds(
            lambda: ops.align(batch, ops.camera_motion(pairs, sample=None)), BATCH, 2
        ),
    }
    for name, options in SCANS.items():
        rows[name] = milliseconds(
            lambda options=options: analyze(path, device="cpu", **options), count, 2
        )
    print(f"{luma.shape[2]}x{luma.shape[1]}, {count} frames, one core, torch {torch.__version__}")
    print(f"{'':34}{'ms/frame':>10}{'x decoding':>12}")
    for name, value in rows.items():
        print(f"{name:34}{value:10.2f}{value / rows['Decoding alone']:12.2f}")
    ratio = rows["scikit-image LBP"] / rows["S-LBP and block counts"]
    print(f"S-LBP with block counts is {ratio:.0f} times as fast as scikit-image's LBP")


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=Path, help="time this file instead of a generated one")
    parser.add_argument("--footage", type=Path, help="real videos for the alignment check")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        video = options.video or Path(scratch, "clip.mp4")
        if options.video is None:
            make_clip(video)
        report_speed(video)
        if options.footage:
            report_agreement(options.footage)


if __name__ == "__main__":
    main()
