"""A GPU that cannot be used is named, and never costs a file its result."""

import warnings

import pytest
import torch
from clips import tripod

import lbp_torch
from lbp_torch.archive import tasks
from lbp_torch.archive.worker import NoRoomError
from lbp_torch.pipeline.examine import Examiner
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.provenance import provenance_of, settings_hash_of
from lbp_torch.runtime import analyzer
from lbp_torch.runtime.devices import CPU, working_on
from lbp_torch.runtime.remote import RemoteGpu

TOO_OLD = "The NVIDIA driver on your system is too old (found version 12020). Please update it."
SETTINGS = make_settings(detectors="clone", decoder="nvdec")


def broken(*_):
    raise RuntimeError("CUDA error: an illegal memory access was encountered")


@pytest.mark.parametrize("first_time", [True, False])
def test_too_old_a_driver_is_named_in_the_record(first_time, monkeypatch):
    def is_available():
        if first_time:
            warnings.warn(f"CUDA initialization: {TOO_OLD}", stacklevel=1)
        return False

    def init():
        raise RuntimeError(TOO_OLD)

    for name, stand_in in {"is_available": is_available, "init": init}.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    provenance = lbp_torch.analyze(tripod(20), detectors="clone").provenance
    assert (
        provenance["device"] == "cpu" and "too old (found version 12020)" in provenance["fallback"]
    )
    assert (
        "fallback" not in lbp_torch.analyze(tripod(20), detectors="clone", device="cpu").provenance
    )
    with pytest.raises(lbp_torch.SettingsError, match="too old"):
        lbp_torch.analyze(tripod(20), device="cuda")


def test_a_machine_without_a_gpu_has_nothing_to_explain(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert "fallback" not in lbp_torch.analyze(tripod(20), detectors="clone").provenance


@pytest.fixture
def worker(monkeypatch):
    """Makes a slot's analyzer, on three large GPUs that other programs have nearly filled."""
    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: 3,
        "set_device": lambda _: None,
        "mem_get_info": lambda _: (7 << 30, 80 << 30),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)

    def analyzer_of(slot, settings=SETTINGS, device="auto", scan=None):
        setup = tasks.Setup(
            settings=settings,
            settings_hash=settings_hash_of(provenance_of(settings)),
            device=device,
            may_decline=True,
            nvdec_streams=1,
            scan=scan,
        )
        return tasks._analyzer(setup, slot)

    yield analyzer_of
    tasks._analyzer.cache_clear()
    tasks._has_room.cache_clear()


def test_workers_take_the_gpus_in_turn_while_there_is_free_memory(worker, monkeypatch):
    monkeypatch.setattr(analyzer, "fault_of", lambda _: None)
    analyzers = [worker(slot) for slot in range(6)]
    assert [own.device.index for own in analyzers] == [0, 1, 2, 0, 1, 2]
    assert [own.uses_nvdec for own in analyzers] == [True] * 3 + [False] * 3
    assert worker(5) is analyzers[5]
    with pytest.raises(NoRoomError):
        worker(6)


@pytest.mark.parametrize("call", ["set_device", "mem_get_info"])
def test_a_gpu_that_cannot_even_be_chosen_leaves_the_work_to_the_cpu(call, worker, monkeypatch):
    monkeypatch.setattr(torch.cuda, call, broken)
    monkeypatch.setattr(analyzer, "fault_of", lambda _: "it is broken")
    assert worker(0).device == CPU


def test_a_scans_workers_share_each_gpus_process_and_the_rest_use_their_cores(worker, monkeypatch):
    monkeypatch.setattr(RemoteGpu, "fault", lambda _: None)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: pytest.fail("CUDA was started"))
    shared = {"scan": "name", "settings": make_settings(detectors="clone")}
    first, second, fourth, last, spare = (worker(slot, **shared) for slot in (0, 1, 3, 47, 48))
    assert [own.provenance["device"] for own in (first, second, last, spare)] == [
        *("cuda:0", "cuda:1", "cuda:2", "cpu")
    ]
    assert first.detectors.gpu is fourth.detectors.gpu is not second.detectors.gpu
    assert first.detectors.device == CPU and spare.detectors.gpu is None
    assert worker(48, device="cuda", **shared).detectors.gpu is first.detectors.gpu


@pytest.mark.parametrize("options", [{"decoder": "nvdec"}, {"method": "paper"}])
def test_what_needs_its_frames_on_the_gpu_keeps_a_context_of_its_own(options, worker, monkeypatch):
    monkeypatch.setattr(analyzer, "fault_of", lambda _: None)
    own = worker(0, scan="name", settings=make_settings(detectors="clone", **options))
    assert own.detectors.device.type == "cuda"


def test_a_gpu_that_cannot_even_be_emptied_leaves_the_file_to_the_cpu(
    worker, plain_video, monkeypatch
):
    def examine(self, *given, real=Examiner.examine):
        return real(self, *given) if self.detectors.device == CPU else broken()

    monkeypatch.setattr(analyzer, "fault_of", lambda _: None)
    monkeypatch.setattr(analyzer, "working_on", lambda _: working_on(CPU))
    monkeypatch.setattr(Examiner, "examine", examine)
    monkeypatch.setattr(torch.cuda, "empty_cache", broken)
    result = worker(3).file(plain_video)
    assert result.status == "ok" and "stopped with RuntimeError" in result.provenance["fallback"]
