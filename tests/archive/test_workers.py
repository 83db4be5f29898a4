import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import faults
import psutil
import pytest
import torch
from clips import noisy_frames, write_video

from lbp_torch.archive import tasks
from lbp_torch.archive.worker import NoRoomError, Worker
from lbp_torch.core.settings import Settings
from lbp_torch.pipeline.provenance import provenance_of, recipe_of
from lbp_torch.runtime import analyzer as analysis

SCAN = [sys.executable, "-m", "lbp_torch.scan", "--method", "paper", "--detectors", "removal"]
SETTINGS = Settings(method="paper", detectors=("removal",))
SETUP = {"settings": SETTINGS, "recipe": recipe_of(provenance_of(SETTINGS)), "may_decline": True}


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (faults.crash, "SIGSEGV"),
        (faults.killed_for_memory, "memory runs out"),
        (faults.out_of_memory, "too little memory"),
        (faults.stall, "no progress for 1 seconds"),
    ],
)
def test_a_fault_costs_one_task_and_its_process(task, cause):
    worker = Worker(0, stall_seconds=1)
    before = worker.run(faults.own_pid)
    assert cause in worker.run(task).reason
    after = worker.run(faults.own_pid)
    worker.close()
    assert before != after and not psutil.pid_exists(before) and not psutil.pid_exists(after)


def test_a_long_task_is_not_a_stall():
    worker = Worker(0, stall_seconds=1)
    assert worker.run(faults.long_but_alive) == "done"
    worker.close()


def test_workers_take_the_gpus_in_turn_while_they_have_room(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(analysis, "fault_of", lambda _: None)
    card = SimpleNamespace(total_memory=7 * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    settings = Settings(detectors=("clone",), decoder="nvdec")
    recipe = recipe_of(provenance_of(settings))
    setup = tasks.Setup(
        settings=settings, recipe=recipe, device="cuda", may_decline=True, nvdec_streams=1
    )
    analyzers = [tasks._analyzer(setup, seat) for seat in range(6)]
    assert [analyzer.device.index for analyzer in analyzers] == [0, 1, 2, 0, 1, 2]
    assert [analyzer.uses_nvdec for analyzer in analyzers] == [True] * 3 + [False] * 3
    assert tasks._analyzer(setup, 0) is analyzers[0]
    with pytest.raises(NoRoomError):
        tasks._analyzer(setup, 6)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """A folder, and the results of an undisturbed scan of it."""
    folder = tmp_path_factory.mktemp("clips")
    for seed in range(24):
        write_video(
            folder / f"{seed:02}.mp4", noisy_frames(60, seed=seed), crf="8", preset="ultrafast"
        )
    out = tmp_path_factory.mktemp("undisturbed")
    subprocess.run([*SCAN, folder, "--out", out, "--workers", "1"], capture_output=True)
    return folder, (out / "results.jsonl").read_bytes()


def gone(processes):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        if not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes):
            return True
        time.sleep(0.1)
    return False


def test_a_stopped_scan_leaves_no_worker_and_resumes_to_the_same_results(clips, tmp_path):
    folder, expected = clips
    command = [*SCAN, folder, "--out", tmp_path, "--workers", "1"]
    for stop in (signal.SIGKILL, signal.SIGTERM):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as scan:
            scan.stderr.readline()
            workers = psutil.Process(scan.pid).children(recursive=True)
            scan.send_signal(stop)
            assert scan.wait() == (-stop if stop == signal.SIGKILL else 2)
            assert workers and gone(workers)
    totals = json.loads((tmp_path / "totals.json").read_text())
    assert not totals["complete"] and 2 <= totals["files"] < 24
    done = subprocess.run(command, capture_output=True, text=True)
    assert f"{totals['files']} already known" in done.stdout
    assert (tmp_path / "results.jsonl").read_bytes() == expected


def test_ray_loses_nothing_when_a_node_is_killed(clips, tmp_path):
    pytest.importorskip("ray")
    folder, expected = clips
    # Ray swaps 127.0.0.1 for the machine's outward address, but leaves its neighbours alone.
    with socket.create_server(("127.0.0.2", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_worker_niceness": "0",  # or the other tests would starve the workers
        "RAY_health_check_period_ms": "500",
        "RAY_health_check_failure_threshold": "4",
    }
    start = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
    start += ["--node-ip-address=127.0.0.2", "--object-store-memory=100000000"]
    nodes = []

    def add_node(*options):
        node = subprocess.Popen(
            [*start, *options],
            env=environment | {"PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            text=True,
        )
        nodes.append(node)
        assert any("block forever" in line for line in node.stdout)

    def kill(node):
        family = [psutil.Process(node.pid), *psutil.Process(node.pid).children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.communicate()
        return family

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # short, for sockets
        try:
            add_node(
                "--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={scratch}"
            )
            add_node(f"--address=127.0.0.2:{port}")
            command = [*SCAN, folder, "--out", tmp_path, "--ray", f"127.0.0.2:{port}"]
            with subprocess.Popen(
                command, env=environment, stderr=subprocess.PIPE, text=True
            ) as scan:
                assert any(line.startswith("2/24") for line in scan.stderr)
                second = psutil.Process(nodes[1].pid).children(recursive=True)
                assert any("spawn_main" in " ".join(p.cmdline()) for p in second)
                kill(nodes.pop())
                scan.communicate(timeout=120)
            assert (tmp_path / "results.jsonl").read_bytes() == expected
            first = psutil.Process(nodes[0].pid).children(recursive=True)
            assert gone(
                [p for p in first if p.is_running() and "spawn_main" in " ".join(p.cmdline())]
            )
        finally:
            for node in nodes:
                kill(node)
