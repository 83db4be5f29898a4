import struct

import av
import numpy as np
import pytest
import torch
from clips import noisy_frames, with_flicker, write_video

import lbp_torch
from lbp_torch.core.errors import MediaError
from lbp_torch.media.colour import rgb_of
from lbp_torch.media.index import read_index
from lbp_torch.media.pyav_reader import PyAVReader


def tracks(path, *shapes, mirrored=()):
    """A file with a stream for each (width, height, frames, rate)."""
    with av.open(path, "w") as container:
        streams = [
            container.add_stream("libx264", rate, {"preset": "ultrafast"}, width=w, height=h)
            for w, h, _, rate in shapes
        ]
        for stream, (width, height, count, _) in zip(streams, shapes, strict=True):
            for level in range(count):
                ramp = np.linspace(0, 200, width)[:: -1 if stream.index in mirrored else 1]
                picture = np.tile(level + ramp, (height, 1)).astype(np.uint8)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="gray")))
            container.mux(stream.encode())
    return path


VIDEO = (640, 480, 20, 25)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ((800, 600, 1, 25), "poster"),
        ((800, 600, 2, 25), "poster"),
        ((800, 600, 3, 1), "thumbnails"),
        ((96, 72, 20, 25), "preview"),
        ((176, 144, 20, 25), None),
        ((800, 600, 5, 25), None),
    ],
)
def test_only_a_real_camera_is_examined_beside_the_video(other, reason, suffix, tmp_path):
    index = read_index(tracks(tmp_path / f"a{suffix}", other, VIDEO))
    assert (index.main.index, index.main.not_examined, index.problems) == (1, None, [])
    assert len(index.examined) == (1 if reason else 2)
    assert reason is None or reason in index.streams[0].not_examined


@pytest.mark.parametrize(
    ("name", "examined"),
    [("still_first.mp4", [1]), ("preview_first.mp4", [1]), ("front_and_rear.mp4", [0, 1])],
)
def test_field_files_with_two_streams(field, name, examined):
    streams = read_index(field / name).examined
    assert [(s.index, s.width, s.frame_count) for s in streams] == [(n, 320, 60) for n in examined]


def test_a_small_stream_that_shows_something_else_is_a_camera(tmp_path):
    index = read_index(tracks(tmp_path / "a.mp4", (96, 72, 20, 25), VIDEO, mirrored=[0]))
    assert [stream.index for stream in index.examined] == [1, 0]


def test_a_stream_without_a_decoder_is_a_problem(tmp_path):
    path = tracks(tmp_path / "a.mkv", VIDEO, VIDEO)
    path.write_bytes(path.read_bytes().replace(b"V_MPEG4/ISO/AVC", b"V_OWN/FORMAT/01", 1))
    index = read_index(path)
    assert index.main.index == 1 and "no decoder" in index.problems[0]


def test_a_stream_that_starts_late_is_examined_or_named(ffmpeg, tmp_path):
    source = ("-f", "lavfi", "-i", "testsrc=s=64x48:d=40", "-c:v", "mpeg2video", "-f", "mpegts")
    first, other = ffmpeg(*source, "-"), ffmpeg(*source, "-streamid", "0:777", "-")
    path = tmp_path / "a.ts"
    path.write_bytes(first + other)
    assert [stream.frame_count for stream in read_index(path).examined] == [1000, 1000]
    path.write_bytes(first + other + 2 * first)
    assert "further video stream" in read_index(path).problems[0]


@pytest.mark.parametrize("side", [9000, 30000])
def test_too_large_a_picture_is_refused_by_its_header(side, tmp_path):
    path = tmp_path / "a.y4m"
    path.write_bytes(b"YUV4MPEG2 W%d H%d F25:1 C420\nFRAME\n" % (side, side) + bytes(1000))
    with pytest.raises(MediaError, match=f"{side}x{side}") as raised:
        read_index(path)
    assert raised.value.status == "refused"


def test_boxes_and_pictures_follow_a_clean_aperture(tmp_path):
    path = write_video(tmp_path / "a.mp4", with_flicker(noisy_frames(32)), qp="0")
    whole = next(PyAVReader(path).frames())
    data = bytearray(path.read_bytes())
    at = data.rindex(b"avcC") - 4
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        start = data.rindex(parent, 0, at) - 4
        struct.pack_into(">I", data, start, struct.unpack_from(">I", data, start)[0] + 40)
    data[at:at] = struct.pack(">I4s8i", 40, b"clap", 104, 1, 80, 1, 4, 1, 0, 1)
    path.write_bytes(data)
    frame = next(PyAVReader(path).frames())
    assert torch.equal(frame.luma, whole.luma[8:88, 16:120])
    assert torch.equal(frame.colour(), whole.colour()[8:88, 16:120])
    result = lbp_torch.analyze(path, method="paper", detectors="removal", device="cpu")
    assert (result.width, result.height, result.findings[0].box) == (104, 80, (48, 16, 40, 32))


def flat(levels, layout="yuv444p", **tags):
    planes = np.tile(np.array(levels, np.uint8)[:, None, None], (1, 16, 16))
    picture = av.VideoFrame.from_ndarray(planes, format="yuv444p").reformat(format=layout)
    for name, value in tags.items():
        setattr(picture, name, value)
    return rgb_of(picture)[8, 8].tolist()


@pytest.mark.parametrize("layout", ["yuv420p", "yuv420p10le"])
def test_grey_is_grey_in_every_matrix_and_transfer(layout):
    for matrix in range(1, 18):
        for transfer in (0, 1, 16, 18):
            rgb = flat((120, 128, 128), layout, colorspace=matrix, color_trc=transfer)
            assert np.ptp(rgb) <= 4 and 80 < rgb[0] < 170, (matrix, transfer)


def test_ycgco():
    assert flat((125, 153, 178), colorspace=8, color_range=2) == pytest.approx(
        [150, 150, 50], abs=2
    )


@pytest.mark.parametrize(("transfer", "white"), [(16, 0.58), (18, 0.75)])
def test_hdr_reference_white_is_nearly_white(transfer, white):
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    black, paper, peak = (flat((16 + round(219 * s), 128, 128), **tags)[1] for s in (0, white, 1))
    assert black == 0 and 220 < paper < 232 and peak > 245
