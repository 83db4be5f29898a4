"""Resuming, and faults in single files."""

import os
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from lbp_torch import InputError, OutputError
from lbp_torch.archive import growth
from lbp_torch.archive.locations import Stamp
from lbp_torch.archive.pool import LostError
from lbp_torch.archive.worker import Failure, NoRoomError
from lbp_torch.pipeline import provenance


def test_a_rerun_reads_only_what_is_new_or_changed(archive):
    Path("in/notes.txt").write_text("Cameras checked on Monday.\n" * 50)
    first = archive.scan()
    assert archive.scan() == first and archive.hashed == [] and archive.totals["ignored"] == 1
    assert archive.totals["hours_examined"] == 1.5

    before = Path("in/a.mp4").stat()
    Path("in/a.mp4").write_text("9")
    os.utime("in/a.mp4", ns=(before.st_atime_ns, before.st_mtime_ns))  # same size, same date
    Path("in/b.mp4").rename("in/deep/moved.mp4")
    records = archive.scan()
    assert (sorted(archive.hashed), archive.analysed) == (["a.mp4", "moved.mp4"], ["a.mp4"])
    assert list(records) == ["in/a.mp4", "in/deep/C.MP4", "in/deep/moved.mp4"]


def test_other_settings_are_analysed_and_earlier_results_are_kept(archive):
    first = archive.scan()
    assert list(archive.scan("in/deep", sensitivity="low")) == ["in/deep/C.MP4"]
    assert archive.analysed == ["C.MP4"]
    assert archive.scan() == first and archive.analysed == []


def test_identical_content_is_analysed_once(archive):
    for number in range(6):
        Path(f"in/copy{number}.mp4").write_text("22")
    records = archive.scan(workers=4)
    assert len(archive.analysed) == 3 and [r["frames"] for r in records.values()].count(2) == 7


def test_only_failures_are_tried_again(archive):
    archive.meddle = lambda path: path.name == "b.mp4" and Failure("It crashed.")
    assert archive.scan()["in/b.mp4"]["reasons"] == ["It crashed."]
    archive.meddle = lambda path: None
    assert archive.scan()["in/b.mp4"]["status"] == "ok" and archive.analysed == ["b.mp4"]
    assert sqlite3.connect("out/scan.sqlite").execute(
        "SELECT count(*) FROM analyses"
    ).fetchone() == (3,)


def test_files_that_change_or_vanish_during_the_scan(archive):
    def meddle(path):
        if path.name == "C.MP4":
            path.unlink()
        elif path.name == "b.mp4" or path.stat().st_size == 1:
            path.write_text(path.read_text() + "more")

    archive.meddle = meddle
    records = archive.scan().values()
    assert [(r["status"], r["frames"]) for r in records] == [
        ("ok", 5),
        ("failed", 0),
        ("unreadable", 0),
    ]


@pytest.mark.parametrize(
    ("error", "times", "status"),
    [(LostError, 2, "ok"), (LostError, 3, "failed"), (NoRoomError, 1, "ok")],
)
def test_a_lost_or_surplus_worker_hands_its_file_on(archive, error, times, status):
    def meddle(path):
        if path.name == "a.mp4" and archive.analysed.count("a.mp4") <= times:
            raise error("gone")

    archive.meddle = meddle
    assert archive.scan()["in/a.mp4"]["status"] == status


def test_changed_code_is_noticed_without_a_new_version(archive, monkeypatch):
    Path("code/ops").mkdir(parents=True)
    Path("code/ops/lbp.py").write_text("RADIUS = 8")
    monkeypatch.setattr(provenance, "_PACKAGE", Path("code"))
    monkeypatch.setattr(provenance, "code_sha256", provenance.code_sha256.__wrapped__)
    archive.scan()
    archive.scan()
    assert archive.analysed == []
    Path("code/ops/lbp.py").write_text("RADIUS = 9")
    archive.scan()
    assert len(archive.analysed) == 3 and archive.changes == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how a file is open")
def test_a_file_that_a_recorder_holds_open_is_not_stored_as_finished(archive):
    program = "f = open('in/a.mp4', 'a'); print(flush=True); input(); f.write('more')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as recorder:
        recorder.stdout.readline()
        growth._open_for_writing.cache_clear()
        record = archive.scan()["in/a.mp4"]
        recorder.communicate(b"\n")
    assert record["status"] == "failed" and "open for writing" in record["reasons"][0]
    assert archive.scan()["in/a.mp4"]["frames"] == 5
    assert ("in/a.mp4", "changed") not in archive.changes


def test_a_file_written_in_bursts_has_not_settled(tmp_path, monkeypatch):
    path = tmp_path / "a.ts"
    path.write_text("first")
    stamp, burst = Stamp.of(path.stat()), threading.Thread(target=path.write_text, args=["second"])
    monkeypatch.setattr(time, "sleep", lambda _: (burst.start(), burst.join()))
    assert not growth.has_settled(path, stamp)
    os.utime(path, (0, 0))
    assert growth.has_settled(path, Stamp.of(path.stat()))  # and with no wait, or it would raise


def test_an_empty_mount_leaves_the_earlier_list_and_names_what_is_missing(archive):
    first = archive.scan()
    Path("in").rename("away")
    Path("in").mkdir()
    with pytest.raises(
        InputError, match=r"no media files.* 3 that were scanned before are missing"
    ):
        archive.scan()
    assert archive.records == first and not archive.totals["complete"]
    assert len(archive.changes) == archive.totals["missing"] == 3
    Path("in").rmdir()
    Path("away").rename("in")
    assert archive.scan() == first and archive.hashed == []
    assert [change for _, change in archive.changes] == ["new"] * 3


def test_a_full_disk_is_named_and_the_store_resumes(archive, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        database = real(*arguments, **options)
        database.execute("PRAGMA max_page_count = 40")
        return database

    for number in range(120):
        Path(f"in/{number}.mp4").write_text(f"clip {number}")
    with monkeypatch.context() as patch, pytest.raises(OutputError, match="disk is full"):
        patch.setattr(sqlite3, "connect", connect)
        archive.scan()
    assert len(archive.scan()) == 123 and 0 < len(archive.analysed) < 123
