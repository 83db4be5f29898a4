import av
import numpy as np
import pytest
from clips import noisy_frames, write_video
from spans import assert_spans_equal_the_whole, read

from lbp_torch.media import damage
from lbp_torch.media.frames import batches
from lbp_torch.media.gaps import MAX_GAPS, find_gaps
from lbp_torch.media.index import read_index
from lbp_torch.media.packets import MISSING, _gaps
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.runtime.devices import CPU

X265 = "log-level=none:keyint=10:min-keyint=10:bframes=0:open-gop=0"
CODECS = {
    "h264.ts": ("libx264", {"sc_threshold": "0", "bf": "0"}),
    "hevc.mkv": ("libx265", {"preset": "ultrafast", "x265-params": X265}),
    "mpeg2.ts": ("mpeg2video", {"sc_threshold": "1000000000"}),
    "mpeg4.mp4": ("mpeg4", {"sc_threshold": "1000000000"}),
    "vp8.webm": ("libvpx", {"keyint_min": "10"}),
}


def film(folder, name, **more):
    codec, options = CODECS[name]
    frames = noisy_frames(60, 48, 64, noise=2)
    return write_video(folder / name, frames, codec, **{"g": "10", **options, **more})


def without(path, rows):
    copy = path.with_stem("lossy")
    with av.open(path) as source, av.open(copy, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for row, packet in enumerate(source.demux()):
            if packet.size and row not in rows:
                packet.stream = stream
                target.mux(packet)
    return copy


def survey(path):
    reader = PyAVReader(path)
    return list(reader.frames()), reader.log


def marked(frames, log):
    noted = [note.start_frame for note in log.notes if note.kind == "damage"]
    return sorted([frame.number for frame in frames if frame.fault] + noted)


@pytest.mark.parametrize(
    ("name", "count", "cause", "first", "last"),
    [
        ("bad_slice_headers.h265", 49, damage.BAD_HEADER, 18, 18),
        ("lost_frames_h264.ts", 57, damage.LOST_REFERENCE, 20, 26),
        ("lost_frames_hevc.ts", 50, damage.LOST_REFERENCE, 19, 19),
        ("bad_frame_mjpeg.avi", 60, damage.CONCEALED, 30, 30),
        ("bad_checksum_ffv1.mkv", 60, damage.BAD_CHECKSUM, 30, 30),
        ("lost_key_frame.mp4", 46, damage.LOST_REFERENCE, 30, 30),
        ("late_key_frame.mp4", 45, damage.LEAD_IN, 0, 0),
    ],
)
def test_damaged_field_files(field, name, count, cause, first, last):
    frames, log = survey(field / name)
    assert (len(frames), log.problems) == (count, [cause])
    assert marked(frames, log) == list(range(first, last + 1))


@pytest.mark.parametrize(
    ("name", "count", "gaps"),
    [
        ("unlisted_pid.ts", 300, []),
        ("joined.ts", 120, []),
        ("zero_padded.ts", 60, []),
        ("timestamp_hole.mp4", 60, [("gap", 30, 16.0)]),
    ],
)
def test_whole_field_files(field, name, count, gaps):
    frames, log = survey(field / name)
    assert (len(frames), log.problems, marked(frames, log)) == (count, [], [])
    assert [(note.kind, note.start_frame, note.missing_seconds) for note in log.notes] == gaps


def test_a_harmless_error_in_the_log_leaves_a_file_whole(shared):
    assert survey(shared / "data/authentic/opencv_box.mp4")[1].problems == []


@pytest.mark.parametrize("name", CODECS)
def test_lost_pictures_are_named_and_never_bridged(name, tmp_path):
    intact = film(tmp_path, name)
    assert survey(intact)[1].problems == []
    for rows, cause in [
        (range(23, 26), damage.LOST_REFERENCE),
        ([20], damage.LOST_REFERENCE),
        (range(4), damage.LEAD_IN),
    ]:
        path = without(intact, rows)
        frames, log = survey(path)
        assert log.problems == [cause] and marked(frames, log)
        # Every frame that is passed on is the frame that was recorded.
        recorded = {frame.luma.numpy().tobytes() for frame in survey(intact)[0]}
        assert all(frame.fault or frame.luma.numpy().tobytes() in recorded for frame in frames)
        parts = [batch.continues for batch in batches(frames, device=CPU)]
        assert parts == [False] * (1 if cause == damage.LEAD_IN else 2)
        assert_spans_equal_the_whole(path)


def test_a_lost_key_frame_where_frame_num_wraps(tmp_path):
    frames = noisy_frames(90, 48, 64, noise=2)
    path = without(write_video(tmp_path / "a.ts", frames, g="17", bf="0", sc_threshold="0"), [34])
    assert survey(path)[1].problems == [damage.LOST_REFERENCE]


@pytest.mark.parametrize("name", ["h264.ts", "mpeg2.ts", "mpeg4.mp4"])
def test_a_lost_picture_that_nothing_depends_on_is_a_gap(name, tmp_path):
    intact = film(tmp_path, name, bf="1", b_strategy="0")
    frames, log = survey(without(intact, [6]))
    assert (len(frames), log.problems) == (59, [])
    assert [(note.kind, note.start_frame, note.missing_seconds) for note in log.notes] == [
        ("gap", 5, 0.04)
    ]


@pytest.mark.parametrize("name", ["h264.ts", "mpeg2.ts", "hevc.mkv"])
def test_joined_and_padded_streams_are_whole(name, tmp_path):
    path = film(tmp_path, name)
    data, copies = path.read_bytes(), 2 if name.endswith(".ts") else 1
    for padding in (b"", bytes(200_000)):
        path.write_bytes(copies * (data + padding))
        frames, log = survey(path)
        assert (len(frames), log.problems, log.notes) == (60 * copies, [], [])
        assert_spans_equal_the_whole(path)


def test_padding_does_not_hide_a_lost_end(tmp_path):
    path = film(tmp_path, "hevc.mkv")
    cut = read_index(path).main.packets.positions[35] - 2
    path.write_bytes(path.read_bytes()[:cut] + bytes(10_000))
    assert survey(path)[1].problems


@pytest.mark.parametrize("name", CODECS)
def test_spans_of_a_surveyed_file_survive_random_damage(name, tmp_path):
    path, rng = film(tmp_path, name), np.random.default_rng(0)
    data = np.fromfile(path, np.uint8)
    data[rng.integers(len(data) // 4, len(data) * 3 // 4, 30)] = rng.integers(0, 256, 30)
    data.tofile(path)
    stream = read_index(path).main
    whole, _ = read(stream)
    for start in range(3, len(whole), 9):
        assert read(stream, start, start + 4)[0] == whole[start : start + 4]


def test_gaps_are_not_jitter_or_a_variable_rate():
    rng, steady = np.random.default_rng(0), np.arange(2000) / 25
    assert find_gaps(steady + rng.uniform(-0.015, 0.015, 2000)) == {}
    assert find_gaps(np.cumsum(rng.choice([0.04, 0.04, 0.04, 0.08, 0.12], 2000))) == {}
    assert find_gaps(np.cumsum([0.04] * 30 + [0.12] * 30 + [0.04] * 30)) == {}
    assert find_gaps(np.delete(steady, [100, 500, 501])) == {100: 0.04, 499: 0.08}
    assert len(find_gaps(steady + 5 * (np.arange(2000) // 10))) == MAX_GAPS


def test_a_loss_of_a_whole_turn_of_frame_num(tmp_path):
    frames = noisy_frames(130, 48, 64, noise=2)
    path = write_video(tmp_path / "a.ts", frames, g="32", bf="0", sc_threshold="0")
    assert marked(*survey(without(path, range(40, 56)))) == [*range(40, 48)]


def test_a_gap_that_may_be_a_loss_says_so(tmp_path):
    _, log = survey(without(film(tmp_path, "mpeg4.mp4", g="250"), [20, 21, 22]))
    assert log.problems == [] and "lost there or never recorded" in log.notes[0].text


@pytest.mark.parametrize("suffix", ["mkv", "hevc"])
def test_an_unreadable_sector_in_an_hevc_picture(suffix, tmp_path):
    codec, options = CODECS["hevc.mkv"]
    path = write_video(tmp_path / f"a.{suffix}", noisy_frames(30), codec, crf="4", **options)
    table, data = read_index(path).main.packets, bytearray(path.read_bytes())
    data[table.positions[14] + 500 : table.positions[14] + 540] = bytes(40)
    path.write_bytes(data)
    assert marked(*survey(path)) == [*range(14, 20)]


def test_a_packet_without_a_timestamp_is_no_gap():
    stamps, flags = np.arange(40), np.zeros(40, np.uint16)
    stamps[13], stamps[30:] = MISSING, stamps[30:] + 25
    assert _gaps(stamps, flags, 0.04, 0.04) == {30: 1.0}
