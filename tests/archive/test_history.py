"""No file changes, moves or goes in silence."""

import hashlib
import os
import random
import shutil
from pathlib import Path

import pytest
from stand_in import write

import lbp_torch
from lbp_torch.archive.locations import Stamp
from lbp_torch.archive.worker import Failure
from lbp_torch.cli.main import main


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_each_kind_of_change_is_listed_and_the_grave_ones_come_first(archive, capsys):
    archive.scan()
    assert Path("out/changes.csv").read_text("utf-8-sig").split() == [
        "path,change,previous_sha256,sha256,previous_path"
    ]
    write({"in/b.mp4": "edited", "in/0.mp4": "another"})
    Path("in/deep/C.MP4").unlink()
    Path("in/a.mp4").rename("in/1.mp4")
    archive.analysed.clear()
    assert main(["scan", "in", "--out", "out"]) == 0
    assert [tuple(row.values()) for row in archive.table("changes.csv")] == [
        ("in/b.mp4", "changed", sha256("22"), sha256("edited"), ""),
        ("in/deep/C.MP4", "missing", sha256("333"), "", ""),
        ("in/1.mp4", "moved", sha256("1"), sha256("1"), "in/a.mp4"),
        ("in/0.mp4", "new", "", sha256("another"), ""),
    ]
    assert sorted(archive.analysed) == ["0.mp4", "b.mp4"]
    assert [archive.totals[kind] for kind in ("changed", "missing", "moved", "new")] == [1] * 4
    printed, page = capsys.readouterr().out, Path("out/report/index.html").read_text()
    assert printed.index("in/b.mp4") < printed.index("C.MP4") < printed.index("media file(s)")
    assert page.index("in/b.mp4") < page.index("C.MP4") < page.index('class="counts"')

    write({"in/b.mp4": "22"})
    archive.scan()
    assert archive.changes == [("in/b.mp4", "changed")] and archive.analysed == []
    history = lbp_torch.open_scan("out").history("in/b.mp4")
    assert [step.sha256 for step in history] == [sha256(text) for text in ("22", "edited", "22")]
    archive.scan()
    assert archive.changes == [] and "C.MP4" in Path("out/report/index.html").read_text()


def test_verify_sees_a_change_that_left_the_size_and_dates_alone(archive, monkeypatch):
    monkeypatch.setattr(Stamp, "of", classmethod(lambda cls, facts: cls(facts.st_size, 0, 0)))
    archive.scan()
    write({"in/a.mp4": "9"})
    archive.scan()
    assert archive.changes == []
    archive.scan(verify=True)
    assert archive.changes == [("in/a.mp4", "changed")]
    assert len(archive.hashed) == 3 and archive.analysed == ["a.mp4"]


@pytest.mark.parametrize(
    ("paths", "filters"),
    [(["in/deep"], {}), (["in"], {"exclude": "a.*"}), (["in"], {"include": "deep"})],
)
def test_a_file_outside_the_scan_is_not_missing(archive, paths, filters):
    archive.scan()
    Path("in/a.mp4").unlink()
    archive.scan(*paths, **filters)
    assert archive.changes == []
    archive.scan(sensitivity="low")
    assert archive.changes == [("in/a.mp4", "missing")]


@pytest.mark.parametrize("way", ["absolute", "dots", "link", "moved case", "copied case"])
def test_another_way_to_the_same_archive_hides_no_change(archive, way, monkeypatch, tmp_path):
    archive.scan()
    write({"in/a.mp4": "edited"})
    Path("in/b.mp4").unlink()
    Path("link").symlink_to("in")
    if way == "moved case":
        monkeypatch.chdir(tmp_path.rename(tmp_path.with_suffix(".moved")))
    if way == "copied case":
        copy = shutil.copytree(tmp_path, tmp_path.with_suffix(".copy"))
        write({"in/a.mp4": "1", "in/b.mp4": "22"})
        monkeypatch.chdir(copy)
    archive.scan({"absolute": tmp_path / "in", "dots": "out/../in", "link": "link"}.get(way, "in"))
    found = [(Path(path).name, change) for path, change in archive.changes]
    assert found == [("a.mp4", "changed"), ("b.mp4", "missing")]


@pytest.mark.parametrize("new", ["text", "crash", "folder", "after a gap"])
def test_whatever_takes_a_file_s_place_is_reported(archive, new, plain_video):
    write({"in/export.dat": plain_video.read_bytes()})
    archive.scan()
    Path("in/export.dat").unlink()
    if new == "after a gap":
        archive.scan()
    if new == "crash":
        archive.meddle = lambda _: Failure("It crashed.")
    write({"in/export.dat/notes.txt" if new == "folder" else "in/export.dat": "Nothing to see."})
    archive.scan()
    assert archive.changes == [("in/export.dat", "missing" if new == "folder" else "changed")]


def test_a_recording_that_only_grew_is_told_from_one_that_was_edited(archive):
    archive.scan()
    write({"in/a.mp4": "1 and more", "in/b.mp4": "2 and more"})
    archive.scan()
    assert [change.appended for change in lbp_torch.open_scan("out").changes] == [True, False]


def test_a_change_found_by_an_interrupted_scan_is_still_listed_when_it_resumes(archive):
    archive.scan()
    write({"in/a.mp4": "edited", "in/b.mp4": "edited too"})

    def stop(path):
        if path.name == "b.mp4":
            raise lbp_torch.WorkerError("Stopped.")

    archive.meddle = stop
    with pytest.raises(lbp_torch.WorkerError):
        archive.scan(workers=1)
    assert not archive.totals["complete"]
    archive.meddle = lambda _: None
    archive.scan()
    assert archive.changes == [("in/a.mp4", "changed"), ("in/b.mp4", "changed")]


@pytest.mark.parametrize("seed", range(6))
def test_the_changes_lead_from_one_scan_s_hashes_to_the_next(archive, seed):
    rng = random.Random(seed)
    known = {path: record["sha256"] for path, record in archive.scan().items()}
    for _ in range(5):
        for _ in range(4):
            path, other = (Path(f"in/{rng.randrange(8)}.mp4") for _ in range(2))
            if not path.exists() or rng.random() < 0.3:
                path.write_text(f"clip {rng.randrange(5)}")
            elif rng.random() < 0.5:
                path.unlink()
            else:
                path.replace(other)
        records, before = archive.scan(), dict(known)
        for row in archive.table("changes.csv"):
            if row["path"] in before:
                assert row["previous_sha256"] == before[row["path"]] != row["sha256"]
            if row["change"] == "moved":
                assert not os.path.lexists(row["previous_path"])
                known.pop(row["previous_path"], None)
            known[row["path"]] = row["sha256"]
        known = {path: value for path, value in known.items() if value}
        assert known == {path: record["sha256"] for path, record in records.items()}


def test_a_case_that_is_moved_and_moved_back_has_not_changed(archive, monkeypatch, tmp_path):
    archive.scan()
    for target in (tmp_path.with_suffix(".away"), tmp_path):
        monkeypatch.chdir(Path.cwd().rename(target))
        archive.scan()
        assert archive.changes == []
    Path("in/a.mp4").unlink()
    archive.scan()
    assert archive.changes == [("in/a.mp4", "missing")]


def test_another_case_with_the_same_names_is_not_taken_for_this_one(archive, monkeypatch):
    write({"first/v/1.mp4": "4", "first/v/2.mp4": "5", "second/v/1.mp4": "6"})
    monkeypatch.chdir("first")
    archive.scan("v", out="../out")
    shutil.rmtree("v")
    monkeypatch.chdir("../second")
    archive.scan("v")
    assert archive.changes == [("v/1.mp4", "new")]


def test_what_does_not_come_along_to_a_new_mount_is_missing(archive):
    archive.scan()
    Path("in").rename("mounted")
    write({"mounted/a.mp4": "edited"})
    Path("mounted/b.mp4").unlink()
    archive.scan("mounted")
    assert archive.changes == [
        *(("in/a.mp4", "missing"), ("in/b.mp4", "missing")),
        *(("mounted/deep/C.MP4", "moved"), ("mounted/a.mp4", "new")),
    ]


def test_files_behind_a_link_that_has_gone_are_missing(archive):
    write({"disk/x.mp4": "4444"})
    Path("in/cam2").symlink_to("../disk")
    archive.scan()
    Path("in/cam2").unlink()
    archive.scan()
    assert archive.changes == [("in/cam2/x.mp4", "missing")]


def test_changes_that_could_not_be_printed_are_shown_again(archive, monkeypatch):
    def fail(*_):
        raise OSError(5, "Input/output error")

    archive.scan()
    write({"in/a.mp4": "edited"})
    with monkeypatch.context() as patch:
        patch.setattr("lbp_torch.cli.display.print_summary", fail)
        assert main(["scan", "in", "--out", "out"]) == 2
    archive.scan()
    assert archive.changes == [("in/a.mp4", "changed")]
