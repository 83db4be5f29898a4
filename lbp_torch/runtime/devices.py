"""Choose a device, and make it calculate as a CPU does."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import check_device

CPU = torch.device("cpu")


def pick_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    check_device(str(name))
    device, gpus = torch.device(name), torch.cuda.device_count() if name != "cpu" else 0
    if device.type == "cuda" and (device.index or 0) >= gpus:
        raise SettingsError(f"cannot use {device}: PyTorch sees {gpus or 'no'} CUDA GPU(s) here")
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return device


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Work in full float32, whatever the caller has set, and on a GPU's default stream."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode())
        for kind in {"cpu", device.type}:
            stack.enter_context(torch.autocast(kind, enabled=False))
        if device.type == "cuda":
            # FFmpeg and the reading thread use the default stream. One stream cannot race.
            torch.cuda.synchronize(device)
            stack.enter_context(torch.cuda.device(device))
            stack.enter_context(torch.cuda.stream(torch.cuda.default_stream(device)))
            backends: Any = torch.backends
            for kind in (backends.cudnn.conv, backends.cuda.matmul):
                stack.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
                kind.fp32_precision = "ieee"  # TF32 rounds far more coarsely
        yield
