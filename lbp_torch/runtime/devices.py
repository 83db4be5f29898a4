"""Choose a device, and make it calculate as a CPU does."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import check_device

CPU = torch.device("cpu")
_DRIVER_NODE = Path("/dev/nvidiactl")


def pick_device(name: str | torch.device) -> torch.device:
    check_device(str(name))
    if str(name) == "cpu" or (name == "auto" and not _cuda_works()):
        return CPU
    device = torch.device("cuda" if name == "auto" else name)
    if fault := why_no_cuda():
        raise SettingsError(f"cannot use {device}: {fault}")
    if (device.index or 0) >= (gpus := torch.cuda.device_count()):
        raise SettingsError(f"cannot use {device}: PyTorch sees {gpus or 'no'} CUDA GPU(s) here")
    if device.index is None:  # asking would start CUDA, outside any fallback
        index = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
        return torch.device("cuda", index)
    return device


def _cuda_works() -> bool:
    return why_no_cuda() is None and torch.cuda.is_available()


def why_no_cuda() -> str | None:
    """If this machine has a GPU that PyTorch cannot use, as with too old a driver, say why."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return None
        # The count comes from the driver's own library, which works when CUDA does not.
        has_gpu = torch.cuda.device_count() > 0 or (
            not torch.backends.cuda.is_built()
            and _DRIVER_NODE.exists()
            and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
        )
    causes = [str(w.message) for w in heard if str(w.message).startswith("CUDA initialization")]
    if has_gpu and not causes:  # PyTorch warns only the first time
        try:
            torch.cuda.init()
        except (RuntimeError, AssertionError) as error:
            causes.append(str(error))
    if not causes:
        return None
    sentences = re.split(r"(?<=\.) ", causes[0].splitlines()[0])
    return f"PyTorch {torch.__version__} cannot start CUDA ({sentences[0].rstrip('.')})"


def release_memory() -> None:
    """After some errors every call to CUDA fails, and that must not stop the fallback."""
    with suppress(Exception):
        torch.cuda.empty_cache()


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
