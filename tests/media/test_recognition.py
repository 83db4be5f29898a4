import gzip
import io
import random
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from clips import noisy_frames
from PIL import Image

from lbp_torch.core.errors import MediaError
from lbp_torch.media.container import open_container
from lbp_torch.media.recognition import holds_media, named_like_media, side_file_reason

PICTURE = Image.fromarray(noisy_frames(1)[0]).convert("RGB")


def saved(kind, mode="RGB", **options):
    buffer = io.BytesIO()
    PICTURE.convert(mode).save(buffer, kind, **options)
    return buffer.getvalue()


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, saved("JPEG"))
    return buffer.getvalue()


def tarred():
    buffer, photo, entry = io.BytesIO(), saved("JPEG"), tarfile.TarInfo("photo.jpg")
    entry.size = len(photo)
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(photo))
    return buffer.getvalue()


@pytest.fixture
def written(tmp_path):
    def write(data, name="file"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


def refusal(path):
    with pytest.raises(MediaError) as caught, open_container(path):
        pass
    return caught.value


def test_it_imports_nothing_heavy():
    code = "import sys, lbp_torch.media.recognition; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "PIL", "torch", "numpy"} & set(loaded)


def test_names_show_through_any_wrappers():
    wrappers = [".bak", ".PART", ".tmp", ".crdownload", "~", ".1", ".001", ".~2~", ".!qB"]
    chance = random.Random(0)
    media = ["a.MP4", "a.lrv", "a.insv", "a.360", "a.264", "a.tga", "a.jxl", "a.NEF", "a.g64"]
    others = ["a.txt", "mp4", ".mp4", "a.mp4.json", "a.jpg.xmp", "libc.so", "a"]
    for name in (media + others) * 20:
        wrapped = name + "".join(chance.choices(wrappers, k=chance.randrange(4)))
        assert named_like_media(Path("cam.mp4", wrapped)) == (name in media), wrapped


@pytest.mark.parametrize("kind", ["mp4", "matroska", "avi", "mpegts", "vob", "flv", "h264", "nut"])
def test_any_beginning_of_a_video_is_media(kind, plain_video, ffmpeg, tmp_path, written):
    ffmpeg("-i", plain_video, "-c", "copy", "-f", kind, tmp_path / "whole")
    data = (tmp_path / "whole").read_bytes()
    for length in (len(data), len(data) // 2, 1024):
        assert holds_media(written(data[:length], "notes.txt"))


def test_a_stream_that_lost_its_start_is_media(plain_video, ffmpeg, written):
    assert holds_media(written(ffmpeg("-i", plain_video, "-c", "copy", "-f", "mpegts", "-")[777:]))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000"])
def test_the_beginning_of_a_photo_is_media(kind, written):
    assert holds_media(written(saved(kind)[:40]))


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("rle", [False, True])
def test_a_tga_is_media_under_any_name(mode, rle, written):
    assert holds_media(written(saved("TGA", mode, rle=rle)))


def test_other_content_is_not_media(written, tmp_path):
    texts = ["", "BMW parts\n" * 9, "G" * 2000, "ID3 tags\n", "P1 is urgent", "<svg></svg>", "DHAV"]
    encoded = [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-16")]
    chance = random.Random(0)
    noise = [chance.randbytes(chance.choice([5, 300, 5000])) for _ in range(100)]
    for data in [*encoded, *noise, bytes(5000), gzip.compress(saved("JPEG"))]:
        assert not holds_media(written(data)), data[:20]
    with closing(sqlite3.connect(tmp_path / "base")) as base, base:
        base.execute("CREATE TABLE photos AS SELECT ?", [saved("JPEG")])
    assert not any(map(holds_media, [tmp_path / "base", Path(sys.executable), Path(__file__)]))


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (saved("PDF"), "a PDF document"),
        (saved("EPS"), "a PostScript document"),
        (zipped("[Content_Types].xml"), "an office document"),
        (zipped("photo.jpg"), "a ZIP archive"),
        (tarred(), "a tar archive"),
    ],
    ids=["pdf", "eps", "docx", "zip", "tar"],
)
def test_a_document_with_a_photo_inside_is_refused_by_name(data, kind, written):
    path = written(data, "film.mp4")
    error = refusal(path)
    assert error.status == "refused" and kind in str(error) and not holds_media(path)


@pytest.mark.parametrize("name", ["a.g64", "a.SEC", "a.n3r", "a.irf", "a.cva", "a.dav.bak"])
def test_a_proprietary_export_says_what_to_do_next(name, written):
    error = refusal(
        written(name.encode().ljust(512, b"\0") + random.Random(1).randbytes(999), name)
    )
    assert error.status == "unreadable" and "recorder's own player" in str(error)


def test_an_export_is_known_by_its_signature_and_inside_a_zip(written):
    path = written(b"Genetec Omnicast Archive v5.31" + bytes(2000))
    assert holds_media(path) and "Genetec" in str(refusal(path))
    assert refusal(written(zipped("a.g64"), "a.g64x")).status == "unreadable"


def test_an_export_that_ffmpeg_can_read_is_decoded(plain_video, ffmpeg, written):
    stream = ffmpeg("-i", plain_video, "-c:v", "mpeg2video", "-f", "vob", "-")
    with open_container(written(b"IMKH\x01\x01".ljust(40, b"\0") + stream, "a.dav")) as container:
        assert len(list(container.decode(video=0))) == 60


def test_side_files():
    side = ["@eaDir", "a/@eaDir/b.mp4/SYNOPHOTO_THUMB_M.jpg", ".@__thumb/s100b.jpg", "a/._b.mp4"]
    side += ["__MACOSX/a/b.mp4", ".DS_Store", "a/THUMBS.DB", "b.mp4:Zone.Identifier"]
    assert all(side_file_reason(Path(name)).endswith(".") for name in side)
    evidence = ["#recycle/a.mp4", "$RECYCLE.BIN/a.mp4", ".Trashes/a.mp4", "@Recycle/a.mp4"]
    evidence += ["thumbs/a.jpg", ".a.mp4", "_a.mp4", "my@eaDir/a.mp4", "._folder/a.mp4"]
    assert not any(side_file_reason(Path(name)) for name in evidence)
