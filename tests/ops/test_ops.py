import numpy as np
import pytest
import reference
import torch
from clips import noisy_frames

from lbp_torch import ops
from lbp_torch.ops import _pieces
from lbp_torch.ops.kernels import tensor_code_only

SEEDS = range(8)


@pytest.fixture(params=[150, 3000, 10**7], ids=["bands", "frames", "whole"])
def any_piece_size(request, monkeypatch):
    """The tensor code is held to the references here, and the kernels to it in test_kernels."""
    monkeypatch.setattr(_pieces, "_CPU_PIECE_BYTES", request.param)
    with tensor_code_only():
        yield


def random_frames(seed, count=3, least=1, most=36):
    """Few grey levels in half the cases, so that ties are common."""
    rng = np.random.default_rng(seed)
    height, width = rng.integers(least, most, 2)
    return rng.integers(0, 256 if seed % 2 else 3, (count, height, width)).astype(np.uint8)


def on(device, array):
    """A non-contiguous tensor: operators must not rely on the layout."""
    return torch.from_numpy(array).to(device).transpose(-1, -2).contiguous().transpose(-1, -2)


def assert_same(tensor, expected, device):
    assert tensor.device.type == device
    np.testing.assert_array_equal(tensor.cpu().numpy(), expected, strict=False)
    assert tuple(tensor.shape) == np.shape(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_spatial_lbp(seed, device, any_piece_size):
    frames = random_frames(seed)
    assert_same(ops.spatial_lbp(on(device, frames)), reference.spatial_lbp(frames), device)


@pytest.mark.parametrize("seed", SEEDS)
def test_temporal_lbp(seed, device, any_piece_size):
    frames, radius = random_frames(seed, count=19, most=24), 8 - seed
    codes = ops.temporal_lbp(on(device, frames), radius=radius)
    assert_same(codes, reference.temporal_lbp(frames, radius), device)


@pytest.mark.parametrize("size", [8, 5])
@pytest.mark.parametrize("seed", SEEDS)
def test_block_counts(seed, size, device, any_piece_size):
    codes = random_frames(seed, count=4, most=50)
    codes[2] = codes[1]
    expected = reference.count_zeros(np.diff(codes.astype(int), axis=0), size)
    assert_same(ops.count_unchanged(on(device, codes), block_size=size), expected, device)
    against_first = ops.count_equal(on(device, codes), on(device, codes[:1]), block_size=size)
    assert_same(against_first, reference.count_zeros(codes.astype(int) - codes[0], size), device)


@pytest.mark.parametrize(("size", "radius"), [(16, 7), (5, 2), (32, 1)])
@pytest.mark.parametrize("seed", range(4))
def test_block_motion_and_its_mode(seed, size, radius, device, any_piece_size):
    frames = random_frames(seed, least=32, most=54)
    frames[:, :20, :25] = 255  # flat, so every candidate ties, and the largest sums
    expected = reference.block_motion(frames, size, radius)
    vectors = ops.block_motion(on(device, frames), block_size=size, radius=radius)
    assert_same(vectors, expected, device)
    modes = [[reference.mode(frame[..., axis]) for axis in (0, 1)] for frame in expected]
    assert_same(ops.mode_vector(vectors, radius=radius), modes, device)


@pytest.mark.parametrize("sample", [None, 20])
def test_known_camera_shifts_are_recovered_exactly(sample, device):
    steps = np.array([[7, -7], [-7, 7], [0, 0], [1, 0], [-3, 5], [0, -6]])
    path = np.concatenate([[[0, 0]], steps.cumsum(0)])
    frames = on(device, noisy_frames(len(path), 131, 177, path=path))
    shifts = ops.cumulative_shift(ops.camera_motion(frames, sample=sample))
    assert_same(shifts, -path, device)


@pytest.mark.parametrize("seed", SEEDS)
def test_align(seed, device, any_piece_size):
    frames = random_frames(seed, count=5)
    shifts = np.random.default_rng(seed).integers(-12, 13, (5, 2))
    shifts[0] = 90, -90
    aligned = ops.align(on(device, frames), on(device, shifts))
    assert_same(aligned, reference.align(frames, shifts), device)


def test_align_in_place():
    frames, shifts = torch.from_numpy(random_frames(1, least=70, most=90)), torch.full((3, 2), -3)
    expected = ops.align(frames, shifts)
    assert torch.equal(ops.align(frames, shifts, out=torch.from_numpy(frames.numpy())), expected)


@pytest.mark.parametrize("seed", range(4))
def test_block_sums_of_texture_and_change(seed, device, any_piece_size):
    frames = random_frames(seed, least=8, most=30)
    codes, (_, height, width) = reference.spatial_lbp(frames), frames.shape
    motion = np.random.default_rng(seed).integers(-9, 10, (2, 2, height // 8, width // 8))
    now, then = torch.tensor([[1, 0], [0, 2]], device=device)
    assert_same(ops.block_texture(on(device, frames)), reference.block_texture(frames), device)
    assert_same(
        ops.block_change(on(device, frames), on(device, codes), now, then, on(device, motion)),
        [
            reference.block_change(frames, codes, *pair)
            for pair in zip((1, 0), (0, 2), motion, strict=True)
        ],
        device,
    )
    apart = np.abs(frames.astype(int) - frames[0])[:, : height // 8 * 8, : width // 8 * 8]
    expected = apart.reshape(3, height // 8, 8, -1, 8).sum((2, 4))
    assert_same(ops.block_distance(on(device, frames), on(device, frames[:1])), expected, device)


def test_covered_blocks(device):
    covered = ops.covered_blocks(
        on(device, np.array([[0, 0], [3, -1], [4, 0]])), height=16, width=19
    )
    assert_same(covered, [[[1, 1], [1, 1]], [[0, 0], [1, 1]], [[1, 0], [1, 0]]], device)


@pytest.mark.parametrize("size", [1, 3, 5])
@pytest.mark.parametrize("seed", SEEDS)
def test_morphology(seed, size, device):
    mask = np.random.default_rng(seed).random((seed + 1, 11)) < (seed + 1) / 10
    grown, shrunk = reference.morph(mask, any, size), reference.morph(mask, all, size)
    for operator, expected in (
        (ops.dilate, grown),
        (ops.erode, shrunk),
        (ops.closing, reference.morph(grown, all, size)),
        (ops.opening, reference.morph(shrunk, any, size)),
    ):
        assert_same(operator(on(device, mask), size=size), expected, device)


FRAME_OPERATORS = [
    ops.spatial_lbp,
    ops.temporal_lbp,
    ops.count_unchanged,
    ops.block_motion,
    ops.camera_motion,
    ops.block_texture,
    ops.block_flow,
]


@pytest.mark.parametrize("operator", FRAME_OPERATORS)
def test_operators_stay_on_the_input_device_and_never_read_values(operator):
    frames = torch.empty(18, 360, 640, dtype=torch.uint8, device="meta")
    assert operator(frames).device.type == "meta"


@pytest.mark.parametrize("operator", [*FRAME_OPERATORS, ops.dilate, ops.erode])
def test_bad_input_is_named(operator):
    with pytest.raises(ValueError, match=r"\(2, 16, 16\) and torch.float32"):
        operator(torch.zeros(2, 16, 16))
