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
    has_room: bool = True


def place_worker(wanted: str, slot: int) -> Place:
    """Take the GPUs in turn, and make this worker's the current one."""
    if (device := pick_device(wanted)) == CPU:
        return Place(wanted)
    gpus = [device.index] if ":" in wanted else range(torch.cuda.device_count())
    turn, which = divmod(slot, len(gpus))
    device, room = torch.device("cuda", gpus[which]), WORKERS_PER_GPU
    # A GPU that fails here fails its start-up check too, which gives the reason and the fallback.
    with suppress(Exception):
        torch.cuda.set_device(device)
        free_bytes, _ = torch.cuda.mem_get_info(device)  # other programs may hold much of the card
        room = min(room, free_bytes // GPU_BYTES_PER_WORKER)
    return Place(str(device), turn, has_room=turn < max(1, room))
