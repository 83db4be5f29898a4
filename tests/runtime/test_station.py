"""One process for each GPU: as a real process that works on the CPU, and on the simulated GPU."""

import os
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from secrets import token_hex

import numpy as np
import pytest
import torch
from clips import filmed, group, tripod, write_video
from gpu_cases import assert_same_record, copied, out_of_order
from simulated_gpu import GPU

import lbp_torch
from lbp_torch.archive.store.evidence import pack
from lbp_torch.detectors.copy_move.cross_correlation import best_peaks
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.pipeline import helpers
from lbp_torch.pipeline.examine import Examiner
from lbp_torch.pipeline.forks import forked_map
from lbp_torch.pipeline.loaded import load_detectors
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.sources import index_file
from lbp_torch.runtime import graphs, station
from lbp_torch.runtime import remote as remote_module
from lbp_torch.runtime.analyzer import Analyzer
from lbp_torch.runtime.devices import CPU, working_on
from lbp_torch.runtime.remote import GpuProcessError, RemoteGpu
from lbp_torch.runtime.steps import LocalGpu

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it listens on an abstract socket")


def spectra(seed):
    noise = torch.randn(64, 16, 16, generator=torch.Generator().manual_seed(seed))
    noise[32:] += noise[4:36].roll(2 + seed, 1)
    return torch.fft.rfft2(noise).flatten(1).T.contiguous(), 16, 16


def test_workers_share_one_process_which_is_replaced_if_lost_and_ends_with_them(
    tmp_path, monkeypatch, caplog
):
    name = token_hex()
    workers = [RemoteGpu(name, CPU) for _ in range(4)]

    def ask_together():
        with ThreadPoolExecutor(4) as threads:
            answers = threads.map(lambda n: workers[n].run(best_peaks, *spectra(n)), range(4))
            for seed, (answer,) in enumerate(answers):
                assert torch.equal(answer, best_peaks(*spectra(seed))[0]) and answer[0, 0] > 0
        return [own for worker in workers for own in worker._started if own.poll() is None]

    (first,) = ask_together()
    first.kill()
    first.wait()
    (second,) = ask_together()

    def has_own_line(seed):
        return workers[0].run(best_peaks, *spectra(seed)) and workers[0]._line.pid == os.getpid()

    assert all(forked_map(2, has_own_line, range(2)))

    monkeypatch.setattr(helpers, "MIN_FRAMES", 48)
    path = write_video(tmp_path / "a.mp4", filmed(50, forged=range(50)), crf="8")
    settings = make_settings()

    def record(gpu, cores=1):
        examiner = Examiner(detectors=load_detectors(settings, CPU, gpu), cores=cores)
        with working_on(CPU):
            return pack(examiner.examine(index_file(path, settings)).result)

    assert record(workers[0]) == record(workers[0], cores=2) == record(None)
    assert not caplog.records

    for worker in workers[1:]:
        worker.close()
    assert workers[0].run(best_peaks, *spectra(0)) and second.poll() is None
    workers[0].close()
    assert second.wait(30) == 0


@pytest.fixture
def remote(simulated, monkeypatch):
    """Its process is a thread here, so that it has the simulated GPU."""
    started = []

    def start(gpu, listener):
        listener = listener.dup()

        def end():
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()

        def serve():
            with suppress(OSError):
                started[-1].serve(listener)

        started.append(station.Station(gpu.device, replays=True, end=end))
        threading.Thread(target=serve, daemon=True).start()

    monkeypatch.setattr(RemoteGpu, "_start", start)
    monkeypatch.setattr(station, "fault_of", lambda _: None)
    monkeypatch.setattr(station, "faulthandler", station_watchdog := Watchdog())
    gpu = RemoteGpu(name := token_hex(), GPU)
    gpu.name = name
    gpu.stations, gpu.watchdog = started, station_watchdog
    yield gpu
    gpu.close()


class Watchdog:
    is_set = False

    def dump_traceback_later(self, seconds, *, exit, file):
        self.is_set = exit

    def cancel_dump_traceback_later(self):
        self.is_set = False


def through(remote, frames, **options):
    analyzer = Analyzer(make_settings(**options), device="cuda", or_cpu=True, remote=remote)
    return analyzer.frames(ArrayReader(frames, frames_per_second=25))


@pytest.mark.parametrize(
    ("make", "detector"),
    [
        (lambda: filmed(50, forged=range(50)), "removal"),
        (copied, "clone"),
        (lambda: group(4, foreign=2), "splice"),
    ],
    ids=["removal", "clone", "splice"],
)
def test_its_findings_are_the_cpus(make, detector, remote, simulated):
    result = through(remote, make(), detectors=detector)
    expected = lbp_torch.analyze(make(), detectors=detector, device="cpu")
    assert result.findings and result.findings == expected.findings and simulated.launches
    assert result.provenance["device"] == "cuda:0" and "fallback" not in result.provenance


def test_once_its_steps_are_captured_a_frame_costs_the_gpu_little(remote, simulated, caplog):
    def totals():
        moved = np.divide([simulated.bytes["up"], simulated.bytes["down"]], 96 * 128)
        return np.array([simulated.waits.total(), simulated.launches, *moved])

    simulated.rounds = False  # a real GPU rounds a replay as it did the step
    frames = tripod(96, walker=True)
    for _ in range(3):
        through(remote, frames)
    before, result = totals(), through(remote, frames)
    each = (totals() - before) / len(frames)
    assert (each <= (0.95, 0.57, 5.6, 0.17)).all(), each
    assert not caplog.records and len(remote.stations) == 1
    captured = {key[0].__name__ for key in remote.stations[0]._gpu._graphs._graphs}
    assert captured == {"window_scores", "glimpse_logits", "best_peaks", "_ask"}
    assert_same_record(result, lbp_torch.analyze(frames, device="cpu"))


def doubled(values):
    return (2 * values,)


def waits(values):
    return (values * int(values.max()),)


def drifts(values, calls=count(1)):  # noqa: B008
    """Its fifth call is the captured one."""
    return (values + (next(calls) == 5),)


@pytest.mark.parametrize("step", [doubled, waits, drifts])
def test_a_graph_is_replayed_only_if_it_gives_the_steps_answer(step, simulated, caplog):
    gpu = LocalGpu(GPU, replays=True)
    for n in range(1, 7):
        (answer,) = gpu.run(step, torch.full((3,), n))
        assert answer[0] == {doubled: 2 * n, waits: n * n, drifts: n}[step]
    assert bool(gpu._graphs._graphs) == (step is doubled) == (not caplog.records)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
def test_the_process_and_its_graphs_on_cuda(caplog):
    remote, frames = RemoteGpu(token_hex(), GPU), tripod(96, walker=True)
    results = [through(remote, frames) for _ in range(5)]
    remote.close()
    assert results[-1] == results[0] and "fallback" not in results[-1].provenance
    assert "CUDA graphs are not used" not in caplog.text
    assert_same_record(results[-1], lbp_torch.analyze(frames, device="cpu"))


def full(_):
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.parametrize(
    ("faults", "processes"),
    [
        ({"fft_irfft2": full}, 1),
        ({"fft_irfft2": out_of_order}, 1),
        ({"fft_irfft2": out_of_order, "ones": out_of_order}, 2),
    ],
    ids=["memory", "passing", "lasting"],
)
def test_a_failed_step_leaves_its_file_to_the_cpu_and_the_next_has_the_gpu(
    faults, processes, remote, simulated
):
    simulated.faults |= faults
    failed = through(remote, copied(), detectors="clone")
    simulated.faults.clear()
    after = through(remote, copied(), detectors="clone")
    assert "The GPU stopped" in failed.provenance["fallback"]
    assert (failed.provenance["device"], after.provenance["device"]) == ("cpu", "cuda:0")
    assert failed.findings == after.findings and len(remote.stations) == processes


def test_a_step_that_hangs_is_not_tried_again(remote, simulated, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(remote_module, "HUNG_SECONDS", 0.5)
    monkeypatch.setattr(remote_module, "_PATIENCE_SECONDS", 1)
    simulated.faults["fft_irfft2"] = lambda same: released.wait() and same
    try:
        result = through(remote, copied(), detectors="clone")
    finally:
        released.set()
        remote.stations[0]._thread.shutdown()
    assert result.findings and result.provenance["device"] == "cpu"
    assert len(remote._losses) == 3 and len(set(remote._losses)) == 1


def test_after_many_shapes_the_graphs_start_afresh(simulated, monkeypatch):
    monkeypatch.setattr(graphs, "_MAX_SHAPES", 4)
    gpu = LocalGpu(GPU, replays=True)
    for length in range(1, 7):
        for _ in range(4):
            assert gpu.run(doubled, torch.ones(length))[0].sum() == 2 * length
    assert [key[1][0] for key in gpu._graphs._graphs] == [(5,), (6,)]


def test_a_gpu_that_fails_its_check_takes_no_step(remote, simulated, monkeypatch):
    monkeypatch.setattr(station, "fault_of", lambda _: "its sums differed")
    provenance = through(remote, copied(), detectors="clone").provenance
    assert provenance["device"] == "cpu" and "its sums differed" in provenance["fallback"]
    with pytest.raises(GpuProcessError):
        remote.run(best_peaks, *spectra(0))
    assert not simulated.launches


def test_a_step_runs_under_the_watchdog(remote, simulated):
    seen = []
    simulated.faults["fft_irfft2"] = lambda same: seen.append(remote.watchdog.is_set) or same
    remote.run(best_peaks, *spectra(0))
    assert seen == [True] and not remote.watchdog.is_set


def test_a_process_that_cannot_start_is_not_tried_for_ever(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/nowhere/python")
    gpu = RemoteGpu(token_hex(), CPU)
    assert "could not be reached" in gpu.fault()
    with pytest.raises(GpuProcessError, match="too often"):
        gpu.run(best_peaks, *spectra(0))


def test_neither_side_talks_to_another_user(remote, monkeypatch):
    assert remote.fault() is None
    monkeypatch.setattr(os, "geteuid", lambda own=os.geteuid(): own + 1)  # noqa: B008
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect(remote._address)
        assert stranger.recv(1) == b""
    assert "another user" in RemoteGpu(remote.name, GPU).fault()
