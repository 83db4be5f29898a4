"""Steps that a GPU takes, if the scan has one, wherever the frames are.

A *step* is a module-level function. Its arguments are tensors, networks and plain numbers, and it
returns a tuple of tensors. It keeps no state, and reads and uploads nothing on the way. So one
process can take the steps of many files in turn, and replay each as a CUDA graph.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from torch import Tensor, nn

Step = Callable[..., tuple[Tensor, ...]]
Argument = Tensor | nn.Module | float


class Gpu(Protocol):
    def run(self, step: Step, *arguments: Argument) -> tuple[Tensor, ...]: ...


_gpu = ContextVar[Gpu | None]("gpu", default=None)


def run(step: Step, *arguments: Argument) -> tuple[Tensor, ...]:
    """The networks are the CPU's, and must never change. The outcome is on the CPU."""
    if gpu := _gpu.get():
        return gpu.run(step, *arguments)
    return step(*(own.cpu() if isinstance(own, Tensor) else own for own in arguments))


def has_gpu() -> bool:
    return _gpu.get() is not None


@contextmanager
def using(gpu: Gpu | None) -> Iterator[None]:
    """With None the CPU takes the steps, as it must for whatever may become a finding."""
    token = _gpu.set(gpu)
    try:
        yield
    finally:
        _gpu.reset(token)


def second_opinion(first: Tensor, is_settled: Tensor, everyone: Callable[[], Tensor]) -> Tensor:
    """Keep one network's answer if it is settled. A GPU asks the others too, so as not to wait."""
    if first.is_cpu:
        return first if is_settled else everyone()
    return first.where(is_settled, everyone())
