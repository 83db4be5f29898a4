"""Each stage and each scan on one core, against decoding alone and against the peers."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import fmean, median, median_low
from typing import Any, NamedTuple

import cv2
import torch

from bench import peers
from bench.clips import decode_only, read_luma
from lbp_torch import ops
from lbp_torch.archive.resources import keep_freed_memory
from lbp_torch.detectors.examined import reduction_for
from lbp_torch.detectors.removal.model import load_model
from lbp_torch.detectors.removal.statistics import measure
from lbp_torch.detectors.removal.windows import WINDOW_FRAMES
from lbp_torch.ops.kernels import tensor_code_only
from lbp_torch.pipeline.options import make_settings
from lbp_torch.runtime.analyzer import Analyzer
from lbp_torch.runtime.devices import CPU

BATCH, ROUNDS = 8, 3
SCANS = {
    "removal, paper": make_settings(method="paper", detectors=("removal",)),
    "removal, calibrated": make_settings(detectors=("removal",)),
    "clone and timeline": make_settings(detectors=("clone", "timeline")),
    "continuity": make_settings(detectors=("continuity",)),
    "splice": make_settings(detectors=("splice",)),
    "default": make_settings(),
}
Work = Callable[[], object]


class Stage(NamedTuple):
    name: str
    work: Work
    frames: int
    peers: dict[str, tuple[Work, int]]


def report_recording(path: Path) -> None:
    print(f"\n{path.stem}, one core: CPU ms per frame")
    _report_scans(path, decode_only(path), [(name, "", nullcontext) for name in SCANS])


def report_one_core(path: Path) -> None:
    frames, luma = decode_only(path), read_luma(path, WINDOW_FRAMES)
    print(f"\n{luma.shape[2]}x{luma.shape[1]}, {frames} frames, one core: CPU ms per frame")
    turns = [(name, "", nullcontext) for name in SCANS] * ROUNDS
    turns += [(name, ", unfused", tensor_code_only) for name in ("removal, paper", "default")]
    decoding = _report_scans(path, frames, turns)
    print(f"\n{'Stage':26}{'ms':>8}{'x decode':>10}{'unfused':>9}{'x best peer':>13}  Peers")
    for stage in _stages(luma):
        own = _least_ms(stage.work) / stage.frames
        with tensor_code_only():
            unfused = _least_ms(stage.work) / stage.frames
        rivals = {name: _least_ms(work) / count for name, (work, count) in stage.peers.items()}
        ratio = f"{own / min(rivals.values()):.2f}" if rivals else ""
        listed = ", ".join(f"{name} {ms:.3g}" for name, ms in rivals.items())
        print(f"{stage.name:26}{own:8.3f}{own / decoding:10.3f}{unfused:9.3f}{ratio:>13}  {listed}")


def _report_scans(path: Path, frames: int, turns: list[tuple[str, str, Any]]) -> float:
    """Return the time of decoding. A ratio is to the decodings just before and after its scan."""
    keep_freed_memory()  # as a worker does
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    analyzers = {name: Analyzer(settings, device="cpu") for name, settings in SCANS.items()}
    Analyzer(make_settings(end_seconds=4), device="cpu").file(path)  # start-up
    decodings, runs = [_timed(partial(decode_only, path))[0]], defaultdict(list)
    for name, suffix, context in turns:
        with context():
            ms, result = _timed(partial(analyzers[name].file, path))
        decodings.append(_timed(partial(decode_only, path))[0])
        runs[name + suffix].append((ms / fmean(decodings[-2:]), ms / frames, result.verdict))
    decoding = median(decodings) / frames
    print(f"{'Scan':26}{'ms':>8}{'x decode':>10}{'range':>13}  Verdict")
    print(f"{'Decoding alone':26}{decoding:8.2f}")
    for name, own in runs.items():
        ratio, ms, verdict = median_low(own)
        spread = f"{min(own)[0]:.2f}-{max(own)[0]:.2f}"
        print(f"{name:26}{ms:8.2f}{ratio:10.2f}{spread:>13}  {verdict}")
    return decoding


def _stages(luma: torch.Tensor) -> list[Stage]:
    batch, pairs, span = luma[:BATCH], luma[: BATCH + 1], luma[: BATCH + 16]
    shifts, factor = ops.camera_motion(pairs), reduction_for(luma.shape[2], luma.shape[1])
    window = ops.cell_means(luma, cell_size=factor)
    statistics, model = measure(window), load_model(None, CPU)
    masks, faces = (
        ops.count_unchanged(ops.spatial_lbp(luma)) > 20,
        luma[:BATCH, 200:260, 200:260].clone(),
    )

    def on(
        frames: torch.Tensor, job: Callable[..., object], count: int | None = None
    ) -> tuple[Work, int]:
        return partial(job, frames.numpy()), count or len(frames)

    return [
        Stage(
            "S-LBP and counts",
            lambda: ops.count_unchanged(ops.spatial_lbp(batch)),
            BATCH,
            {
                "Numba loop": on(batch, peers.numba_lbp),
                "OpenCV": on(batch, peers.opencv_lbp),
                "scikit-image": on(batch[:1], peers.skimage_lbp),
            },
        ),
        Stage(
            "T-LBP and counts",
            lambda: ops.count_equal(ops.temporal_lbp(span), span[:1]),
            BATCH,
            {"OpenCV": on(span, peers.opencv_temporal_lbp, BATCH)},
        ),
        Stage(
            "Block matching, sampled",
            partial(ops.camera_motion, pairs),
            BATCH,
            {
                "OpenCV": on(pairs, peers.opencv_sampled_search, BATCH),
                "scikit-image": on(luma[:2], peers.skimage_sampled_search, 1),
            },
        ),
        Stage(
            "Block matching, full",
            partial(ops.block_motion, luma[:2]),
            1,
            {"OpenCV": on(luma[:2], peers.opencv_full_search, 1)},
        ),
        Stage("Alignment", partial(ops.align, batch, shifts), BATCH, {}),
        Stage(
            "Closing and opening",
            lambda: ops.opening(ops.closing(masks)),
            len(masks),
            {
                "OpenCV": on(masks, peers.opencv_morphology),
                "scikit-image": on(masks, peers.skimage_morphology),
            },
        ),
        Stage(
            "HOG, per face",
            partial(ops.hog, faces),
            len(faces),
            {"OpenCV": on(faces, peers.opencv_hog), "scikit-image": on(faces, peers.skimage_hog)},
        ),
        Stage("Reducing the picture", partial(ops.cell_means, batch, cell_size=factor), BATCH, {}),
        Stage("Removal statistics", partial(measure, window), len(window), {}),
        Stage("Removal networks", partial(model.logits, statistics), len(window), {}),
    ]


def _least_ms(work: Work, budget_ms: float = 700) -> float:
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < budget_ms and len(times) < 50):
        times.append(_timed(work)[0])
    return min(times)


def _timed(work: Work) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return 1000 * (time.process_time() - start), result
