"""Replay a step as one CUDA graph, in place of its thousands of launches."""

import logging
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lbp_torch.detectors.offload import Argument, Step
from lbp_torch.runtime.devices import release_memory

_USES_BEFORE_CAPTURE = 3
_MAX_GRAPHS = 128  # each keeps its inputs and outputs on the GPU
# After so many shapes all start afresh, well before PyTorch drops a cuFFT plan that a graph needs.
_MAX_SHAPES = 500
_log = logging.getLogger(__name__)


class _Graph(NamedTuple):
    graph: Any
    inputs: list[Argument]
    outputs: tuple[Tensor, ...]

    def replay(self, arguments: Sequence[Argument]) -> tuple[Tensor, ...]:
        for held, given in zip(self.inputs, arguments, strict=True):
            if isinstance(held, Tensor) and isinstance(given, Tensor):
                held.copy_(given)
        self.graph.replay()
        return self.outputs


class Graphs:
    """They share their memory, so an outcome holds only until the next step."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._pool: Any = None
        self._uses = Counter[Hashable]()
        self._graphs: dict[Hashable, _Graph] = {}
        self.has_failed = False

    def run(self, step: Step, arguments: Sequence[Argument]) -> tuple[Tensor, ...]:
        key = step, *((a.shape, a.dtype) if isinstance(a, Tensor) else a for a in arguments)
        if key in self._graphs:
            return self._graphs[key].replay(arguments)
        outcome = step(*arguments)
        if len(self._uses) > _MAX_SHAPES:
            self._forget()
        self._uses[key] += 1
        has_room = not self.has_failed and len(self._graphs) < _MAX_GRAPHS
        if has_room and self._uses[key] >= _USES_BEFORE_CAPTURE:
            try:
                self._graphs[key] = self._captured(step, arguments, outcome)
            except Exception as error:
                _log.warning("CUDA graphs are not used: %s gave %r", step.__name__, error)
                self.has_failed = True
                self._forget()
        return outcome

    @cached_property
    def _stream(self) -> Any:
        return torch.cuda.Stream(self._device)  # type: ignore[no-untyped-call, unused-ignore]

    def _forget(self) -> None:
        self._uses.clear()
        self._graphs.clear()
        self._pool = None
        release_memory()

    def _captured(
        self, step: Step, arguments: Sequence[Argument], expected: tuple[Tensor, ...]
    ) -> _Graph:
        # Captured on zeros, a graph that holds any of its data will fail the comparison.
        inputs = [torch.zeros_like(a) if isinstance(a, Tensor) else a for a in arguments]
        graph, self._pool = torch.cuda.CUDAGraph(), self._pool or torch.cuda.graph_pool_handle()
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            step(*arguments)  # libraries set up their workspace once for each stream
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
                captured = _Graph(graph, inputs, step(*inputs))
        for given, wanted in zip(captured.replay(arguments), expected, strict=True):
            if not torch.equal(given, wanted):
                raise RuntimeError("its replay differs")
        return captured
