"""Whole scans of a street whose time is edited, or breaks innocently."""

import json
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
import pytest
from clips import write_video
from PIL import Image
from skimage import data

import lbp_torch
from lbp_torch.core.results import Result
from lbp_torch.lab.continuity.habits import HABITS
from lbp_torch.lab.footage import HeldFootage
from lbp_torch.lab.innocents import draw_clock
from lbp_torch.lab.video import Encoding, write_clip
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.pipeline import survey

FRAMES = 420


def analyze(source, **options):
    return lbp_torch.analyze(source, device="cpu", detectors="continuity", **options)


@cache
def street(people=4):
    rng = np.random.default_rng(0)
    scene = cv2.resize(data.camera()[200:488, 96:512], (208, 144), interpolation=cv2.INTER_AREA)
    frames = np.repeat(scene[None] * np.float32(0.7) + 40, FRAMES, 0)
    walks = ((0.9, 30, 225), (-0.6, 62, 30), (0.45, 90, 200), (-1.1, 118, 50))[:people]
    for time, frame in enumerate(frames):
        for speed, row, level in walks:
            centre = round(16 * ((speed * time + 3 * row) % 240 - 16)), 16 * row
            cv2.ellipse(frame, centre, (112, 200), 0, 0, 360, level, -1, cv2.LINE_AA, 4)
    return (frames + 2 * rng.standard_normal(frames.shape, np.float32)).clip(0, 255).astype("u1")


def without(frames, start, count):
    return np.delete(frames, np.s_[start : start + count], 0)


def exported(folder, frames):
    return write_video(folder / "export.mp4", frames, crf="20", preset="veryfast")


def through_recorder(folder, frames, interval):
    path = write_video(folder / "a.mp4", frames, crf="24", preset="superfast", g=interval, bf="0")
    return np.array([frame.luma.numpy() for frame in PyAVReader(path).frames()])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return through_recorder(tmp_path_factory.mktemp("recorder"), street(0), "25")


def events(result):
    return [(finding.event, finding.start_frame, finding.end_frame) for finding in result.findings]


@pytest.mark.parametrize("count", [10, 67])
def test_a_cut_is_found_to_the_frame(count, tmp_path):
    result = analyze(exported(tmp_path, without(street(), 200, count)))
    assert events(result) == [("cut", 200, 200)]
    (finding,) = result.findings
    assert "motion" in finding.cues and "between frames 199 and 200" in finding.explanation
    assert finding.box == (0, 0, 208, 144) and result.mask(200).all() and not result.mask(201).any()
    record = json.loads(json.dumps(result.to_dict()))
    assert "missing_frames" in record["findings"][0]
    assert Result.from_dict(record).findings == [finding]


def test_an_earlier_rhythm_gives_a_cuts_length(tmp_path):
    frames = through_recorder(tmp_path, street(), "50")
    (finding,) = analyze(exported(tmp_path, without(frames, 210, 12))).findings
    assert 10 <= finding.missing_frames.low <= 12 <= finding.missing_frames.high <= 14
    assert "frames are missing, plus some multiple of 50." in finding.explanation


def test_an_untouched_file_that_was_encoded_once_has_not_even_a_note(tmp_path):
    result = analyze(exported(tmp_path, street()))
    assert (result.verdict, result.notes) == ("no_evidence", [])


def test_an_earlier_encoders_rhythm_is_noted_and_accuses_nobody(recorded, tmp_path):
    result = analyze(exported(tmp_path, recorded))
    assert result.verdict == "no_evidence"
    assert [(note.kind, note.key_frame_interval) for note in result.notes] == [("reencoded", 25)]
    assert "loses its beat" not in result.notes[0].text
    note = analyze(exported(tmp_path, without(recorded, 190, 62))).notes[-1]
    assert abs(int(note.text.split("near frame ")[1].split(",")[0]) - 190) <= 25


def test_a_cut_in_an_empty_scene_shows_in_the_rhythm_and_the_clock(recorded, tmp_path):
    frames = recorded.copy()
    for time, frame in enumerate(frames):
        draw_clock(frame[:24, :200], 3600 + (time + 7) // 25)
    result = analyze(exported(tmp_path, without(frames, 190, 62)))
    assert events(result) == [("cut", 190, 190)]
    assert {"rhythm", "clock"} <= set(result.findings[0].cues)


def test_an_empty_scene_with_no_beat_is_inconclusive():
    result = analyze(street(0))
    assert result.verdict == "inconclusive" and "a cut could be seen" in result.reasons[0]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        (np.r_[:150, [149] * 60, 210:FRAMES], ("freeze", 150, 209)),
        (np.r_[:150, 150:250:2, 250:FRAMES], ("speed", 150, 199)),
        (np.r_[:150, np.arange(150, 200).repeat(2), 200:FRAMES], ("speed", 150, 249)),
        (np.r_[:100, 330:380, 100:300], ("insert", 100, 149)),
    ],
)
def test_runs_are_told_apart(order, expected, tmp_path):
    ((event, *ends),) = events(analyze(exported(tmp_path, street()[order])))
    assert event == expected[0] and ends == pytest.approx(expected[1:], abs=3)


def test_two_changes_of_speed_and_a_cut_between_them_are_three_findings():
    steps = np.ones(290, int)
    steps[40:80], steps[140], steps[200:240] = 2, 41, 2
    found = sorted(events(analyze(street()[steps.cumsum()])), key=lambda own: own[1])
    assert [own[0] for own in found] == ["speed", "cut", "speed"]
    assert np.ravel([own[1:] for own in found]) == pytest.approx(
        [39, 79, 140, 140, 199, 239], abs=3
    )


def test_a_cut_within_a_change_of_speed_is_reported_too():
    found = events(analyze(street()[np.r_[:80, 80:180:2, 240:340:2, 340:FRAMES]]))
    assert ("cut", 130, 130) in found and len(found) == 2


def test_a_dip_in_the_frame_rate_that_keeps_real_time_is_no_slow_motion():
    order = np.r_[:150, np.arange(150, 270, 2).repeat(2), 270:FRAMES]
    assert analyze(street()[order]).findings == []


def test_a_camera_that_pans_faster_for_a_while_is_no_change_of_speed():
    places = np.r_[[0.3] * 100, [0.6] * 60, [0.3] * 100].cumsum()
    frames = [cv2.getRectSubPix(data.camera(), (208, 144), (130 + x, 200)) for x in places]
    assert analyze(np.array(frames)).findings == []


def test_another_camera_is_an_insert_only_if_the_first_comes_back():
    frames, other = street().copy(), cv2.resize(data.astronaut()[..., 1], (208, 144))
    frames[150:210] = other
    result = analyze(frames)
    assert events(result) == [("insert", 150, 209)]
    assert next(note.start_frame for note in result.notes if note.kind == "cut") == 150
    assert analyze(frames[:210]).findings == []


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_is_no_finding(habit):
    def yuv(frames):
        return [cv2.merge([luma, *[np.full_like(luma, 128)] * 2]) for luma in frames]

    other = HeldFootage(yuv([data.astronaut()[:240, :320, 1]]), Fraction(25))
    shown = HABITS[habit](yuv(street()), other, np.random.default_rng(0))
    assert analyze(np.array(shown)[..., 0]).findings == []


def test_many_jumps_are_one_note_and_two_are_two_findings():
    order = np.flatnonzero(np.arange(FRAMES) % 50 < 30)
    assert [note.kind for note in analyze(street()[order]).notes] == ["habit"]
    found = events(analyze(without(without(street(), 300, 40), 100, 50)))
    assert sorted(found) == [("cut", 100, 100), ("cut", 250, 250)]


def test_a_hole_that_the_timestamps_declare_is_inconclusive(tmp_path):
    ticks = without(np.arange(FRAMES), 200, 100)
    result = analyze(timed(tmp_path / "a.mkv", street()[ticks], ticks))
    assert (result.verdict, result.findings) == ("inconclusive", [])
    assert [(note.kind, note.missing_seconds) for note in result.notes] == [("gap", 4)]
    assert "4.0 s of the recording is missing" in result.reasons[0]


def timed(path, frames, ticks):
    encoding = Encoding(crf=20, options={"preset": "veryfast"})
    write_clip(path, frames[..., None].repeat(3, -1), encoding, Fraction(25), ticks.tolist())
    return path


def test_a_small_hole_explains_a_small_jump_and_not_a_large_one(tmp_path):
    ticks = without(np.arange(300), 200, 3)
    assert analyze(timed(tmp_path / "a.mkv", street()[ticks], ticks)).verdict == "no_evidence"
    cut = without(street(), 200, 67)[: len(ticks)]
    assert events(analyze(timed(tmp_path / "b.mkv", cut, ticks))) == [("cut", 200, 200)]


def test_a_frame_rate_that_the_timestamps_declare_is_no_change_of_speed(tmp_path):
    ticks = np.r_[:60, 60:120:2, 120:300, 300:360:2, 360:FRAMES]
    assert analyze(timed(tmp_path / "a.mkv", street()[ticks], ticks)).findings == []


def test_bars_and_a_mask_hide_no_insert_and_a_lost_signal_is_none(tmp_path):
    frames, mask = street()[:300].copy(), np.zeros((144, 288), bool)
    frames[150:210], mask[:20, :150] = cv2.resize(data.astronaut()[..., 1], (208, 144)), True
    Image.fromarray(mask).save(tmp_path / "mask.png")
    barred = np.pad(frames, ((0, 0), (0, 0), (40, 40)))
    assert events(analyze(barred, ignore_mask=tmp_path / "mask.png")) == [("insert", 150, 209)]
    frames[150:210] = cv2.putText(np.full((144, 208), 30, "u1"), "NO VIDEO", (50, 70), 0, 0.6, 240)
    assert analyze(frames).findings == []


def joined(path, pieces):
    """Join encoded pieces without encoding again, each from the tick that is given with it."""
    with av.open(path, "w") as out:
        stream = None
        for piece, tick in pieces:
            with av.open(piece) as source:
                stream = stream or out.add_stream_from_template(source.streams.video[0])
                packets = [packet for packet in source.demux() if packet.size]
                for number, packet in enumerate(packets, tick):
                    packet.stream, packet.time_base = stream, Fraction(1, 25)
                    packet.pts = packet.dts = number
                    out.mux(packet)
    return path


def test_a_join_without_encoding_again_shows_in_the_container(tmp_path):
    first, second = (
        write_video(tmp_path / f"{crf}.ts", frames, crf=crf, g="30", bf="0", preset="veryfast")
        for crf, frames in (("20", street()[:200]), ("24", street()[260:]))
    )
    (finding,) = analyze(joined(tmp_path / "hidden.ts", [(first, 0), (second, 200)])).findings
    assert finding.start_frame == 200 and {"short_group", "parameters"} <= set(finding.cues)
    (tmp_path / "restarted.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert analyze(tmp_path / "restarted.ts").findings == []


def test_batches_segments_and_a_late_start_change_nothing(monkeypatch):
    frames = without(street(), 200, 67)
    whole = analyze(frames).findings
    monkeypatch.setattr(survey, "SEGMENT_FRAMES", 100)
    assert analyze(frames, batch_size=7).findings == whole != []
    assert events(analyze(frames, frames_per_second=25, start_seconds=2)) == [("cut", 200, 200)]


def test_what_is_ignored_is_not_compared(tmp_path):
    frames, mask = street(1)[:300].copy(), np.zeros((144, 208), bool)
    frames[150:, :48], mask[:48] = street(1)[200:350, :48], True
    Image.fromarray(mask).save(tmp_path / "mask.png")
    assert analyze(frames).findings != []
    assert analyze(frames, ignore_mask=tmp_path / "mask.png").findings == []


@pytest.mark.usefixtures("in_process")
def test_the_report_shows_the_join_and_the_cues(tmp_path):
    exported(tmp_path, without(street(), 200, 67))
    out = tmp_path / "scan"
    lbp_torch.scan_archive([tmp_path / "export.mp4"], out=out, device="cpu", detectors="continuity")
    (page,) = out.glob("report/files/*")
    assert "Frame 199" in (text := page.read_text()) and text.count("<polyline") == 3
    before, after, apart = (
        np.array(Image.open(next(out.rglob(f"*join200-{name}.jpg"))).convert("L"), int)
        for name in ("before", "after", "difference")
    )
    assert np.corrcoef(np.abs(after - before).clip(max=64).ravel(), apart.ravel())[0, 1] > 0.9
