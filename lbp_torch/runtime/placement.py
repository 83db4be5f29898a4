"""Share a machine's GPUs among its workers."""

from contextlib import suppress
from typing import NamedTuple

import torch

from lbp_torch.runtime.devices import CPU, pick_device
from lbp_torch.runtime.limits import GPU_BYTES_PER_WORKER, WORKERS_PER_GPU


class Place(NamedTuple):
    device: str
    turn: int = 0
    """How many workers come before this one on its GPU."""

    @property
    def is_gpu(self) -> bool:
        return self.device.startswith("cuda")


def place_worker(wanted: str, slot: int) -> Place:
    """Take the GPUs in turn. This does not start CUDA."""
    if (device := pick_device(wanted)) == CPU:
        return Place(wanted)
    gpus = [device.index] if ":" in wanted else range(torch.cuda.device_count())
    turn, which = divmod(slot, len(gpus))
    return Place(f"cuda:{gpus[which]}", turn)


def take_gpu(place: Place) -> bool:
    """Make it this process's current one, and return whether it has room for another."""
    room = WORKERS_PER_GPU
    # A GPU that fails here fails its start-up check too, which gives the reason and the fallback.
    with suppress(Exception):
        torch.cuda.set_device(place.device)
        free_bytes, _ = torch.cuda.mem_get_info(place.device)  # other programs may hold much of it
        room = min(room, free_bytes // GPU_BYTES_PER_WORKER)
    return place.turn < max(1, room)
