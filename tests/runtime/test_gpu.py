"""The GPU path: on a simulated GPU always, and on a real one where there is one."""

import threading
import weakref
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from clips import filmed, group, noisy_frames, tripod, with_flicker
from gpu_cases import assert_same_record, copied, film, out_of_order, overwrite
from PIL import Image
from simulated_gpu import GPU, simulated_gpu

import lbp_torch
from lbp_torch.core.errors import MediaError, SettingsError
from lbp_torch.detectors import offload
from lbp_torch.detectors.copy_move.feature import CopyFeature
from lbp_torch.detectors.examined import pooled
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal import decision
from lbp_torch.detectors.removal.inpainting.network import InpaintingNetwork
from lbp_torch.detectors.removal.network import RemovalNetwork
from lbp_torch.detectors.splice.features import _texture
from lbp_torch.detectors.splice.judging import FaceJudge
from lbp_torch.media import frames as frames_module
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.feed import feed
from lbp_torch.ops import kernels
from lbp_torch.pipeline.examine import Examiner
from lbp_torch.pipeline.loaded import load_detectors
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.scope import read_ignore_mask
from lbp_torch.pipeline.sources import index_frames
from lbp_torch.runtime import gpu_check
from lbp_torch.runtime.devices import CPU, working_on
from lbp_torch.runtime.steps import LocalGpu


def single_pass(frames, device, **settings):
    chosen = make_settings(**settings)
    scope = Scope(ignore=chosen.ignore_mask and read_ignore_mask(Path(chosen.ignore_mask)))
    gpu = None if device == CPU else LocalGpu(device)
    examiner = Examiner(detectors=load_detectors(chosen, device, gpu), scope=scope)
    with working_on(device):
        return examiner.examine(index_frames(ArrayReader(frames, frames_per_second=25), chosen))[:2]


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (lambda: with_flicker(noisy_frames(40)), {"method": "paper", "detectors": ("removal",)}),
        (lambda: filmed(50, forged=range(50)), {"detectors": ("removal",)}),
        (copied, {"detectors": ("clone", "timeline")}),
        (lambda: group(4, foreign=2), {"detectors": ("splice",)}),
    ],
    ids=["paper", "removal", "clone", "splice"],
)
def test_one_pass_on_a_gpu_finds_what_the_cpu_finds(make, settings, any_gpu, tmp_path):
    frames, corner = make(), np.zeros((40, 40), bool)
    corner[:4, :4] = True
    size = frames.shape[1::-1] if frames.shape[2] == 3 else frames.shape[:0:-1]
    Image.fromarray(corner).resize(size).save(tmp_path / "corner.png")
    settings = settings | {"ignore_mask": str(tmp_path / "corner.png")}
    (expected, _), (result, needs_cpu) = (single_pass(frames, d, **settings) for d in (CPU, GPU))
    assert result.verdict == "suspect" and not needs_cpu
    # To the last digit, which a GPU's own rounding would not give.
    assert (result.score, result.findings) == (expected.score, expected.findings)
    middle = result.findings[0].end_frame
    assert np.array_equal(result.mask(middle), expected.mask(middle))


@pytest.mark.parametrize("decoder", ["pyav", "nvdec"])
@pytest.mark.usefixtures("no_inpainting")
def test_a_clear_file_is_settled_on_the_gpu(decoder, plain, any_gpu):
    result = lbp_torch.analyze(plain, decoder=decoder)
    assert result.provenance["device"] == "cuda:0" and "fallback" not in result.provenance
    assert ("NVDEC" in result.provenance["decoder"]) == (decoder == "nvdec")
    assert_same_record(result, lbp_torch.analyze(plain, device="cpu"))


@pytest.mark.usefixtures("no_inpainting")
def test_a_close_coverage_is_settled_on_the_cpu(simulated, monkeypatch):
    clear = lbp_torch.analyze(frames := filmed(24), detectors="removal")
    assert (clear.verdict, clear.provenance["device"]) == ("no_evidence", "cuda:0")
    monkeypatch.setattr(decision, "_MIN_COVERAGE", clear.detectors["removal"].coverage - 0.005)
    result = lbp_torch.analyze(frames, detectors="removal")
    assert (result.verdict, result.provenance["device"]) == ("no_evidence", "cpu")


@pytest.mark.parametrize("part", ["fills", "inpainting", "splice"])
def test_a_gpus_word_accuses_nobody(part, simulated, monkeypatch):
    """This GPU is sure of an edit everywhere."""
    owner, name = {
        "fills": (RemovalNetwork, "decide"),
        "inpainting": (InpaintingNetwork, "forward"),
        "splice": (FaceJudge, "judge"),
    }[part]
    real, asked = getattr(owner, name), []

    def biased(self, *given, **options):
        answer = real(self, *given, **options)
        asked.append(
            self.device == GPU or offload.has_gpu() if part == "splice" else answer.is_cuda
        )
        if part == "splice":
            return [replace(own, strength=own.strength + 30 * asked[-1]) for own in answer]
        return answer + 30 * asked[-1]

    monkeypatch.setattr(owner, name, biased)
    frames, detector = (group(3), "splice") if part == "splice" else (filmed(20), "removal")
    result = lbp_torch.analyze(frames, detectors=detector)
    assert (result.verdict, result.provenance["device"]) == ("no_evidence", "cuda:0")
    assert asked[0] and not asked[-1]


@pytest.mark.parametrize(("room", "device"), [(4, "cuda:0"), (0, "cpu")])
def test_a_full_gpu_is_freed_and_tries_small_batches_and_then_the_cpu(
    room, device, plain, simulated, monkeypatch
):
    alive, stack = weakref.WeakSet(), frames_module._stack

    def limited(planes, to):
        if to != CPU and len(planes) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return stack(planes, to)

    def watched(*given, make=CopyFeature.merger):
        assert not alive
        alive.add(merger := make(*given))
        return merger

    expected = lbp_torch.analyze(plain, detectors="clone", device="cpu")
    monkeypatch.setattr(frames_module, "_stack", limited)
    monkeypatch.setattr(CopyFeature, "merger", watched)
    result = lbp_torch.analyze(plain, detectors="clone")
    assert result.provenance["device"] == device and "memory" in result.provenance["fallback"]
    assert_same_record(result, expected)


def test_an_error_on_the_gpu_leaves_the_file_to_the_cpu(plain, simulated):
    simulated.faults["grid_sample"] = out_of_order
    result = lbp_torch.analyze(plain, detectors="removal")
    assert "stopped with RuntimeError" in result.provenance["fallback"]
    assert_same_record(result, lbp_torch.analyze(plain, detectors="removal", device="cpu"))


def test_by_default_a_gpu_sees_damage_inside_a_frame(any_gpu, tmp_path):
    path = overwrite(film(tmp_path / "a.mp4"), 20, np.random.default_rng(0).bytes(600))
    result, expected = (
        lbp_torch.analyze(path, device=d, detectors="clone") for d in ("cuda", "cpu")
    )
    assert (result.status, result.provenance["device"]) == ("partial", "cuda:0")
    assert_same_record(result, expected)


@pytest.mark.parametrize(
    ("settings", "lengths", "limits"),
    [
        # For each further frame: waits, launches, and the bytes that go up and come down, as shares
        # of its luma. No face is looked for in frames 49 to 95.
        ({}, (96, 192), (0.47, 49, 7.12, 6.92)),
        ({"detectors": ("removal",), "method": "paper"}, (96, 288), (0.016, 4.1, 1, 0.14)),
        ({"detectors": ("splice",)}, (50, 95), (0.023, 0.27, 1, 0.09)),
    ],
    ids=["default", "paper", "splice"],
)
def test_what_a_frame_costs_a_gpu_does_not_grow(settings, lengths, limits, simulated):
    def totals():
        moved = simulated.bytes["up"], simulated.bytes["down"]
        return np.array([simulated.waits.total(), simulated.launches, *np.divide(moved, 96 * 128)])

    def costs(length):
        frames, before = tripod(length, walker=True), totals()
        single_pass(frames, GPU, **settings)
        return totals() - before

    _, short, long = map(costs, (20, *lengths))  # the first loads the face finder
    each = (long - short) / (lengths[1] - lengths[0])
    assert (each <= limits).all(), each
    assert simulated.uploads["to"] == 1 + sum(-(-length // 64) for length in lengths)


def test_the_next_batch_is_read_meanwhile_and_no_more(simulated):
    frame, taken, ahead = (
        next(ArrayReader(tripod(2), frames_per_second=1).frames()),
        [],
        threading.Event(),
    )

    def endless():
        for index in count():
            taken.append(threading.current_thread())
            if index == 8:
                ahead.set()
            yield frame

    with closing(feed(endless(), device=GPU, batch_size=4)) as batches:
        assert next(batches).luma.is_cuda and ahead.wait(30)
    assert len(taken) == 9 and not taken[0].is_alive()


def test_an_error_in_the_reading_thread_reaches_the_caller(simulated):
    def broken():
        yield from ArrayReader(tripod(9), frames_per_second=1).frames()
        raise MediaError("It broke.")

    with pytest.raises(MediaError, match="It broke"):
        list(feed(broken(), device=GPU, batch_size=4))


@pytest.mark.usefixtures("no_inpainting")
def test_frames_that_are_on_the_gpu_already(any_gpu):
    frames = torch.from_numpy(tripod(40, walker=True))
    expected = lbp_torch.analyze(frames, device="cpu")
    for device in ("cuda:0", "cpu"):
        result = lbp_torch.analyze(frames.to(GPU), device=device)
        assert result.provenance["device"] == device
        assert_same_record(result, expected)


def test_a_large_pictures_blocks_come_back_pooled(any_gpu):
    sums, side = pooled(torch.ones(1, 60, 106, dtype=torch.int32, device=GPU))
    assert side == 16 and sums.shape == (1, 30, 53) and (sums == 4).all()


def test_a_faces_texture_is_measured_on_the_gpu(any_gpu):
    assert _texture(torch.from_numpy(group(1)), [(58, 45, 92, 115)], GPU).is_cuda


def test_the_callers_precision_is_left_as_it_was(any_gpu):
    before = torch.backends.cudnn.conv.fp32_precision
    lbp_torch.analyze(tripod(20), detectors="removal")
    assert torch.backends.cudnn.conv.fp32_precision == before != "ieee"


@pytest.mark.parametrize(
    ("function", "fault", "reason"),
    [
        ("grid_sample", lambda result: result + 3, "block statistics differed"),
        ("conv2d", lambda result: result * 1.02, "removal scores differed"),
        ("quantile", lambda result: result * float("nan"), "faces' features differed"),
        ("fft_irfft2", lambda result: result.flip(-1), "copy's offset differed"),
        ("gather", out_of_order, "no kernel image"),
    ],
)
def test_a_gpu_that_fails_its_check_is_not_used(function, fault, reason, monkeypatch):
    with simulated_gpu(monkeypatch) as gpu:
        gpu.faults[function] = fault
        provenance = lbp_torch.analyze(tripod(20), detectors="clone").provenance
        assert provenance["device"] == "cpu" and reason in provenance["fallback"]
        with pytest.raises(SettingsError, match=reason):
            lbp_torch.analyze(tripod(20), device="cuda")


def test_a_sound_gpu_passes_and_adopts_only_kernels_that_are_right_and_faster(monkeypatch):
    def right(frames):
        with kernels.tensor_code_only():
            return lbp_torch.ops.spatial_lbp(frames)

    offered = type(av)("offered")
    offered.spatial_lbp = right
    offered.temporal_lbp = lambda frames, radius: frames[2 * radius :]
    offered.count_equal = lambda *_: NotImplemented
    offered.align = out_of_order
    monkeypatch.setattr(gpu_check, "import_module", lambda _: offered)
    fast = {"spatial_lbp", "temporal_lbp", "align"}
    monkeypatch.setattr(gpu_check, "_seconds", lambda *_: -len(fast & kernels.adopted[GPU].keys()))
    with simulated_gpu(monkeypatch):
        assert gpu_check.fault_of(GPU) is None
        assert list(kernels.adopted[GPU]) == ["spatial_lbp"]
