"""How a kernel is compiled, and how to write loops that LLVM vectorises by itself.

Run along a row, store into the narrowest type that holds the result, and keep each loop to a few
arrays. Cast a computed index to ``np.uint64``: Numba tests a signed one for counting from the end,
and that test stops the vectoriser. Nothing checks bounds: a kernel's wrapper must.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from torch import Tensor

# Numba notices changes to a kernel's own file only, and names its cache after the function.
_SHARED_CODE = zlib.crc32(
    Path(__file__).read_bytes() + Path(__file__).with_name("lanes.py").read_bytes()
)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the machine code on disk if any folder can be written."""
    function.__qualname__ += f"_{_SHARED_CODE:08x}"
    try:
        return njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:
        return njit(function, nogil=True, error_model="numpy")


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper into each caller, where constant arguments stay constant."""
    return njit(function, inline="always")


def dense(tensor: Tensor) -> np.ndarray:
    return tensor.contiguous().numpy()


@compiled
def fold_eights(columns: np.ndarray, out: np.ndarray) -> None:
    """Sum each eight 16-bit column sums, whose total must fit 16 bits too."""
    words = columns.view(np.uint64)
    for block in range(len(out)):
        # One multiplication gathers a word's four parts in its top one.
        four = words[2 * block] + words[2 * block + 1]
        out[block] = four * np.uint64(0x0001000100010001) >> np.uint64(48)
