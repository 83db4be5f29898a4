"""Interpret the Triton kernels, or compile them for an H100. Prints those that pass."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget

from lbp_torch import ops
from lbp_torch.ops import kernels
from lbp_torch.ops.kernels import cuda
from lbp_torch.runtime.gpu_check import KERNEL_TRIALS

POINTERS = {torch.uint8: "*u8", torch.int32: "*i32", torch.int64: "*i64"}
SMALL_TRIALS = KERNEL_TRIALS | {
    "search": lambda frames: torch.cat(
        [
            ops.block_motion(frames[:3, :, :35], radius=2).flatten(),
            ops.camera_motion(frames[:2], block_size=8, radius=3, sample=4).flatten(),
        ]
    ),
    "align": lambda frames: ops.align(frames[:3], torch.tensor([[3, -2], [-600, 40], [-1, 0]])),
    "spatial_lbp": lambda frames: ops.spatial_lbp(frames[:2]),
}


def compile_for_hopper(kernel, grid, *given, num_warps=4, **constants):
    kinds = [POINTERS[value.dtype] if torch.is_tensor(value) else "i32" for value in given]
    signature = dict(zip(kernel.arg_names, kinds + ["constexpr"] * len(constants), strict=True))
    source = triton.compiler.ASTSource(kernel, signature, constants)
    built = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": num_warps})
    assert built.asm["cubin"]
    raise StopIteration


def passes(name, check):
    used = []
    kernels._kernel_for = lambda asked, _: None
    samples = [torch.randint(levels, (18, 17, 531), dtype=torch.uint8) for levels in (2, 256)]
    expected = [SMALL_TRIALS[name](frames) for frames in samples]
    kernels._kernel_for = lambda asked, _: used.append(asked) or getattr(cuda, asked)
    if check == "interpret":
        results = map(SMALL_TRIALS[name], samples)
        return all(map(torch.equal, results, expected)) and name in used
    cuda._launch = compile_for_hopper
    try:
        SMALL_TRIALS[name](samples[0])
    except StopIteration:
        return True
    return False


if __name__ == "__main__":
    torch.manual_seed(0)
    print(*(name for name in KERNEL_TRIALS if passes(name, sys.argv[1])))
