"""A stretch of time, a region, and several streams."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from clips import PATCH, REGION, filmed, group, noisy_frames, tripod, with_flicker, write_video

import lbp_torch
from lbp_torch.media import pyav_reader


def analyze(source, **options):
    return lbp_torch.analyze(source, device="cpu", **options)


def copied():
    frames = tripod(100, walker=True)
    frames[60:90][:, *REGION] = frames[10:40][:, *REGION]
    return frames


@pytest.mark.parametrize("method", ["calibrated", "paper"])
def test_a_stretch_gives_what_a_file_of_only_those_frames_gives(method):
    frames = np.concatenate([noisy_frames(77), with_flicker(copied()), noisy_frames(30)])
    options = {"method": method, "detectors": "removal clone timeline"}
    part = analyze(frames, start_seconds=77 / 25, end_seconds=177 / 25, **options)
    alone = analyze(frames[77:177], **options)
    assert (part.start_frame, part.frames, part.detectors) == (77, 100, alone.detectors)
    assert "clone" in {finding.kind for finding in part.findings}
    assert [(f.start_frame - 77, f.end_frame - 77, f.box) for f in part.findings] == [
        (f.start_frame, f.end_frame, f.box) for f in alone.findings
    ]
    assert part.mask(77 + 75).equal(alone.mask(75)) and part.mask(77 + 20).equal(alone.mask(20))
    assert {n: replace(track, origin=0) for n, track in part.scores.items()} == alone.scores
    with pytest.raises(IndexError, match="from 77 on"):
        part.mask(76)


def test_a_stretch_of_a_file_decodes_little_else(tmp_path, monkeypatch):
    frames = np.concatenate([np.tile(tripod(30), (20, 1, 1)), copied()])
    path = write_video(tmp_path / "a.mp4", frames, crf="8", g="50", preset="ultrafast")
    decoded, luma_of = [], pyav_reader.luma_of
    monkeypatch.setattr(pyav_reader, "luma_of", lambda p: decoded.append(p) or luma_of(p))
    result = analyze(path, detectors="clone", start_seconds=24)
    assert [(f.start_frame, f.source_start_frame) for f in result.findings] == [(660, 610)]
    assert (len(decoded), result.start_seconds, result.examined_seconds) == pytest.approx(
        (101, 24, 3.96)
    )
    beyond = analyze(path, detectors="clone", start_seconds=60)
    assert beyond.status == "too_short" and "time asked for" in beyond.reasons[0]


@pytest.mark.parametrize(
    ("make", "options", "on", "beside"),
    [
        (lambda: filmed(48, forged=range(48)), {}, (110, 160, 120, 100), (240, 0, 112, 120)),
        (
            lambda: with_flicker(noisy_frames(40)),
            {"method": "paper"},
            (70, 30, 9, 9),
            (0, 64, 48, 32),
        ),
        (copied, {"detectors": "clone"}, (70, 50, 20, 20), (0, 0, 32, 24)),
        (
            lambda: group(3, foreign=1),
            {"detectors": "splice"},
            (220, 0, 190, 220),
            (0, 0, 200, 220),
        ),
    ],
    ids=["removal", "paper", "clone", "splice"],
)
def test_a_region_is_judged_by_itself(make, options, on, beside):
    frames, options = make(), {"detectors": "removal"} | options
    assert analyze(frames, region=on, **options).verdict == "suspect"
    clear = analyze(frames, region=beside, **options)
    assert (clear.verdict, clear.findings) == ("no_evidence", []) and clear.score < 0.5


def test_a_region_s_coverage_is_its_own():
    frames = filmed(24)
    frames[:, :, 260:] = 90
    frames[:, :8], frames[:, :, -4:] = filmed(24)[:, :8], filmed(24)[:, :, -4:]
    assert analyze(frames, detectors="removal", region=(272, 24, 64, 240)).verdict == "inconclusive"
    live = analyze(frames, detectors="removal", region=(PATCH[1].start, PATCH[0].start, 64, 64))
    assert live.detectors["removal"].coverage > 0.9


def test_a_region_outside_the_picture_is_refused():
    result = analyze(tripod(20), detectors="clone", region=(128, 0, 50, 50))
    assert result.status == "refused" and "128x96" in result.reasons[0]


@pytest.mark.parametrize("harm", [False, True])
def test_the_verdict_covers_every_stream(harm, ffmpeg, tmp_path):
    front = write_video(tmp_path / "front.mp4", tripod(100, walker=True, seed=1), crf="8")
    rear = write_video(tmp_path / "rear.mp4", copied(), crf="8", g="15", bf="0")
    lose = ["-bsf:v:1", "noise=drop=eq(n\\,48)"] * harm
    ffmpeg(
        "-i", front, "-i", rear, "-map", "0", "-map", "1", "-c", "copy", *lose, tmp_path / "a.mkv"
    )
    result = analyze(tmp_path / "a.mkv", detectors="clone")
    assert [(s.index, s.main, s.examined) for s in result.streams] == [
        (0, True, True),
        (1, False, True),
    ]
    assert result.verdict == result.detectors["clone"].verdict == "suspect"
    assert {finding.stream for finding in result.findings} == {1} and result.frames == 100
    assert result.status == ("partial" if harm else "ok")
    assert all(reason.startswith("Video stream 1: ") for reason in result.reasons)
    assert [note.stream for note in result.notes if note.kind == "damage"] == [1] * harm
    assert lbp_torch.Result.from_dict(result.to_dict()) == result


def test_files_from_the_field(field):
    with (field / "expected.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["status"] != "skipped"]
    results = {row["file"]: analyze(field / row["file"], detectors="timeline") for row in rows}
    for row in rows:
        result = results[row["file"]]
        assert result.status == row["status"], row
        assert result.frames == int(row["frames"] or result.frames), row
        assert (result.media == "image") == ("image" in row["must"] or "photo" in row["must"]), row
        if result.status == "partial":
            assert "damage" in {note.kind for note in result.notes} and not result.findings, row
    assert {results[name].width for name in ("still_first.mp4", "preview_first.mp4")} == {320}
    assert [f.stream for f in results["front_and_rear.mp4"].findings] == [1]
    assert [
        (n.kind, n.start_frame, n.missing_seconds) for n in results["timestamp_hole.mp4"].notes
    ] == [("gap", 30, 16)]
    assert [note.kind for note in results["motion_photo.jpg"].notes] == ["embedded_video"]
    assert "freeze" not in {note.kind for note in results["day_to_night.mp4"].notes}
    assert "own player" in results["export.g64"].reasons[0]


def test_a_stretch_that_starts_in_lost_frames_is_partial(field, awkward):
    for path, seconds in (
        (field / "lost_frames_hevc.ts", 0.85),
        (awkward / "truncated_faststart.mp4", 2),
    ):
        assert analyze(path, detectors="clone", start_seconds=seconds).status == "partial"


def test_the_second_decoder_reads_both_cameras(field):
    pytest.importorskip("decord")
    result = analyze(field / "front_and_rear.mp4", detectors="timeline", decoder="decord")
    assert (result.status, [finding.stream for finding in result.findings]) == ("ok", [1])


def test_a_camera_that_starts_late_has_its_offset(plain_video, ffmpeg, tmp_path):
    both = ["-i", plain_video, "-itsoffset", "10", "-i", plain_video, "-map", "0", "-map", "1"]
    ffmpeg(*both, "-c", "copy", tmp_path / "a.mkv")
    streams = analyze(tmp_path / "a.mkv", detectors="clone").streams
    assert [stream.offset_seconds for stream in streams] == [0, 10]
