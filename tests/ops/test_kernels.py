"""Every fused kernel gives what its tensor code gives."""

import ctypes
import importlib.util
import mmap
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

from lbp_torch import ops
from lbp_torch.detectors.removal.statistics import measure
from lbp_torch.ops import flow, illuminant, residual, signs, texture
from lbp_torch.ops.kernels import adopted, cpu, tensor_code_only
from lbp_torch.ops.superpixels import label_sums
from lbp_torch.runtime.gpu_check import KERNEL_TRIALS


def whole_numbers(*shape, reach):
    return torch.randint(-reach, reach + 1, shape, generator=torch.Generator().manual_seed(0))


def block_change(frames):
    now, grid = torch.arange(len(frames)), (frames.shape[1] // 8, frames.shape[2] // 8)
    return ops.block_change(
        frames, frames, now, now.flip(0), whole_numbers(len(now), 2, *grid, reach=20)
    )


def packed(frames):
    """Blocks of signs, of which some are empty."""
    ones, filled = (frames[:, at : at + 8, :16].contiguous().view(torch.int64) for at in (0, 8))
    filled = filled * (whole_numbers(*filled.shape, reach=1) != 0)
    return torch.stack([ones & filled, ~ones & filled], 3)


def correlate(frames, reach):
    blocks, scales = packed(frames).flatten(1, 2), torch.linspace(1, 0.1, 65)
    return signs.correlate_signs(blocks[-5:], blocks, scales, reach)


def warp(frames, reach):
    vectors = whole_numbers(9, 2, frames.shape[1] // 8, frames.shape[2] // 8, reach=7 * reach) / 7
    return flow.warp(frames.unflatten(0, (9, 2)).float(), vectors)


def gather(frames):
    table = frames[:, :8, :8].flatten(1).contiguous().view(torch.int8)
    return signs.gathered_products(table[:5], table, 8 + whole_numbers(5, 30, reach=8).int())


ROUNDING = {"warp": 0.25, "edge_sizes": 0.001, "block_sum": 0.001}  # in grey levels
CALLS = {
    "unpack_signs": [lambda f: signs.unpack_signs(packed(f))],
    "correlate_signs": [lambda f, r=r: correlate(f, r) for r in (-2, 9, 30)],
    "tile_agreement": [lambda f: signs.tile_agreement(*((f % 3).char() - 1).chunk(2))],
    "gathered_products": [gather],
    "detail_vectors": [lambda f: residual.detail_vectors(121 * f.int().diff(dim=0), 20)],
    "spatial_lbp": [
        ops.spatial_lbp,
        *(
            lambda f, s=s: ops.spatial_lbp(f[:, : s[0], : s[1]])
            for s in ((1, 99), (99, 1), (3, 66), (99, 2))
        ),
    ],
    "temporal_lbp": [ops.temporal_lbp, lambda f: ops.temporal_lbp(f, radius=1)],
    "count_equal": [ops.count_unchanged, lambda f: ops.count_equal(f, f[-1:])],
    "block_distance": [lambda f: ops.block_distance(f[1:], f[:-1])],
    "cell_sums": [
        lambda f, n=n: ops.cell_sums(f, cell_size=n) for n in (1, 2, 4, 5, 7, 8, 11, 128)
    ],
    "cell_means": [lambda f, n=n: ops.cell_means(f, cell_size=n) for n in (2, 3, 6, 127)],
    "search": [
        lambda f: ops.block_motion(f[-3:]),
        lambda f: ops.block_motion(f[-2:], block_size=8, radius=20),
        lambda f: ops.block_motion(f[-2:], block_size=8, radius=0),
        lambda f: ops.block_motion(f[-3:], block_size=4, radius=3),
        lambda f: ops.block_motion(f[-2:], block_size=4, radius=0),
        lambda f: ops.camera_motion(f[-4:], sample=5),
    ],
    "align": [lambda f, r=r: ops.align(f, whole_numbers(len(f), 2, reach=r)) for r in (3, 200)],
    "flow_moments": [lambda f: flow._flow_moments(f[1:] / 7, f[:-1] / 7, 4)],
    "block_sum": [
        *(
            lambda f, n=n: ops.block_sum(f.unflatten(0, (2, 9)) / 7, block_size=n)
            for n in (2, 3, 4, 8)
        ),
        lambda f: ops.block_sum(f[0].int() << 23, block_size=2),
    ],
    "spread": [
        lambda f, work=work, s=s, level=level: work(
            f[:, : s[0], : s[1]].unflatten(0, (2, 9)) > level
        )
        for work, level in ((ops.dilate, 220), (ops.erode, 30))
        for s in ((1, 99), (99, 2), (99, 99))
    ],
    "surprise": [lambda f: ops.surprise(f.int()), lambda f: ops.surprise(f[:, :1, :2].int())],
    "highlights": [lambda f: ops.highlights(f.unflatten(0, (6, 3)), intensity=0.8)],
    "edge_sizes": [
        lambda f, s=s: illuminant._edge_sizes(f[:6, :, :20].unflatten(0, (2, 3)), s, 252)
        for s in (0.3, 2, 9)
    ],
    "label_sums": [
        lambda f: label_sums(f.unflatten(0, (6, 3)).movedim(1, -1) / 7, f[:6].long(), 256)
    ],
    "block_texture": [ops.block_texture],
    "block_detail": [texture.block_detail],
    "block_change": [block_change],
    "warp": [lambda f, r=r: warp(f, r) for r in (1, 300)],
}


def fenced(values, *, at_end):
    """Put frames against a page that may not be touched, so that a stray read is a crash."""
    if sys.platform != "linux":
        return torch.from_numpy(values)
    inner = -(-values.size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE), np.uint8)
    for offset in (0, inner + mmap.PAGESIZE):
        page = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(page, mmap.PAGESIZE, 0) == 0
    frames = memory[mmap.PAGESIZE + at_end * (inner - values.size) :][: values.size]
    frames[:] = values.ravel()
    return torch.from_numpy(frames.reshape(values.shape))


def samples():
    rng = np.random.default_rng(0)
    for index, size in enumerate([(16, 16), (33, 64), (48, 65), (41, 127), (131, 200), (32, 32)]):
        # Any level; few, so that ties are common; and the extremes, which overflow first.
        levels = [np.arange(256), [7, 8, 9], [0, 255]][index % 3]
        values = rng.choice(levels, (18, *size)).astype(np.uint8)
        yield fenced(values, at_end=False)
        yield fenced(values, at_end=True)
    yield torch.from_numpy(rng.integers(0, 256, (18, 90, 70), np.uint8)).mT
    yield (255 * (torch.arange(18) % 2)).byte()[:, None, None].expand(18, 128, 130)


@pytest.mark.parametrize("name", cpu.__all__)
def test_a_cpu_kernel_equals_the_tensor_code(name, monkeypatch):
    kernel, answers = getattr(cpu, name), []
    monkeypatch.setattr(cpu, name, lambda *given: answers.append(kernel(*given)) or answers[-1])
    for frames in samples():
        for call in CALLS[name]:
            result, calls = call(frames), len(answers)
            with tensor_code_only():
                torch.testing.assert_close(result, call(frames), rtol=0, atol=ROUNDING.get(name, 0))
            assert len(answers) == calls
    assert any(answer is not NotImplemented for answer in answers)


@pytest.mark.parametrize("name", KERNEL_TRIALS)
def test_a_cuda_kernel_equals_the_cpu(name, monkeypatch):
    if not torch.cuda.is_available():
        pytest.skip("no CUDA GPU")
    kernel, gpu = (
        getattr(import_module("lbp_torch.ops.kernels.cuda"), name),
        torch.device("cuda", 0),
    )
    monkeypatch.setitem(adopted, gpu, {name: kernel})
    for frames in samples():
        for call in CALLS[name]:
            assert torch.equal(call(frames.to(gpu)).cpu(), call(frames))


@pytest.mark.parametrize("check", ["interpret", "compile"])
def test_triton_kernels_without_a_gpu(check, tmp_path):
    if not importlib.util.find_spec("triton"):
        pytest.skip("Triton is not installed")
    # Triton chooses its interpreter as it is imported, so each check needs a process.
    settings = {
        "TRITON_INTERPRET": str(int(check == "interpret")),
        "TRITON_CACHE_DIR": str(tmp_path),
    }
    script = Path(__file__).parents[1] / "support/triton_without_gpu.py"
    done = subprocess.run(
        [sys.executable, script, check], env=os.environ | settings, capture_output=True, text=True
    )
    assert done.stdout.split() == list(KERNEL_TRIALS), done.stderr


def test_the_removal_statistics_do_not_depend_on_the_kernels():
    frames = torch.randint(100, 120, (21, 70, 100), dtype=torch.uint8)
    fused = measure(frames)
    with tensor_code_only():
        plain = measure(frames)
    for mine, theirs in ((fused.frames, plain.frames), (fused.steps, plain.steps)):
        assert (mine != theirs).float().mean() < 0.001  # where the warp's rounding tips a byte


def test_a_frame_number_out_of_range_is_an_error():
    frames, motion = torch.zeros(2, 8, 8, dtype=torch.uint8), torch.zeros(1, 2, 1, 1)
    with pytest.raises(IndexError):
        ops.block_change(frames, frames, torch.tensor([2]), torch.tensor([0]), motion)


def test_pytorchs_transforms_get_the_tensor_code():
    values = torch.rand(2, 16, 16)
    assert torch.allclose(torch.vmap(ops.block_sum)(values), ops.block_sum(values))
    with forward_ad.dual_level():
        sums = ops.block_sum(forward_ad.make_dual(values, torch.ones_like(values)))
        assert (forward_ad.unpack_dual(sums).tangent == 64).all()
