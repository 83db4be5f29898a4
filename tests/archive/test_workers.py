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

import faults
import psutil
import pytest
from clips import noisy_frames, write_video

from lbp_torch.archive.pool import Pool
from lbp_torch.archive.worker import Worker

SCAN = [sys.executable, "-m", "lbp_torch.scan", "--method", "paper", "--detectors", "removal"]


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


def test_our_own_bug_is_named_as_such_and_its_traceback_is_logged(caplog):
    with Pool(lambda: [Worker(0, stall_seconds=30)]) as pool:
        (done,) = pool.each([faults.bug])
    assert "IndexError" in done.outcome.reason and "fault in lbp-torch" in done.outcome.reason
    assert 'faults.py", line' in caplog.text and "The GPU stopped." in caplog.text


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
    subprocess.run([*command, "--include", "00.mp4"], capture_output=True)
    assert json.loads((tmp_path / "totals.json").read_text())["complete"]
    for stop in (signal.SIGKILL, signal.SIGHUP, signal.SIGTERM):
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as scan:
            scan.stderr.readline()
            workers = psutil.Process(scan.pid).children(recursive=True)
            (os.kill if stop == signal.SIGKILL else os.killpg)(scan.pid, stop)
            assert scan.wait() == (-stop if stop == signal.SIGKILL else 2)
            assert workers and gone(workers)
        totals = json.loads((tmp_path / "totals.json").read_text())
        assert not totals["complete"] and not totals["status"]["failed"]
    assert 4 <= totals["files"] < 24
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
                assert any("archive.serve" in " ".join(p.cmdline()) for p in second)
                kill(nodes.pop())
                scan.communicate(timeout=120)
            assert (tmp_path / "results.jsonl").read_bytes() == expected
            first = psutil.Process(nodes[0].pid).children(recursive=True)
            assert gone(
                [p for p in first if p.is_running() and "archive.serve" in " ".join(p.cmdline())]
            )
        finally:
            for node in nodes:
                kill(node)
