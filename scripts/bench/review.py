"""How soon the review's pages and frames come, and what a comparison costs."""

import json
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from urllib.request import urlopen

import av
import numpy as np
from playwright.sync_api import sync_playwright

import lbp_torch
from bench.clips import decode_only
from lbp_torch.archive.locations import Stamp
from lbp_torch.archive.resources import keep_freed_memory
from lbp_torch.archive.store.opening import open_store
from lbp_torch.archive.store.rows import Analysis, Sighting
from lbp_torch.media.index import read_index
from lbp_torch.media.saved_packets import save_tables
from lbp_torch.report.layout import page_name
from lbp_torch.report.review.server import ReviewServer

RESULTS, HOUR_FRAMES = 100_000, 108_000


def report_comparison(clip: Path) -> None:
    keep_freed_memory()
    lbp_torch.compare(clip, clip)  # start-up
    times = [time.process_time()]
    for work in (decode_only, lambda own: lbp_torch.compare(own, own), decode_only):
        work(clip)
        times.append(time.process_time())
    before, comparing, after = np.diff(times)
    print(f"\nCompare: {comparing / (before + after):.2f} times the decoding of both copies")


def report_review(clip: Path) -> None:
    """One real result stands for 100,000 files, and for the clip looped to an hour."""
    out, hour = clip.with_name("review"), clip.with_name("hour.mp4")
    with av.open(clip) as container:
        loops = -(-HOUR_FRAMES // container.streams.video[0].frames)
    command = ["ffmpeg", "-v", "error", "-stream_loop", str(loops - 1), "-i", clip, "-c", "copy"]
    subprocess.run([*command, hour], check=True)
    lbp_torch.scan_archive(clip, out=out, detectors="continuity", device="cpu")
    _fill(out, hour)
    started, server = time.monotonic(), ReviewServer(out, 0)
    print(f"\nReview of {RESULTS:,} results: it starts in {time.monotonic() - started:.1f} s")
    threading.Thread(target=server.run, daemon=True).start()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for when in ("at first", "after a mark or a new result"):
            started = time.monotonic()
            page.goto(server.address)
            page.wait_for_selector("#rows tr")
            print(f"The overview opens in {time.monotonic() - started:.2f} s {when}")
            page.goto("about:blank")
            with server.desk.writing() as store:
                store.put("revision", store.revision + 1)
    address, times = server.address.replace("index.html", f"files/{page_name(hour)}/frame"), []
    for frame in np.random.default_rng(0).integers(HOUR_FRAMES, size=20).tolist():
        started = time.monotonic()
        with urlopen(f"{address}?frame={frame}") as response:
            response.read()
            if json.loads(response.headers["Frame"])["frame"] != frame:
                sys.exit(f"frame {frame} was not the one shown")
        times.append(time.monotonic() - started)
    print(f"A frame of the hour: first {times[0]:.2f} s, the slowest of 20 in {max(times):.2f} s")


def _fill(out: Path, hour: Path) -> None:
    with open_store(out) as store:
        file, stream = next(store.listed()), read_index(hour).main
        settings_hash = store.known(file.location).settings_hash
        store._database.execute("PRAGMA synchronous = OFF")
        store._database.execute("PRAGMA journal_mode = MEMORY")
        streams = [replace(own, frames=stream.frame_count) for own in file.result.streams]
        long = replace(file.result, sha256="f" * 64, frames=stream.frame_count, streams=streams)
        analysis = replace(Analysis.bare(long), packets=save_tables({stream.index: stream.packets}))
        seen = Sighting(path=hour, location=hour, stamp=Stamp.of(hour.stat()), sha256=long.sha256)
        store.add(seen, analysis, settings_hash)
        record = file.analysis.record
        for number in range(RESULTS):
            path = out / f"camera-{number // 1000:03}" / f"2026-05-{number:06}.mp4"
            own = Analysis(record=record.replace(file.result.sha256, sha256 := f"{number:064x}"))
            store.add(
                Sighting(path=path, location=path, stamp=None, sha256=sha256), own, settings_hash
            )
