"""Decode and upload the next batch while the last one is examined."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import torch

from lbp_torch.media.frames import Frame, FrameBatch, batches


def feed(
    frames: Iterable[Frame],
    *,
    device: torch.device,
    batch_size: int | None = None,
    start: int = 0,
    ahead: bool = False,
) -> Generator[FrameBatch, None, None]:
    """Like ``batches``. For a GPU, or if asked, a thread reads one batch ahead until closed."""
    source = batches(frames, device=device, batch_size=batch_size, start=start)
    if device.type == "cpu" and not ahead:
        yield from source
        return
    with closing(source), ThreadPoolExecutor(1, "reader") as thread:
        if device.type == "cuda":
            thread.submit(_bind, device).result()
        coming = thread.submit(next, source, None)
        try:
            while (batch := coming.result()) is not None:
                coming = thread.submit(next, source, None)
                yield batch
        finally:
            del coming  # or it and its exception would hold each other, and the GPU's memory


def _bind(device: torch.device) -> None:
    """Make the GPU's context current in this thread, where FFmpeg will look for it."""
    torch.cuda.set_device(device)
    torch.zeros(1, device=device)
