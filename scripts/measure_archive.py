"""Make the figures in docs/archives.md and speed.md, on files made here. Needs ffmpeg.

python scripts/measure_archive.py [kill] [kill-ray] [memory] [memory-paper] [part] [rerun] [workers]
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from shutil import which

import psutil
from playwright.sync_api import sync_playwright

from bench.clips import SIZES, make_clip
from lbp_torch.archive.locations import Stamp
from lbp_torch.archive.store.opening import open_store
from lbp_torch.archive.store.rows import Analysis, Sighting

SCAN = [sys.executable, "-m", "lbp_torch.scan"]
KILLS = 20


def make_video(path: Path, size: str, seconds: float, seed: int = 0) -> None:
    """A drifting pattern under noise, which never repeats."""
    source = f"gradients=s=320x180:r=30:d={seconds}:n=8:speed=0.004:seed={seed}"
    filters = f"format=yuv420p,noise=c0s=14:c0f=t:c0_seed={seed},scale={size}:flags=fast_bilinear"
    rate = "8M" if size == "1920x1080" else "1M"
    options = ["-vf", filters, "-preset", "ultrafast", "-b:v", rate]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, *options, path], check=True
    )


def make_clips(folder: Path, count: int, seconds: float) -> Path:
    folder.mkdir()
    for seed in range(count):
        make_video(folder / f"{seed:03}.mp4", "320x180", seconds, seed + 1)
    return folder


def timed(*arguments: object) -> float:
    start = time.monotonic()
    done = subprocess.run([*SCAN, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode > 1:
        raise RuntimeError(done.stderr)
    return time.monotonic() - start


def kill(scratch: Path, *options: str) -> None:
    clips, rng = make_clips(scratch / "in", 100, 1), random.Random(0)
    quick = ["--detectors", "clone,timeline", "--workers", "2"]
    timed(clips, "--out", scratch / "calm", *quick)
    killed = survivors = 0
    while killed < KILLS:
        command = [*SCAN, clips, "--out", scratch / "killed", *quick, *options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as scan:
            # Some kills fall in the start-up, and the rest among the commits.
            if rng.random() < 0.3:
                time.sleep(rng.uniform(0.1, 3))
            elif any(b" files" in line for line in scan.stderr):
                time.sleep(rng.uniform(0, 0.15))
            if scan.poll() is not None:
                raise RuntimeError(f"the scan ended after only {killed} kills")
            family = list(filter(is_worker, psutil.Process(scan.pid).children(recursive=True)))
            scan.kill()
        killed += 1
        deadline = time.monotonic() + 30
        while (alive := sum(map(is_alive, family))) and time.monotonic() < deadline:
            time.sleep(0.1)
        survivors += alive
    timed(clips, "--out", scratch / "killed", *quick, *options)
    calm, after = ((scratch / name / "results.jsonl").read_bytes() for name in ("calm", "killed"))
    print(f"{killed} kills {options}: same results: {calm == after}; survivors: {survivors}")


def is_worker(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return "archive.serve" in " ".join(process.cmdline())
    return False


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def memory(scratch: Path, *options: str) -> None:
    """The hour is the benchmark's recording, looped. The report's pictures are included."""
    recording, hour = make_clip(scratch / "a.mp4", SIZES["1080p-recording"]), scratch / "hour.mp4"
    loop = ["-stream_loop", "71", "-i", recording, "-c", "copy", hour]
    subprocess.run(["ffmpeg", "-v", "error", *loop], check=True)
    peak = cpu = 0.0
    command = [*SCAN, hour, "--out", scratch / "out", "--workers", "1", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as scan:
        while scan.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for worker in psutil.Process(scan.pid).children():
                    peak = max(peak, worker.memory_info().rss)
                    cpu = max(cpu, sum(worker.cpu_times()[:2]))
            time.sleep(0.05)
    print(
        f"An hour of 1080p {options}: the worker's peak is {peak / 1e6:.0f} MB; {cpu:.0f} s of CPU"
    )


def part(scratch: Path) -> None:
    """The hour is the minute sixty times over, so that both scans examine the same pictures."""
    minute, hour = scratch / "minute.mp4", scratch / "hour.mp4"
    make_video(minute, "854x480", 60)
    loop = ["-stream_loop", "59", "-i", minute, "-c", "copy", hour]
    subprocess.run(["ffmpeg", "-v", "error", *loop], check=True)
    whole = timed(minute, "--out", scratch / "whole")
    stretch = timed(hour, "--out", scratch / "stretch", "--from", "30:00", "--to", "31:00")
    print(f"A file of one minute: {whole:.1f} s. A minute out of an hour: {stretch:.1f} s")


def rerun(scratch: Path) -> None:
    """Stores one real result under 100,000 distinct files, which would take hours to scan."""
    clips, out = make_clips(scratch / "in", 3, 1), scratch / "out"
    timed(clips, "--out", out)
    print(f"A rerun of 3 files: {timed(clips, '--out', out):.1f} s")
    with open_store(out) as store:
        file = next(store.listed())
        settings_hash = store.known(file.location).settings_hash
        store._database.execute("PRAGMA synchronous = OFF")
        for number in range(100_000):
            path = clips / f"camera-{number // 1000:03}" / f"2026-05-{number:06}.mp4"
            path.parent.mkdir(exist_ok=True)
            path.touch()
            result = replace(file.result, sha256=f"{number:064x}", score=number % 500 / 1000)
            analysis = replace(Analysis.bare(result), scores=file.analysis.scores)
            stamp = Stamp.of(path.stat())
            seen = Sighting(path=path, location=path, stamp=stamp, sha256=result.sha256)
            store.add(seen, analysis, settings_hash)
    print(f"Writing the outputs for 100,000 files: {timed(clips, '--out', out):.1f} s")
    print(f"A rerun with nothing to do: {timed(clips, '--out', out):.1f} s")
    files = json.loads((out / "totals.json").read_text())["files"]
    print(f"The store takes {(out / 'scan.sqlite').stat().st_size / files:.0f} bytes a file")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
        start = time.monotonic()
        page.goto((out / "report/index.html").as_uri())
        page.wait_for_selector("#rows tr")
        print(
            f"The overview opens in {time.monotonic() - start:.1f} s: {page.inner_text('#shown')}"
        )


def workers(scratch: Path) -> None:
    clips = make_clips(scratch / "in", 32, 8)
    one, two = (timed(clips, "--out", scratch / n, "--workers", n) for n in "12")
    print(f"One worker: {one:.0f} s. Two: {two:.0f} s, {one / two:.2f} times as fast")


CHECKS: dict[str, Callable[[Path], None]] = {
    "kill": kill,
    "kill-ray": lambda scratch: kill(scratch, "--ray", "local"),
    "memory": memory,
    "memory-paper": lambda scratch: memory(scratch, "--method", "paper", "--detectors", "removal"),
    "part": part,
    "rerun": rerun,
    "workers": workers,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKS:
        with tempfile.TemporaryDirectory() as folder:
            CHECKS[name](Path(folder))
