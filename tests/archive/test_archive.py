"""The scan's bookkeeping, with a stand-in for the analysis so that no worker has to start."""

import json
import os
import sqlite3
from pathlib import Path

import pytest

from lbp_torch.archive import resources
from lbp_torch.archive.discovery import Stamp, Walker, read_file_list
from lbp_torch.archive.output import own_paths, totals_of, write_results
from lbp_torch.archive.pool import LostError, Pool
from lbp_torch.archive.scanner import Scanner
from lbp_torch.archive.store import Analysis, open_store
from lbp_torch.archive.tasks import Changed, Identify, Setup
from lbp_torch.archive.worker import Failure, NoRoomError
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Result, Status, Verdict
from lbp_torch.core.settings import Settings

OUT = Path("in/out")


class Archive:
    """Scans `in`, and records which files were read and which analysed."""

    def __init__(self):
        self.hashed, self.analysed, self.meddle = [], [], lambda path: None

    def scan(self, *paths, recipe="first", seats=2, **filters):
        self.hashed.clear()
        self.analysed.clear()
        setup = Setup(settings=Settings(), device="cpu", recipe=recipe, may_decline=True)
        files = Walker(skip=own_paths(OUT), **filters).walk(map(Path, paths or ["in"]))
        with open_store(OUT, create=True) as store, Pool(lambda: [self] * seats) as pool:
            Scanner(store, pool, setup, {}, self).run(files, [list(paths), recipe])
            write_results(store)
            self.totals = totals_of(store)
        lines = (OUT / "results.jsonl").read_text().splitlines()
        return {record["path"]: record for record in map(json.loads, lines)}

    def run(self, task, progress):
        if isinstance(task, Identify):
            self.hashed.append(task.location.name)
            return task(0, progress)
        self.analysed.append(task.location.name)
        if outcome := self.meddle(task.location):
            return outcome
        if not task.location.exists() or Stamp.of(task.location.stat()) != task.identity.stamp:
            return Changed()
        result = Result(
            path=None,
            sha256=task.identity.sha256,
            status=Status.OK,
            verdict=Verdict.NO_EVIDENCE,
            frames=task.identity.stamp.size,
        )
        return Analysis(record=result.to_dict(), scores={})

    def ignore(self, *_):
        pass

    wait_until_ready = close = finished = tick = ignore


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/deep").mkdir(parents=True)
    for name, content in {"a.mp4": "1", "b.mp4": "22", "deep/C.MP4": "333"}.items():
        Path("in", name).write_text(content)
    return Archive()


def test_a_rerun_reads_only_what_is_new_or_changed(archive):
    Path("in/notes.txt").write_text("Cameras checked on Monday.\n" * 50)
    first = archive.scan()
    assert archive.scan() == first and archive.hashed == [] and archive.totals["ignored"] == 1

    before = Path("in/a.mp4").stat()
    Path("in/a.mp4").write_text("9")
    os.utime("in/a.mp4", ns=(before.st_atime_ns, before.st_mtime_ns))  # same size, same date
    Path("in/b.mp4").rename("in/deep/moved.mp4")
    records = archive.scan()
    assert (sorted(archive.hashed), archive.analysed) == (["a.mp4", "moved.mp4"], ["a.mp4"])
    assert list(records) == ["in/a.mp4", "in/deep/C.MP4", "in/deep/moved.mp4"]


def test_other_settings_are_analysed_and_earlier_results_are_kept(archive):
    first = archive.scan()
    assert list(archive.scan("in/deep", recipe="second")) == ["in/deep/C.MP4"]
    assert archive.analysed == ["C.MP4"]
    assert archive.scan() == first and archive.analysed == []


def test_identical_content_is_analysed_once(archive):
    for number in range(6):
        Path(f"in/copy{number}.mp4").write_text("22")
    records = archive.scan(seats=4)
    assert len(archive.analysed) == 3 and [r["frames"] for r in records.values()].count(2) == 7


def test_only_failures_are_tried_again(archive):
    archive.meddle = lambda path: path.name == "b.mp4" and Failure("It crashed.")
    assert archive.scan()["in/b.mp4"]["reasons"] == ["It crashed."]
    archive.meddle = lambda path: None
    assert archive.scan()["in/b.mp4"]["status"] == "ok" and archive.analysed == ["b.mp4"]
    assert sqlite3.connect(OUT / "scan.sqlite").execute(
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


def test_awkward_entries(archive):
    Path("in/deep/loop").symlink_to("..")
    Path("in/broken.mp4").symlink_to("nowhere")
    Path("in/self.avi").symlink_to("self.avi")
    os.mkfifo("in/pipe.mp4")
    os.mkfifo("in/pipe")
    Path(os.fsdecode(b"in/caf\xe9.mp4")).write_text("4444")
    (OUT / "report").mkdir(parents=True)
    (OUT / "report/clip.webm").write_text("ours")
    (OUT / "theirs.mp4").write_text("55555")
    records = archive.scan()
    assert {
        path: r["status"] for path, r in records.items() if r["status"] != "ok"
    } == dict.fromkeys(["in/broken.mp4", "in/pipe.mp4", "in/self.avi"], "unreadable")
    assert len(records) == 8 and {"in/caf\udce9.mp4", "in/out/theirs.mp4"} < set(records)
    assert archive.scan() == records and archive.totals["ignored"] == 1


def test_an_unreadable_folder_gets_a_result_until_it_can_be_read(archive, monkeypatch):
    def iterdir(path, real=Path.iterdir):
        if path.name == "deep":
            raise PermissionError(13, "Permission denied")
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "iterdir", iterdir)
        assert "Permission denied" in archive.scan()["in/deep"]["reasons"][0]
    assert "in/deep" not in archive.scan()


@pytest.mark.parametrize(
    ("filters", "expected", "excluded"),
    [
        ({"include": ["*.mp4"], "exclude": ["b.*"]}, ["in/a.mp4", "in/deep/C.MP4"], 1),
        ({"exclude": ["deep/"]}, ["in/a.mp4", "in/b.mp4"], 1),
        ({"include": ["deep"]}, ["in/deep/C.MP4"], 2),
        ({"exclude": ["in/deep/*"]}, ["in/a.mp4", "in/b.mp4"], 1),
    ],
)
def test_filters(archive, filters, expected, excluded):
    assert list(archive.scan(**filters)) == expected and archive.totals["excluded"] == excluded


def test_an_empty_mount_leaves_the_earlier_list(archive):
    archive.scan()
    for path in [*Path("in").glob("*.mp4"), Path("in/deep/C.MP4")]:
        path.unlink()
    with pytest.raises(SettingsError, match="no media files"):
        archive.scan()
    with open_store(OUT) as store:
        assert len(list(store.listed())) == 3


@pytest.mark.parametrize(
    ("text", "null"),
    [
        (b"in/a.mp4\nin/b.mp4", False),
        (b'\xef\xbb\xbf"in/a.mp4"\r\n\r\n in/b.mp4 \r\n', False),
        (b"in/a.mp4\rin/b.mp4\r", False),
        (b"in/a.mp4\0in/b.mp4\0", True),
    ],
)
def test_file_lists_as_people_save_them(archive, text, null):
    Path("list").write_bytes(text)
    with Path("list").open("rb") as stream:
        assert list(read_file_list(stream, null=null)) == [Path("in/a.mp4"), Path("in/b.mp4")]


def test_a_utf16_list_is_named_as_such(archive):
    Path("list").write_text("in/a.mp4\n", "utf-16")
    with Path("list").open("rb") as stream, pytest.raises(SettingsError, match="UTF-16"):
        list(read_file_list(stream, null=False))


def test_a_folder_in_use_and_a_later_format_are_refused(archive):
    with open_store(OUT, create=True), pytest.raises(SettingsError, match="in use"):
        archive.scan()
    sqlite3.connect(OUT / "scan.sqlite").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(SettingsError, match="format 99"):
        archive.scan()


def test_a_full_disk_is_named_and_the_store_resumes(archive, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        database = real(*arguments, **options)
        database.execute("PRAGMA max_page_count = 14")
        return database

    for number in range(120):
        Path(f"in/{number}.mp4").write_text(f"clip {number}")
    with monkeypatch.context() as patch, pytest.raises(SettingsError, match="disk is full"):
        patch.setattr(sqlite3, "connect", connect)
        archive.scan()
    assert len(archive.scan()) == 123 and 0 < len(archive.analysed) < 123


@pytest.mark.parametrize(
    ("files", "membership", "expected"),
    [
        ({"cpu.max": "max 100000", "memory.max": "max"}, "0::/", 16),
        ({"job/cpu.max": "250000 100000"}, "0::/job/step", 3),
        ({"job/memory.max": str(9 * 2**30)}, "0::/job", 4),
        ({"cpu/cpu.cfs_quota_us": "500000", "cpu/cpu.cfs_period_us": "100000"}, "3:cpu:/", 5),
        ({"memory/memory.limit_in_bytes": "1000"}, "4:memory:/", 1),
    ],
)
def test_default_workers_keep_within_control_groups(
    files, membership, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(
        resources.psutil, "virtual_memory", lambda: type("", (), {"available": 2**40})
    )
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert resources.default_workers(tmp_path, tmp_path / "membership") == expected
