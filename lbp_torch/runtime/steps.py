"""Take the detectors' steps on a GPU of this process."""

from contextlib import suppress
from copy import deepcopy
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from lbp_torch.detectors.offload import Argument, Step
from lbp_torch.runtime.graphs import Graphs


class LocalGpu:
    def __init__(self, device: torch.device, *, replays: bool = False) -> None:
        """``replays`` needs a process in which no other thread uses CUDA."""
        self._device, self._graphs = device, Graphs(device) if replays else None
        self._networks = WeakKeyDictionary[nn.Module, nn.Module]()

    def run(self, step: Step, *arguments: Argument) -> tuple[Tensor, ...]:
        placed = [self._placed(own) for own in arguments]
        outcome = self._graphs.run(step, placed) if self._graphs else step(*placed)
        return tuple(own.cpu() for own in outcome)

    def is_sound(self) -> bool:
        """After an error. Some spoil CUDA for good, and a capture that failed may have."""
        with suppress(Exception):
            torch.ones(1, device=self._device).cpu()
            return not (self._graphs and self._graphs.has_failed)
        return False

    def _placed(self, argument: Argument) -> Argument:
        if isinstance(argument, Tensor):
            return argument.to(self._device)
        if not isinstance(argument, nn.Module):
            return argument
        if argument not in self._networks:
            copy = deepcopy(argument).requires_grad_(False).to(self._device)
            self._networks[argument] = copy.to(memory_format=torch.channels_last)
        return self._networks[argument]
