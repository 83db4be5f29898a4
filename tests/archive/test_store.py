"""A damaged store costs nothing else, and a released one opens whole."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from stand_in import snapshot, write

import lbp_torch
from lbp_torch.cli.main import main

STORE = Path("out/scan.sqlite")
# What 0.2.0 wrote, less the suspect video, and with the large pictures and clips cut short.
RELEASED_CASE = Path(__file__).parents[1] / "support/stores/case-0.2.0.tar.xz"


def execute(statement):
    with closing(sqlite3.connect(STORE)) as database, database:
        database.execute(statement)


HARM = {
    "missing": STORE.unlink,
    "empty": lambda: STORE.write_bytes(b""),
    "cut short": lambda: STORE.write_bytes(STORE.read_bytes()[:20_000]),
    "zeroed": lambda: STORE.write_bytes(bytes(STORE.stat().st_size)),
    "zeroed pages": lambda: STORE.write_bytes(
        STORE.read_bytes()[:8192].ljust(STORE.stat().st_size, b"\0")
    ),
    "no table": lambda: execute("DROP TABLE analyses"),
    "lost state": lambda: execute("DELETE FROM state WHERE name = 'scan'"),
    "history": lambda: execute("UPDATE paths SET sha256 = 'f' || sha256 WHERE id = 1"),
    "state": lambda: execute("UPDATE state SET value = '{'"),
}
RECORD_HARM = {
    "no JSON": lambda: execute("UPDATE analyses SET record = '{' WHERE id = 2"),
    "no text": lambda: execute("UPDATE analyses SET record = CAST(x'ff' AS TEXT) WHERE id = 2"),
    "one value": lambda: STORE.write_bytes(
        STORE.read_bytes().replace(b'"frames": 2,', b'"frames": 7,')
    ),
    "evidence": lambda: execute("UPDATE analyses SET evidence = x'00' WHERE id = 2"),
    "lost result": lambda: execute("DELETE FROM analyses WHERE id = 2"),
    "lost files": lambda: execute("DELETE FROM files"),
}


@pytest.mark.parametrize("harm", HARM | RECORD_HARM)
def test_damage_is_an_error_that_says_how_to_recover_and_touches_nothing(archive, harm, capsys):
    first = archive.scan()
    (HARM | RECORD_HARM)[harm]()
    before = snapshot()
    for command in (["report", "out"], ["export", "out"], ["scan", "in", "--out", "out"]):
        assert main(command) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert "scan.sqlite" in line and "whole copy" in line
        assert snapshot() == before
    if harm in RECORD_HARM:
        Path("nothing").mkdir()
        assert main(["scan", "nothing", "--out", "out", "--verify"]) == main(["report", "out"]) == 2
        assert archive.scan(verify=True) == first and archive.changes == []


def test_a_later_format_is_refused(archive):
    archive.scan()
    execute("PRAGMA user_version = 99")
    with pytest.raises(lbp_torch.InputError, match="format 99"):
        archive.scan()


def test_a_running_scan_can_be_read_but_not_joined(archive):
    archive.scan()
    write({"in/new.mp4": "4444"})
    seen = []

    def look(_):
        scan = lbp_torch.open_scan("out")
        seen.append((len(list(scan)), scan.totals.complete, archive.totals["complete"]))
        seen.append("later scan" in Path("out/report/state.css").read_text())
        with pytest.raises(lbp_torch.OutputError, match="in use"):
            lbp_torch.scan_archive("in", out="out")

    archive.meddle = look
    assert len(archive.scan()) == 4 and seen == [(3, False, False), True]
    assert archive.totals["complete"] and not Path("out/report/state.css").read_text()


@pytest.fixture
def released(archive, tmp_path, monkeypatch):
    with tarfile.open(RELEASED_CASE) as case:
        case.extractall(tmp_path / "case", filter="data")
    monkeypatch.chdir(tmp_path / "case")
    archive.out = Path("lbp-scan")
    return archive


def test_a_released_scan_is_read_without_changing_it(released):
    before, scan = snapshot(), lbp_torch.open_scan("lbp-scan")
    copied, empty, plain = scan
    assert (copied.verdict, empty.status, plain.frames) == ("suspect", "unreadable", 40)
    assert copied.mask(75)[64, 88] and scan.totals.complete and scan.totals.ignored == 1
    assert snapshot() == before


def test_a_released_scan_migrates_whole_and_its_hashes_start_the_history(released):
    tables = {
        name: Path("lbp-scan", name).read_bytes() for name in ("results.jsonl", "summary.csv")
    }
    old = released.records
    assert main(["export", "lbp-scan", "--format", "masks,coco"]) == 0
    assert main(["report", "lbp-scan"]) == 0
    assert Path("lbp-scan/results.jsonl").read_bytes() == tables["results.jsonl"]
    rows = Path("lbp-scan/summary.csv").read_bytes().splitlines()
    before = tables["summary.csv"].splitlines()
    assert all(row.startswith(own + b",") for row, own in zip(rows, before, strict=True))
    assert released.changes == [] and released.totals["complete"]
    assert list(released.skipped) == ["in/notes.txt"]
    # The source has gone, so these pictures can never be drawn again.
    (thumbnail,) = Path("lbp-scan/report").glob("pictures/*/thumbnail.jpg")
    assert thumbnail.parent.name in Path("lbp-scan/report/index.html").read_text()

    write({"in/plain.mp4": "edited"})
    released.scan()
    assert [
        (r["path"], r["change"], r["previous_sha256"]) for r in released.table("changes.csv")
    ] == [
        ("in/plain.mp4", "changed", old["in/plain.mp4"]["sha256"]),
        ("in/copied.mp4", "missing", old["in/copied.mp4"]["sha256"]),
    ]


def test_a_released_scan_s_report_and_export_are_not_evidence(released):
    write({"lbp-scan/report/cam2.mp4": "theirs"})
    records = released.scan(".", out="second")
    assert list(records) == ["in/empty.mp4", "in/plain.mp4", "lbp-scan/report/cam2.mp4"]


def test_a_released_table_that_someone_has_added_to_is_theirs(released):
    with Path("lbp-scan/summary.csv").open("a") as sheet:
        sheet.write("Checked on Monday\n")
    with pytest.raises(lbp_torch.OutputError, match=r"summary\.csv"):
        released.scan()


def test_what_may_have_been_added_to_a_released_report_or_export_is_kept(released):
    (mask,) = Path("lbp-scan/export").glob("*/masks/00003.png")
    for path in (mask, Path("lbp-scan/report/index.html")):
        with path.open("ab") as file:
            file.write(b"Checked on Monday")
    assert main(["export", "lbp-scan", "--format", "masks"]) == main(["report", "lbp-scan"]) == 0
    kept = [
        path for path, content in snapshot().items() if content and b"Checked on Monday" in content
    ]
    assert sorted(path.name for path in kept) == ["00003.png", "index.html"]
    assert not list(Path("lbp-scan/report").glob("replaced*"))
    assert list(released.scan(".", out="second")) == ["in/empty.mp4", "in/plain.mp4"]


@pytest.mark.parametrize(
    "harm",
    ["UPDATE analyses SET record = '[]' WHERE id = 1", "DELETE FROM files WHERE analysis = 1"],
)
def test_a_record_that_was_damaged_before_the_migration_is_named(released, harm):
    with closing(sqlite3.connect("lbp-scan/scan.sqlite")) as database, database:
        database.execute(harm)
    with pytest.raises(lbp_torch.InputError, match="1 of the results"):
        released.scan()
