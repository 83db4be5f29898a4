"""Every path that a scan sees gets a record or a reason."""

import os
import random
from pathlib import Path

import pytest
from PIL import Image
from stand_in import write

from lbp_torch import InputError
from lbp_torch.archive.file_list import read_file_list


def test_awkward_entries(archive):
    Path("in/deep/loop").symlink_to("..")
    Path("in/broken.mp4").symlink_to("nowhere")
    Path("in/self.avi").symlink_to("self.avi")
    os.mkfifo("in/pipe.mp4")
    os.mkfifo("in/pipe")
    Path(os.fsdecode(b"in/caf\xe9.mp4")).write_text("4444")
    Path(os.fsdecode(b"in/=caf\xe9.txt")).write_text("Notes")
    records = archive.scan()
    faulty = {path: r["status"] for path, r in records.items() if r["status"] != "ok"}
    assert faulty == dict.fromkeys(["in/broken.mp4", "in/pipe.mp4", "in/self.avi"], "unreadable")
    assert len(records) == 7 and "in/caf\udce9.mp4" in records
    assert archive.skipped.keys() == {"in/deep/loop", "in/pipe", "in/=caf\\udce9.txt"}
    assert archive.scan() == records and archive.totals["ignored"] == 2


def test_what_looks_like_media_gets_a_record_and_side_files_do_not(archive, plain_video):
    half = plain_video.read_bytes()[:4000]
    names = ["x.lrv", "x.insv", "x.MP4.bak", "x.mp4.part", "recovered0001", "x.tga"]
    side = ["._a.mp4", "@eaDir/a.mp4/SYNOPHOTO_FILM_M.mp4"]
    write({f"in/{name}": half for name in (*names, *side)})
    Image.new("RGB", (64, 48)).save("in/x.tga")
    assert {f"in/{name}" for name in names} < archive.scan().keys()
    assert list(archive.skipped) == [f"in/{name}" for name in side]
    assert list(archive.scan("in/._a.mp4")) == ["in/._a.mp4"]


@pytest.mark.parametrize("filters", [{}, {"include": ["*.mp4"]}])
def test_a_link_to_an_unmounted_share_gets_a_result(archive, filters):
    write({"mount/cam.mp4": "4444"})
    Path("in/share").symlink_to("../mount")
    archive.scan(**filters)
    Path("mount").rename("unmounted")
    record = archive.scan(**filters)["in/share"]
    assert record["status"] == "unreadable" and "link to ../mount" in record["reasons"][0]
    assert archive.changes == [("in/share/cam.mp4", "missing")]


@pytest.mark.parametrize("link", ["a-latest", "z-latest"])
@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "store"),
        ({"include": ["store"]}, "store"),
        ({"include": ["*latest"]}, None),
        ({"include": ["*.avi"]}, "store"),
        ({"exclude": ["*latest"]}, "store"),
        ({"exclude": ["in/store/*/*"]}, None),
    ],
)
def test_a_link_to_a_folder_neither_hides_nor_doubles_it(archive, link, filters, expected):
    write({"in/store/day/x.avi": "4444"})
    Path("in", link).symlink_to("store")
    Path("in/store/day/up").symlink_to("..")
    found = [path for path in archive.scan(**filters) if path.endswith("x.avi")]
    assert found == [f"in/{expected or link}/day/x.avi"]


@pytest.mark.parametrize("seed", range(8))
def test_every_file_is_accounted_for_once(archive, seed):
    rng, folders = random.Random(seed), [Path("in"), Path("in/deep")]
    for number in range(40):
        path = rng.choice(folders) / f"{rng.choice('pqr')}{number}"
        if (kind := rng.random()) < 0.2:
            path.mkdir()
            folders.append(path)
        elif kind < 0.3:
            path.symlink_to(rng.choice(folders).absolute())
        else:
            write({path.with_suffix(rng.choice([".mp4", ".txt"])): f"text {number}"})
    records = archive.scan(**rng.choice([{}, {"include": ["p*", "deep"]}, {"exclude": ["q*"]}]))
    real = [os.path.realpath(path) for path in records]
    assert len(real) == len(set(real)) and not records.keys() & archive.skipped.keys()
    for folder, _, names in os.walk("in"):
        for path in (Path(folder, name) for name in names):
            passed_over = any(str(above) in archive.skipped for above in (path, *path.parents))
            assert passed_over or os.path.realpath(path) in real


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
    assert len(archive.skipped) == excluded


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
    with Path("list").open("rb") as stream, pytest.raises(InputError, match="UTF-16"):
        list(read_file_list(stream, null=False))
