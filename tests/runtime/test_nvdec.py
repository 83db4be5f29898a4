"""NVDEC: simulated always, and real where there is a GPU."""

import av
import numpy as np
import pytest
import torch
from clips import tripod, write_video
from gpu_cases import assert_same_record, copied, film, overwrite
from simulated_gpu import GPU

import lbp_torch
from lbp_torch.media.feed import feed
from lbp_torch.media.nvdec_reader import NvdecReader
from lbp_torch.media.pyav_reader import PyAVReader


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"colours": {"colorspace": 1, "color_range": 1}},
        {"layout": "yuvj420p"},
        {"codec": "libx265", "layout": "yuv420p10le"},
    ],
    ids=["h264", "bt709", "full-range", "hevc-10"],
)
def test_nvdec_gives_the_cpu_decoders_frames_and_keeps_them_on_the_gpu(options, any_gpu, tmp_path):
    path = film(tmp_path / "a.mp4", **options)
    readers = NvdecReader(path, GPU), PyAVReader(path)
    hardware, software = (list(feed(r.frames(), device=GPU)) for r in readers)
    assert torch.equal(*(torch.cat([batch.luma for batch in all]) for all in (hardware, software)))
    assert torch.equal(hardware[0].colours[30](), software[0].colours[30]())
    assert torch.equal(*(own[0].colours[0](stretched=False) for own in (hardware, software)))
    assert readers[0].log.facts == readers[1].log.facts
    assert next(NvdecReader(path, GPU).frames()).luma.is_cuda


@pytest.mark.usefixtures("no_inpainting")
def test_a_finding_never_rests_on_nvdecs_frames(any_gpu, tmp_path):
    path = film(tmp_path / "a.mp4", np.kron(copied(), np.ones((2, 2), "u1")), g="15", crf="8")
    result, expected = (
        lbp_torch.analyze(path, device=d, detectors="clone", decoder="nvdec")
        for d in ("cuda", "cpu")
    )
    assert "decoded the file again" in result.provenance["fallback"]
    assert "NVDEC" not in result.provenance["decoder"] and result.verdict == "suspect"
    assert "needs a GPU" in expected.provenance["fallback"]
    assert_same_record(result, expected)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    return path


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: film(path, codec="mpeg4"), "not used for mpeg4"),
        (lambda path: film(path, layout="yuv422p"), "not used for h264 in yuv422p"),
        (lambda path: write_video(path, tripod(40)), "too short"),
        (lambda path: film(path, g="100", sc_threshold="0"), "too few key frames"),
        (lambda path: film(path, flags="+ildct+ilme"), "interlaced"),
        (lambda path: overwrite(film(path), 20, bytes(512)), "met an error"),
        (lambda path: cut_short(film(path.with_suffix(".mkv"))), "met an error"),
    ],
    ids=["codec", "layout", "short", "key-frames", "interlaced", "hole", "cut-short"],
)
def test_the_cpu_decodes_what_nvdec_may_not(make, reason, any_gpu, tmp_path):
    path = make(tmp_path / "a.mp4")
    result, expected = (
        lbp_torch.analyze(path, device=d, detectors="clone", decoder="nvdec")
        for d in ("cuda", "cpu")
    )
    assert reason in result.provenance["fallback"] and "NVDEC" not in result.provenance["decoder"]
    assert result.provenance["device"] == "cuda:0"
    assert_same_record(result, expected)


@pytest.mark.parametrize("fault", ["lacks the codec", "other pixels", "no driver"])
def test_a_failing_nvdec_costs_nothing_but_time(fault, plain, simulated, monkeypatch):
    def refuse(*_, hwaccel, **options):
        if hwaccel:
            raise av.error.PermissionError(1, "Operation not permitted")
        return simulated.nvdec.open(*_, **options)

    with monkeypatch.context() as patch:
        if fault == "lacks the codec":
            simulated.nvdec.codecs, reason = set(), "cannot decode this h264"
        elif fault == "other pixels":
            simulated.nvdec.tamper = lambda picture: np.asarray(memoryview(picture.planes[0]))[
                :1
            ].fill(0)
            reason = "differ"
        else:
            patch.setattr(av, "open", refuse)
            reason = "could not start"
        result = lbp_torch.analyze(plain, detectors="clone", decoder="nvdec")
    assert reason in result.provenance["fallback"] and result.provenance["device"] == "cuda:0"
    assert_same_record(result, lbp_torch.analyze(plain, detectors="clone", device="cpu"))
