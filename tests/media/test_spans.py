import pickle

import av
import numpy as np
import pytest
import torch
from clips import noisy_frames, write_video
from spans import assert_spans_equal_the_whole, read

from lbp_torch.core.errors import MediaError
from lbp_torch.core.spans import Span
from lbp_torch.media import decoding, saved_packets
from lbp_torch.media.decord_reader import DecordReader
from lbp_torch.media.frames import batches
from lbp_torch.media.index import read_index
from lbp_torch.media.packets import MISSING
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.media.sound import read_sound

CLOSED = {"g": "10", "sc_threshold": "0", "bf": "3", "b_strategy": "0"}
OPEN = {**CLOSED, "x264-params": "open-gop=1"}
HEVC = {"preset": "ultrafast", "x265-params": "log-level=none:keyint=10:min-keyint=10"}
MPEG = {"g": "12", "bf": "2", "sc_threshold": "1000000000"}


def film(path, codec="libx264", count=80, **options):
    return write_video(path, noisy_frames(count, 48, 64, noise=2), codec, **options)


@pytest.mark.parametrize("files", ["awkward", "field"])
def test_spans_equal_the_whole(files, request):
    checked = 0
    for path in sorted(request.getfixturevalue(files).glob("[!.]*.*")):
        try:
            read_index(path).main.opening()
        except MediaError:
            continue
        assert_spans_equal_the_whole(path, cuts=1)
        checked += 1
    assert checked >= 15


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        *((suffix, "libx264", OPEN) for suffix in ("mp4", "mkv", "ts", "avi", "h264")),
        *((suffix, "libx265", HEVC) for suffix in ("mp4", "hevc")),
        ("mp4", "libx264", CLOSED),
        ("mpg", "mpeg2video", MPEG),
        ("avi", "mpeg4", MPEG),
        ("webm", "libvpx", {"g": "10"}),
    ],
)
def test_a_span_costs_only_its_own_frames(suffix, codec, options, tmp_path, monkeypatch):
    path = film(tmp_path / f"a.{suffix}", codec, **options)
    assert_spans_equal_the_whole(path, cuts=3)
    stream, decode, sent = read_index(path).main, decoding._decode, []
    assert stream.frame_count == 80
    monkeypatch.setattr(decoding, "_decode", lambda *given: sent.append(1) or decode(*given))
    assert len(read(stream, 72, 75)[0]) == 3
    assert len(sent) < 35


def test_seconds_give_spans_and_frames_give_key_frames(tmp_path):
    stream = pickle.loads(pickle.dumps(read_index(film(tmp_path / "a.ts", **CLOSED)).main))
    assert stream.span_between(None, None) == Span()
    assert stream.span_between(1.0, 2.01) == Span(25, 51)
    assert stream.span_between(9.0, 10.0) == Span(80, 80)
    assert [stream.key_frame_before(frame) for frame in (0, 9, 10, 35, 500)] == [0, 0, 10, 30, 70]
    assert read(stream, 80, 90)[0] == read(stream, 5, 5)[0] == []


def test_a_reader_corrects_the_numbers_for_later_ones(tmp_path):
    path = film(tmp_path / "a.mkv", "mjpeg", strict="-1")
    data = bytearray(path.read_bytes())
    table = read_index(path).main.packets
    at = data.index(b"\xff\xd8", table.positions[20]) + 2
    data[at : at + table.sizes[20] - 2] = bytes(table.sizes[20] - 2)
    path.write_bytes(data)
    stream = read_index(path).main
    whole, _ = read(stream)
    assert len(whole) == stream.frame_count == 79
    assert read(stream, 50, 60)[0] == whole[50:60]


def test_a_growing_file_is_read_as_it_was_indexed(tmp_path):
    path = film(tmp_path / "a.ts", **CLOSED)
    stream = read_index(path).main
    path.write_bytes(2 * path.read_bytes())
    assert len(read(stream)[0]) == 80
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 4])
    with pytest.raises(MediaError, match="changed"):
        read(stream)


def test_codings_reach_the_batches(tmp_path):
    path = film(tmp_path / "a.mp4", **CLOSED, qp="20")
    stream = read_index(path).main
    frames = PyAVReader(path, stream, Span(10, 20), side_data=True).frames()
    (batch,) = batches(frames, device=torch.device("cpu"), start=10)
    key, *_, last = batch.codings
    assert batch.start_frame == 10
    assert "".join(coding.picture_type for coding in batch.codings) == "IBBBPBBBPP"
    assert key.key_frame and key.packet_size == stream.packets.sizes[10]
    assert key.side_data.motion_vectors() is None and len(last.side_data.motion_vectors())
    np.testing.assert_array_equal(last.side_data.block_qp(), np.full((3, 4), 20))
    assert next(PyAVReader(path).frames()).coding.side_data is None


def test_decord_reads_a_span_of_a_second_stream(plain_video, ffmpeg, tmp_path):
    pytest.importorskip("decord")
    path = tmp_path / "two.mp4"
    rear = film(tmp_path / "rear.mp4", **CLOSED)
    ffmpeg("-i", plain_video, "-i", rear, "-map", "0", "-map", "1", "-c", "copy", path)
    for stream in read_index(path).examined:
        whole = list(DecordReader(path, stream).frames())
        reader = DecordReader(path, stream, Span(33, 36))
        for frame, expected in zip(reader.frames(), whole[33:36], strict=True):
            assert (frame.number, frame.fault) == (expected.number, None)
            assert torch.equal(frame.luma, expected.luma)
        assert reader.log.problems == []


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("ts", "mp2"), ("avi", "pcm_s16le")])
def test_sound_after_a_seek_is_the_same(suffix, codec, ffmpeg, tmp_path, monkeypatch):
    path = tmp_path / f"a.{suffix}"
    video = ("-f", "lavfi", "-i", "testsrc=s=32x32:r=2:d=50")
    noise = ("-f", "lavfi", "-i", "anoisesrc=d=50:r=16000:c=brown:seed=1")
    ffmpeg(*video, *noise, "-c:v", "libx264", "-g", 4, "-c:a", codec, path)
    origin = read_index(path).main.opening().origin_seconds
    (whole,) = read_sound(path, origin, [(0, 50)])
    resampled, resampler = [], av.AudioResampler

    class Counting:
        def __init__(self, *given):
            self._real = resampler(*given)

        def resample(self, frame):
            resampled.append(frame.samples)
            return self._real.resample(frame)

    monkeypatch.setattr(av, "AudioResampler", Counting)
    late, early = read_sound(path, origin, [(45, 46), (1, 2)])
    assert sum(resampled) < 10 * 16_000
    assert torch.equal(early, whole[16_000:32_000])
    assert torch.corrcoef(torch.stack([late, whole[45 * 16_000 : 46 * 16_000]]))[0, 1] > 0.999


def test_saved_packet_tables_give_the_same_index(plain_video, monkeypatch):
    monkeypatch.setattr(saved_packets, "_MIN_PACKETS", 1)
    table = read_index(plain_video).main.packets
    table.dts[3], table.gaps[7] = MISSING, 0.5
    loaded = saved_packets.load_tables(saved_packets.save_tables({0: table}))
    np.testing.assert_equal(vars(loaded[0]), vars(table))
    assert read_index(plain_video, loaded).main.packets is loaded[0]
