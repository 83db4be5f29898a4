"""No command replaces or deletes what it did not write, and what it wrote is never evidence."""

import json
import shutil
from pathlib import Path

import pytest
from stand_in import snapshot, write

from lbp_torch import OutputError
from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.archive.outputs.manifest import HEADER, MANIFEST_NAME, Entry
from lbp_torch.cli.main import main

OUR_NAMES = (
    *("results.jsonl", "summary.csv", "changes.csv", "skipped.csv", "totals.json", "scan.sqlite"),
    *("scan.sqlite-journal", "report", "report/index.html", "report/report.css", MANIFEST_NAME),
)


@pytest.mark.parametrize("name", OUR_NAMES)
def test_a_scan_refuses_before_it_touches_anything(archive, name, capsys):
    write({f"in/{name}": "The examiner's own."})
    before = snapshot()
    assert main(["scan", "in", "--out", "in"]) == 2
    assert f"in/{name}" in capsys.readouterr().err and snapshot() == before


def test_a_scan_into_the_case_s_own_folder_examines_all_but_its_output(archive):
    theirs = ["report/cam2.mp4", "export/cam1.mp4", f"report/pictures/{'a' * 20}/0.webm"]
    write({f"in/{name}": name for name in (*theirs, "summary.csv.partial")})
    for _ in range(2):
        assert len(archive.scan(out="in")) == 6
    assert all(Path("in", name).read_text() == name for name in (*theirs, "summary.csv.partial"))
    assert archive.skipped["in/report/index.html"] == "lbp-torch wrote it."
    assert archive.scan() and archive.hashed == [] and archive.totals["ignored"] == 1


@pytest.mark.parametrize("name", ["summary.csv", "report/index.html"])
def test_our_file_becomes_theirs_when_they_change_it(archive, name, capsys):
    archive.scan()
    with Path("out", name).open("a") as file:
        file.write("Checked on Monday.")
    before = snapshot()
    assert main(["report", "out"]) == main(["scan", "in", "--out", "out"]) == 2
    assert "has changed since" in capsys.readouterr().err and snapshot() == before
    Path("out", name).rename("kept")
    assert main(["report", "out"]) == 0 and Path("out", name).exists()


def test_a_link_in_a_table_s_place_is_not_written_through(archive):
    Path("out").mkdir()
    Path("out/summary.csv").symlink_to("../in/a.mp4")
    with pytest.raises(OutputError, match=r"summary\.csv"):
        archive.scan()


def test_output_is_known_wherever_it_is_copied_and_only_while_unchanged(archive):
    with OutputFolder(Path("export")) as out, out.staging() as staged:
        write({staged / "overlay.mp4": "ours", staged / "masks/00000.png": "ours too"})
    shutil.copytree("export", "in/handed on", copy_function=shutil.copyfile)
    assert len(archive.scan()) == len(archive.scan("in", "in/handed on/masks")) == 3
    write({"in/handed on/overlay.mp4": "OURS"})
    assert "in/handed on/overlay.mp4" in archive.scan()


@pytest.mark.parametrize("claimed", ["1", "9"])
def test_a_planted_manifest_cannot_hide_a_change(archive, claimed):
    archive.scan()
    write({"in/a.mp4": claimed})
    write({f"in/{MANIFEST_NAME}": HEADER + Entry.of(Path("in/a.mp4"), "a.mp4").line})
    write({"in/a.mp4": "9"})
    assert "in/a.mp4" in archive.scan() and archive.changes == [("in/a.mp4", "changed")]


def test_a_video_is_not_taken_for_an_export_by_its_name(archive, plain_video):
    write({"in/export/cam1-202401011200/overlay.mp4": plain_video.read_bytes()})
    assert len(archive.scan(out="in")) == len(archive.scan()) == 4


def test_a_folder_copied_without_its_hidden_files_still_resumes(archive):
    first = archive.scan()
    shutil.copytree("out", "copy", ignore=shutil.ignore_patterns(".*"))
    assert archive.scan(out="copy") == first and archive.analysed == []


def test_a_manifest_cannot_name_a_file_outside_its_folder(archive):
    entries = [Entry.of(Path("in/a.mp4"), name) for name in ("../in/a.mp4", str(Path.cwd() / "in"))]
    entries.append(Entry(name=".lbp-torch-scratch-0/../../in"))
    write({f"out/{MANIFEST_NAME}": HEADER + "".join(entry.line for entry in entries)})
    Path("out/.lbp-torch-scratch-0").mkdir()
    with OutputFolder(Path("out")) as out:
        out.remove(entry.name for entry in entries)
    assert Path("in/a.mp4").exists()


@pytest.mark.parametrize("moves", range(3))
def test_a_kill_while_publishing_leaves_each_file_whole_and_ours(archive, moves, monkeypatch):
    def publish(text):
        with OutputFolder(Path("out")) as out, out.staging() as staged:
            write({staged / name: text for name in "abc"})

    def move(source, target, real=shutil.move, done=iter(range(9))):  # noqa: B008
        if next(done) == moves:
            shutil.copytree("out", "killed")
            with Path("killed", MANIFEST_NAME).open("a") as manifest:
                manifest.write(json.dumps({"name": "torn"})[:9])
        real(source, target)

    publish("old")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", move)
        publish("newer")
    shutil.rmtree("out")
    Path("killed").rename("out")
    assert sorted(Path("out", name).read_text() for name in "abc").count("newer") == moves
    publish("newest")
    assert [path.name for path in Path("out").iterdir() if path.is_dir()] == []


def test_the_log_is_never_written_into_another_file(archive, capsys):
    assert main(["scan", "in", "--log", "in/a.mp4"]) == 2 and Path("in/a.mp4").read_text() == "1"
    assert "not an lbp-torch log" in capsys.readouterr().err
