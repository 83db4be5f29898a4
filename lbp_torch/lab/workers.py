"""Spread the lab's jobs over processes."""

import multiprocessing
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import cv2
import numpy as np
import torch

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def run_jobs(
    work: Callable[[Job], Outcome], jobs: Sequence[Job], workers: int
) -> Iterator[Outcome]:
    """Yield the outcomes in order."""
    if min(workers, len(jobs)) <= 1:
        yield from map(work, jobs)
        return
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(workers, len(jobs)), context, initializer=_use_one_thread)
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def generator_for(seed: int, *names: object) -> np.random.Generator:
    """Give each job its own stream, so that neither order nor workers change what it makes."""
    return np.random.default_rng([seed, zlib.crc32(ascii(names).encode())])


def _use_one_thread() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
