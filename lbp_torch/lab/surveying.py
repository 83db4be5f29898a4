"""Run one survey over a training file's frames, as a scan would."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import torch

from lbp_torch.media.frames import Frame, FrameBatch, batches
from lbp_torch.pipeline.shots import ShotSplitter

Evidence = TypeVar("Evidence")


def evidence_of(
    frames: Iterable[Frame], update: Callable[[FrameBatch], Iterable[Evidence]]
) -> Iterator[Evidence]:
    splitter = ShotSplitter()
    for batch in batches(frames, device=torch.device("cpu")):
        for shot in splitter.split(batch):
            yield from update(shot)
