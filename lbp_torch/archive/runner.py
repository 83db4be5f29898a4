"""Analyse many files, in this process or in several, so that one bad file stops nothing."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch

from lbp_torch.analysis import Analyzer, Progress, shared_analyzer
from lbp_torch.results import Result, Status
from lbp_torch.settings import Settings

_QUEUED_PER_WORKER = 8


def analyze_files(
    paths: Sequence[Path], analyzer: Analyzer, *, workers: int = 1, progress: Progress | None = None
) -> Iterator[Result]:
    """Yield a result for each path, in order. ``progress`` is called only with one worker."""
    workers = min(workers, len(paths))
    if workers <= 1:
        for path in paths:
            yield _analyze_or_fail(analyzer, path, progress)
        return
    # CUDA does not survive a fork.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, mp_context=context, initializer=_start_worker)
    queued: deque[Future[Result]] = deque()
    try:
        for path in paths:
            queued.append(pool.submit(_job, analyzer.settings, str(analyzer.device), path))
            if len(queued) >= workers * _QUEUED_PER_WORKER:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _analyze_or_fail(analyzer: Analyzer, path: Path, progress: Progress | None) -> Result:
    try:
        # The output files hold no masks, so they need not be kept or sent between processes.
        return replace(analyzer.file(path, progress), masks=[])
    except Exception as error:
        return Result(
            path=str(path),
            status=Status.FAILED,
            reasons=[f"The analysis stopped with {type(error).__name__}: {error}"],
            provenance=analyzer.provenance,
        )


def _start_worker() -> None:
    torch.set_num_threads(1)
    # Ctrl-C ends a worker at once and quietly; the main process does the talking.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _job(settings: Settings, device: str, path: Path) -> Result:
    return _analyze_or_fail(shared_analyzer(settings, device), path, None)
