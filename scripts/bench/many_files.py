"""Frames a second over many files, with the workers of a real scan, against decoding alone."""

import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import torch

from bench.clips import decode_only
from lbp_torch.archive.locations import Stamp
from lbp_torch.archive.pool import Pool
from lbp_torch.archive.resources import default_workers
from lbp_torch.archive.tasks import Analyse, Identity, Setup
from lbp_torch.archive.worker import Failure, Progress, Task, local_workers
from lbp_torch.core.results import Provenance
from lbp_torch.media.nvdec_reader import accelerator_for
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.provenance import provenance_of, settings_hash_of
from lbp_torch.runtime.limits import NVDEC_STREAMS, WORKERS_PER_GPU

FILES_PER_WORKER = 3


@dataclass(frozen=True)
class Decode:
    path: Path
    nvdec_streams: int

    def __call__(self, slot: int, progress: Progress) -> int:
        if slot >= self.nvdec_streams:
            return decode_only(self.path)
        gpu = torch.zeros(1, device="cuda:0").device  # this starts the context that FFmpeg joins
        return decode_only(self.path, accelerator_for(gpu))


def report_many_files(path: Path, device: str) -> None:
    on_gpu, frames = device != "cpu", decode_only(path)
    workers = min(default_workers(), WORKERS_PER_GPU) if on_gpu else default_workers()
    files = workers * FILES_PER_WORKER
    print(f"\n{path.stem}, {files} files, {workers} workers on {device}")
    print(f"{'':34}{'frames/s':>10}{'of decoding':>13}{'start-up, s':>13}  How")
    streams = sorted({0, min(NVDEC_STREAMS, workers), workers} if on_gpu else {0})
    rates = []
    with Pool(partial(local_workers, workers)) as pool:
        for count in streams:
            seconds, _, outcomes = _timed(pool, Decode(path, count), files)
            name = f"Decoding, {count} NVDEC streams" if count else "Decoding, CPU"
            if failed := [o.reason for o in outcomes if isinstance(o, Failure)]:
                print(f"{name:34}{failed[0]}")
            else:
                rates.append(sum(outcomes) / seconds)
                print(f"{name:34}{rates[-1]:10.0f}")

    identity = Identity(Stamp.of(path.stat()), None)
    ways = {"Default scan": ("pyav", device, token_hex())}
    if on_gpu:
        ways |= {
            "The same on the CPU alone": ("pyav", "cpu", None),
            "With a context for each worker": ("pyav", device, None),
            "With --decoder nvdec": ("nvdec", device, None),
        }
    for name, (decoder, where, scan) in ways.items():
        settings = make_settings(decoder=decoder)
        settings_hash = settings_hash_of(provenance_of(settings))
        setup = Setup(
            settings=settings,
            device=where,
            settings_hash=settings_hash,
            may_decline=False,
            scan=scan,
        )
        with Pool(partial(local_workers, workers)) as pool:
            task = Analyse(location=path, identity=identity, setup=setup, faces=None)
            seconds, start_up, outcomes = _timed(pool, task, files)
        if failed := [o.reason for o in outcomes if isinstance(o, Failure)]:
            raise SystemExit(failed[0])
        rate = files * frames / seconds
        how = dict(Counter(_how(outcome.result.provenance) for outcome in outcomes))
        print(f"{name:34}{rate:10.0f}{rate / max(rates):13.0%}{start_up:13.1f}  {how}")


def _timed(pool: Pool, task: Task, files: int) -> tuple[float, float, list[Any]]:
    """Return the seconds for the files, what a worker's first file took extra, and the results."""
    start = time.monotonic()
    list(pool.each([task] * pool.size))
    warm = time.monotonic()
    outcomes = [done.outcome for done in pool.each([task] * files)]
    seconds = time.monotonic() - warm
    return seconds, warm - start - seconds / FILES_PER_WORKER, outcomes


def _how(provenance: Provenance) -> str:
    return ", ".join(
        provenance[key] for key in ("device", "decoder", "fallback") if key in provenance
    )
