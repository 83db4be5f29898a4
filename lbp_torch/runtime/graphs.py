"""Replay a step as one CUDA graph, in place of its thousands of launches."""

import logging
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lbp_torch.detectors.offload import Argument, Step

_USES_BEFORE_CAPTURE = 3
_MAX_GRAPHS, _MAX_COUNTED = 48, 10_000  # each graph keeps its inputs and outputs on the GPU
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
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call, unused-ignore]
        self._pool = torch.cuda.graph_pool_handle()
        self._uses = Counter[Hashable]()
        self._graphs: dict[Hashable, _Graph] = {}
        self._is_trusted = True

    def run(self, step: Step, arguments: Sequence[Argument]) -> tuple[Tensor, ...]:
        key = step, *((a.shape, a.dtype) if isinstance(a, Tensor) else a for a in arguments)
        if self._is_trusted and key in self._graphs:
            return self._graphs[key].replay(arguments)
        outcome = step(*arguments)
        if len(self._uses) > _MAX_COUNTED:
            self._uses.clear()
        self._uses[key] += 1
        has_room = self._is_trusted and len(self._graphs) < _MAX_GRAPHS
        if has_room and self._uses[key] >= _USES_BEFORE_CAPTURE:
            try:
                self._graphs[key] = self._captured(step, arguments, outcome)
            except Exception as error:
                _log.warning("CUDA graphs are not used: %s gave %r", step.__name__, error)
                self._is_trusted = False
        return outcome

    def _captured(
        self, step: Step, arguments: Sequence[Argument], expected: tuple[Tensor, ...]
    ) -> _Graph:
        # Captured on zeros, a graph that holds any of its data will fail the comparison.
        inputs = [torch.zeros_like(a) if isinstance(a, Tensor) else a for a in arguments]
        graph = torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            step(*arguments)  # libraries set up their workspace once for each stream
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
                captured = _Graph(graph, inputs, step(*inputs))
        for given, wanted in zip(captured.replay(arguments), expected, strict=True):
            if not torch.equal(given, wanted):
                raise RuntimeError("its replay differs")
        return captured
