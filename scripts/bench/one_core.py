"""Each scan on one core, against decoding alone."""

from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import fmean, median, median_low
from typing import Any

import cv2
import torch

from bench.clips import decode_only, read_luma
from bench.operators import report_ops, timed
from lbp_torch.archive.resources import keep_freed_memory
from lbp_torch.ops.kernels import tensor_code_only
from lbp_torch.pipeline.options import make_settings
from lbp_torch.runtime.analyzer import Analyzer

ROUNDS = 3
SCANS = {
    "removal, paper": make_settings(method="paper", detectors=("removal",)),
    "removal, calibrated": make_settings(detectors=("removal",)),
    "clone and timeline": make_settings(detectors=("clone", "timeline")),
    "continuity": make_settings(detectors=("continuity",)),
    "splice": make_settings(detectors=("splice",)),
    "default": make_settings(),
}


def report_recording(path: Path) -> None:
    print(f"\n{path.stem}, one core: CPU ms per frame")
    _report_scans(path, decode_only(path), [(name, "", nullcontext) for name in SCANS])


def report_one_core(path: Path) -> None:
    frames, luma = decode_only(path), read_luma(path, 1)
    print(f"\n{luma.shape[2]}x{luma.shape[1]}, {frames} frames, one core: CPU ms per frame")
    turns = [(name, "", nullcontext) for name in SCANS] * ROUNDS
    turns += [(name, ", unfused", tensor_code_only) for name in ("removal, paper", "default")]
    report_ops(path, _report_scans(path, frames, turns))


def _report_scans(path: Path, frames: int, turns: list[tuple[str, str, Any]]) -> float:
    """Return the time of decoding. A ratio is to the decodings just before and after its scan."""
    keep_freed_memory()  # as a worker does
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    analyzers = {name: Analyzer(settings, device="cpu") for name, settings in SCANS.items()}
    Analyzer(make_settings(end_seconds=4), device="cpu").file(path)  # start-up
    decodings, runs = [timed(partial(decode_only, path))[0]], defaultdict(list)
    for name, suffix, context in turns:
        with context():
            ms, result = timed(partial(analyzers[name].file, path))
        decodings.append(timed(partial(decode_only, path))[0])
        runs[name + suffix].append((ms / fmean(decodings[-2:]), ms / frames, result.verdict))
    decoding = median(decodings) / frames
    print(f"{'Scan':26}{'ms':>8}{'x decode':>10}{'range':>13}  Verdict")
    print(f"{'Decoding alone':26}{decoding:8.2f}")
    for name, own in runs.items():
        ratio, ms, verdict = median_low(own)
        spread = f"{min(own)[0]:.2f}-{max(own)[0]:.2f}"
        print(f"{name:26}{ms:8.2f}{ratio:10.2f}{spread:>13}  {verdict}")
    return decoding
