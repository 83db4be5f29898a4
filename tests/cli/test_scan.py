import argparse
import csv
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from clips import noisy_frames, with_flicker, write_video

from lbp_torch.cli.main import main
from lbp_torch.cli.text import time_seconds


@pytest.fixture(autouse=True)
def videos(plain_video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/deep").mkdir(parents=True)
    shutil.copy(plain_video, "in/deep/CLEAN.MP4")


def scan(*arguments):
    return main(
        ["scan", "--method", "paper", "--detectors", "removal", "--workers", "1", *arguments]
    )


def records(folder="lbp-scan"):
    return [json.loads(line) for line in Path(folder, "results.jsonl").read_text().splitlines()]


def summary():
    with Path("lbp-scan/summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.usefixtures("in_process")
def test_exit_codes_and_outputs(plain_video, capsys):
    assert scan("in") == 0
    write_video("in/forged.mkv", with_flicker(noisy_frames(40)), crf="5")
    assert scan("in") == 1
    Path("in/empty.avi").touch()
    Path("in/notes.txt").write_text("Cameras checked on Monday.\n" * 200)
    capsys.readouterr()
    assert scan("in") == 3

    clean, empty, forged = records()
    assert (empty["status"], forged["verdict"]) == ("unreadable", "suspect")
    assert clean["sha256"] == hashlib.sha256(plain_video.read_bytes()).hexdigest()
    assert (clean["schema"], clean["path"], clean["frames"]) == (1, "in/deep/CLEAN.MP4", 60)
    assert forged["findings"][0]["box"] == [64, 24, 40, 32]
    assert forged["provenance"]["settings"]["paper"]["t1"] == 18
    assert [row["box"] for row in summary()] == ["", "", "64 24 40 32"]
    assert float(summary()[2]["score"]) == forged["score"]
    totals = json.loads(Path("lbp-scan/totals.json").read_text())
    assert (totals["files"], totals["ignored"], totals["status"]["unreadable"]) == (3, 1, 1)
    assert totals["verdict"] == {"suspect": 1, "inconclusive": 1, "no_evidence": 1}
    printed = capsys.readouterr()
    assert "forged.mkv" in printed.out and "CLEAN" not in printed.out
    assert "1 other file(s) ignored" in printed.out and "left" in printed.err


@pytest.mark.usefixtures("in_process")
def test_video_is_found_by_content_and_each_file_once(plain_video):
    shutil.copy(plain_video, "in/export.dat")
    Path("in/deep/loop").symlink_to("..")
    assert scan("in", "in/deep", "in/export.dat", "--out", "in/out") == 0
    assert [r["path"] for r in records("in/out")] == ["in/deep/CLEAN.MP4", "in/export.dat"]


@pytest.mark.usefixtures("in_process")
def test_names_stay_text(capsys):
    names = ["=1+1.mp4", "[bold]x\x1b[2J.mp4", os.fsdecode(b"caf\xe9.mp4"), "東京, a.mp4"]
    for name in names:
        Path(name).touch()
    assert scan(*names) == 3
    assert [record["path"] for record in records()] == names
    assert [summary()[i]["path"] for i in (0, 3)] == ["'=1+1.mp4", names[3]]
    assert "[bold]x\\x1b[2J.mp4" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "no such file or folder: absent"),
        (["in", "--nvdec-streams", "2"], "needs --decoder nvdec"),
        (["in", "--device", f"cuda:{torch.cuda.device_count()}"], "CUDA GPU"),
        (["in", "--detectors", "ghosts"], "no detector 'ghosts'"),
        (["in", "--t1", "70"], "t1=70"),
        (["in", "--ignore-mask", "absent.png"], "absent.png"),
        (["in", "--out", "in/deep/CLEAN.MP4"], "is a file"),
        (["nothing"], "no media files"),
        (["in", "--from", "1:00", "--to", "30"], "got 60 s and 30 s"),
        (["in", "--region", "1,2,3"], "[x, y, width, height]"),
    ],
)
def test_a_wrong_call_gets_one_line(arguments, message, capsys):
    Path("nothing").mkdir()
    assert scan(*arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not Path("lbp-scan/results.jsonl").exists()


def test_workers_give_the_same_records():
    write_video("in/forged.mkv", with_flicker(noisy_frames(40)), crf="5")
    command = [
        sys.executable,
        "-m",
        "lbp_torch.scan",
        "in",
        "--method",
        "paper",
        "--out",
        "two",
        "--detectors",
        "removal",
    ]
    assert subprocess.run([*command, "--workers", "2"]).returncode == scan("in") == 1
    assert records("two") == records()


@pytest.mark.usefixtures("in_process")
def test_a_rerun_starts_no_worker_and_other_settings_do_the_work_again():
    assert scan("in") == 0
    written = {path: path.stat().st_mtime_ns for path in Path("lbp-scan").rglob("*.[ch][st]*")}
    del written[Path("lbp-scan/report/state.css")]
    options = ["in", "--method", "paper", "--detectors", "removal"]
    command = [sys.executable, "-X", "importtime", "-m", "lbp_torch.scan", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "0 analysed now, 1 already known" in done.stdout and "| torch" not in done.stderr
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert scan("in", "--t1", "50") == 1


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "lbp_torch.scan", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--device" in done.stdout and "argparse" in imported
    assert not imported & {"torch", "av", "numpy"}


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("1.5", 1.5),
        ("1:30", 90),
        ("75:00", 4500),
        ("1:02:03.5", 3723.5),
        ("0:00:00", 0),
    ],
)
def test_times(text, seconds):
    assert time_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "-1", "1:60", "1:60:00", "1:2:3:4", "nan", "1,5", "1:", "5s"])
def test_what_is_no_time_is_named(text):
    with pytest.raises(argparse.ArgumentTypeError, match=repr(text)):
        time_seconds(text)


def test_the_log_keeps_a_traceback_and_the_terminal_gets_one_line(capsys):
    for _ in range(2):
        assert scan("absent", "--log", "scan.log") == 2
    assert Path("scan.log").read_text().count("Traceback") == 2
    assert capsys.readouterr().err == "lbp-torch: no such file or folder: absent\n" * 2
