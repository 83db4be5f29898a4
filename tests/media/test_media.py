import csv
import os
import shutil
import subprocess
from itertools import product

import av
import numpy as np
import pytest
import torch
from clips import noisy_frames, with_flicker, write_video
from PIL import Image

import lbp_torch
from lbp_torch.media.mask_image import read_mask
from lbp_torch.media.pyav_reader import PyAVReader


def analyze(path, **options):
    return lbp_torch.analyze(path, method="paper", detectors="removal", device="cpu", **options)


def read(path):
    return list(PyAVReader(path).frames())


def test_awkward_files(awkward):
    rows = list(csv.DictReader((awkward / "expected.csv").read_text().splitlines()))
    assert len(rows) == 41
    for row in rows:
        result = analyze(awkward / row["file"])
        found = (result.status, str(result.frames), str(result.width), str(result.height))
        assert found == (row["status"], row["frames"], row["width"], row["height"]), row["file"]
        assert result.status == "ok" or result.reasons


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("zero_bytes.mp4", "empty"),
        ("text.mp4", "text"),
        ("truncated_no_moov.mp4", "moov"),
        ("truncated_faststart.mp4", "cut short"),
        ("audio_with_cover.mp4", "sound but no video"),
        ("ten_frames.mp4", "10 frame"),
        ("absent.mp4", "No such file"),
    ],
)
def test_reasons_name_the_cause(awkward, name, cause):
    assert cause in analyze(awkward / name).reasons[0]


def test_public_test_suite_files_get_ffmpegs_frame_count(shared, ffmpeg):
    paths = sorted((shared / "data/formats").iterdir())
    assert len(paths) == 20
    for path in paths:
        try:
            lines = ffmpeg("-i", path, *("-map", "0:V:0", "-vsync", "0", "-f", "framecrc", "-"))
        except subprocess.CalledProcessError:
            lines = b""
        result = analyze(path)
        assert result.frames == lines.count(b"\n0,"), path.name
        assert not result.status.is_fault, path.name


@pytest.mark.parametrize("name", ["h264_bframes.mp4", "odd_size.webm", "yuv422.mp4", "grey.mkv"])
def test_luma_is_the_decoders_own_plane(awkward, ffmpeg, name):
    plane = ffmpeg("-i", awkward / name, "-vf", "extractplanes=y", "-f", "rawvideo", "-")
    assert torch.stack([frame.luma for frame in read(awkward / name)]).numpy().tobytes() == plane


@pytest.mark.parametrize("name", ["hevc_10bit.mp4", "prores.mov", "rgb.mp4"])
def test_deep_and_rgb_pictures_give_the_same_scene(awkward, name):
    pair = [read(awkward / file)[5].luma.flatten().float() for file in (name, "ffv1.mkv")]
    assert torch.corrcoef(torch.stack(pair))[0, 1] > 0.97


@pytest.mark.parametrize(
    "name", ["bframes_no_pts.avi", "raw.h264", "mpeg2_interlaced.ts", "vfr.mp4"]
)
def test_times(awkward, name):
    ticks = [n if n < 30 or name != "vfr.mp4" else 3 * n - 60 for n in range(60)]
    assert [frame.seconds for frame in read(awkward / name)] == pytest.approx(np.divide(ticks, 25))


@pytest.mark.parametrize(("degrees", "mirror"), list(product([0, 90, 180, 270], [False, True])))
def test_masks_and_boxes_are_as_a_player_shows_them(degrees, mirror, tmp_path):
    frames = with_flicker(noisy_frames(32))
    path = tmp_path / "turned.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"}, width=128, height=96)
        stream.codec_context.sample_aspect_ratio = 2
        stream.set_display_rotation(degrees, hflip=mirror)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())
    expected = np.zeros((96, 256), bool)
    expected[24:56, 128:208] = True
    expected = np.rot90(expected, degrees // 90)[:, :: -1 if mirror else 1]
    result = analyze(path)
    np.testing.assert_array_equal(result.mask(20), expected)
    y, x = np.nonzero(expected)
    assert result.findings[0].box == (x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1)


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".mp4", ".flv"])
@pytest.mark.parametrize("harm", ["cut", "zeroed"])
def test_damage_is_reported_and_raises_no_finding(plain_video, ffmpeg, tmp_path, suffix, harm):
    path = tmp_path / f"video{suffix}"
    layout = ["-movflags", "+faststart"] if suffix == ".mp4" else []
    ffmpeg("-i", plain_video, "-c", "copy", *layout, path)
    assert analyze(path).status == "ok"
    data = path.read_bytes()
    start, stop = len(data) * 55 // 100, len(data) * 65 // 100
    path.write_bytes(data[:start] + (b"" if harm == "cut" else bytes(stop - start) + data[stop:]))
    result = analyze(path)
    assert (result.status, result.findings) == ("partial", [])


@pytest.mark.parametrize("decoder", ["pyav", "decord"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile real.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2.4,\nreal.mp4\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\n#\x01 not plain text\nfile real.mp4\n",
    ],
)
def test_a_playlist_opens_nothing_else(plain_video, tmp_path, monkeypatch, text, decoder):
    if decoder == "decord":
        pytest.importorskip("decord")
    monkeypatch.chdir(tmp_path)
    shutil.copy(plain_video, "real.mp4")
    (tmp_path / "list.mp4").write_text(text)
    result = analyze("list.mp4", decoder=decoder)
    assert (result.status, result.frames) == ("unreadable", 0)


def test_a_pipe_does_not_hang(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    assert analyze(tmp_path / "pipe.mp4").reasons == ["It is not a regular file."]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp"])
def test_a_photo_is_inconclusive(tmp_path, suffix):
    Image.fromarray(noisy_frames(1)[0]).convert("RGB").save(tmp_path / f"photo{suffix}")
    result = analyze(tmp_path / f"photo{suffix}")
    assert (result.media, result.status, result.verdict) == ("image", "ok", "inconclusive")


class TestDecord:
    @pytest.fixture(autouse=True)
    def _installed(self):
        pytest.importorskip("decord")

    def test_it_confirms_a_finding(self, tmp_path):
        path = write_video(tmp_path / "forged.mp4", with_flicker(noisy_frames(40)), crf="5")
        ours, theirs = analyze(path), analyze(path, decoder="decord")
        assert theirs.provenance["decoder"].startswith("decord")
        assert (theirs.status, theirs.findings[0].box) == ("ok", ours.findings[0].box)

    def test_its_repeated_frames_raise_no_finding(self, ffmpeg, tmp_path):
        source = write_video(tmp_path / "source.mp4", noisy_frames(60), crf="5")
        path = tmp_path / "interlaced.ts"
        ffmpeg(
            "-i", source, "-c:v", "mpeg2video", "-flags", "+ilme+ildct", "-bf", 2, "-q:v", 1, path
        )
        assert analyze(path).verdict == "no_evidence"
        result = analyze(path, decoder="decord")
        assert (result.status, result.findings) == ("partial", [])
        assert "decord repeated" in result.reasons[0]
        assert "decoder" in {note.kind for note in result.notes}

    @pytest.mark.parametrize(
        ("name", "status"),
        [
            ("rotate90.mp4", "ok"),
            ("hevc_10bit.mp4", "ok"),
            ("cam1:entrée 東京 12.30.mp4", "ok"),
            ("edit_list.mp4", "partial"),
            ("damaged_middle.ts", "partial"),
            ("damaged_middle.mp4", "partial"),
            ("resolution_change.ts", "partial"),
            ("av1.mp4", "unreadable"),
        ],
    )
    def test_awkward_files(self, awkward, name, status):
        result = analyze(awkward / name, decoder="decord")
        assert result.status == status
        assert status == "ok" or "decord" in " ".join(result.reasons)


def test_a_label_mask_keeps_every_object(tmp_path):
    Image.fromarray(np.array([[0, 1, 2, 9]], np.uint8)).save(tmp_path / "labels.png")
    assert read_mask(tmp_path / "labels.png").tolist() == [[False, True, True, True]]
