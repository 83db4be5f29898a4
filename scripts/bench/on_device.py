"""The paper's operators on frames that are already on a GPU."""

import time
from contextlib import nullcontext
from pathlib import Path

import torch

from bench.clips import read_luma
from lbp_torch.detectors.removal.paper import CLIP_FRAMES
from lbp_torch.detectors.removal.paper_maps import ClipMaps
from lbp_torch.detectors.removal.spec import PaperSettings
from lbp_torch.ops import kernels
from lbp_torch.runtime.devices import working_on
from lbp_torch.runtime.gpu_check import fault_of

BATCHES = (32, CLIP_FRAMES)


def report_on_device(path: Path, gpu: torch.device) -> None:
    if fault := fault_of(gpu):
        raise SystemExit(f"cannot use {gpu}: {fault}")
    luma = read_luma(path, CLIP_FRAMES).to(gpu)
    print(f"\n{path.stem}, the paper's operators on {gpu}, from alignment to morphology")
    print("Kernels adopted:", ", ".join(kernels.adopted[gpu]) or "none")
    for name, context in (
        ("as a scan runs them", nullcontext),
        ("unfused", kernels.tensor_code_only),
    ):
        for batch in BATCHES:
            with working_on(gpu), context():
                seconds = min(_seconds(luma, batch) for _ in range(5))
            print(f"{f'Batches of {batch}, {name}':40}{len(luma) / seconds:10.0f} frames/s")


def _seconds(luma: torch.Tensor, batch: int) -> float:
    torch.cuda.synchronize(luma.device)
    start, maps = time.perf_counter(), ClipMaps(PaperSettings())
    for part in luma.split(batch):
        maps.update(part)
    maps.finish()
    torch.cuda.synchronize(luma.device)
    return time.perf_counter() - start
