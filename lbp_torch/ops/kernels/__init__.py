"""Fused kernels, each of which stands in for one tensor function and gives the same result.

That holds to the bit for whole numbers. A sum of floats may round in its own way.

A kernel has its function's name and arguments. It returns ``NotImplemented`` for arguments that it
does not cover, and the tensor code runs instead.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from typing import Any, Concatenate, ParamSpec

import torch
from torch import Tensor
from torch.jit import is_tracing  # type: ignore[attr-defined]

Kernel = Callable[..., Any]
_Rest = ParamSpec("_Rest")

adopted: dict[torch.device, dict[str, Kernel]] = {}
"""By GPU, the kernels that have proved right and faster on it. Until then it runs tensor code."""

_allowed = ContextVar("kernels_allowed", default=True)
_imported = cache(import_module)


def fusable(
    tensor_code: Callable[Concatenate[Tensor, _Rest], Tensor],
) -> Callable[Concatenate[Tensor, _Rest], Tensor]:
    """Run the kernel of the same name, if the first argument's device has one."""
    name = tensor_code.__name__.lstrip("_")

    @wraps(tensor_code)
    def run(first: Tensor, /, *rest: _Rest.args, **options: _Rest.kwargs) -> Tensor:
        kernel = _kernel_for(name, first)
        result = NotImplemented if kernel is None else kernel(first, *rest, **options)
        return tensor_code(first, *rest, **options) if result is NotImplemented else result

    return run


@contextmanager
def tensor_code_only() -> Iterator[None]:
    token = _allowed.set(False)
    try:
        yield
    finally:
        _allowed.reset(token)


def _kernel_for(name: str, first: Tensor) -> Kernel | None:
    # A tensor that is being traced has no memory for a kernel to read.
    traced = torch.compiler.is_compiling() or is_tracing() or type(first) is not Tensor
    traced = traced or torch._C._are_functorch_transforms_active()
    if traced or not _allowed.get() or first.numel() == 0:
        return None
    if first.is_cpu:
        return getattr(_imported("lbp_torch.ops.kernels.cpu"), name)  # type: ignore[no-any-return]
    return adopted.get(first.device, {}).get(name)
