import json
import re

import cv2
import numpy as np
import pytest
from clips import REGION, texture, tripod, write_video

import lbp_torch
from lbp_torch.cli.main import main
from lbp_torch.core.boxes import iou

FRAMES = tripod(160, walker=True)
OTHER = np.stack([cv2.GaussianBlur(texture(96, 128, t).astype("u1"), (0, 0), 3) for t in range(30)])


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("compare") / "reference.mp4", FRAMES, crf="14")


@pytest.fixture
def differences(reference, tmp_path):
    def compare(frames):
        found = lbp_torch.compare(write_video(tmp_path / "q.mp4", frames, crf="20"), reference)
        kinds = {"missing": found.missing, "added": found.added, "altered": found.altered}
        return {k: [(d.start_frame, d.end_frame) for d in own] for k, own in kinds.items() if own}

    return compare


@pytest.mark.parametrize(
    "options",
    [
        ["-crf", "30"],
        ["-vf", "scale=64:48"],
        ["-vf", "scale=190:142", "-c:v", "mpeg4", "-q:v", "4"],
        ["-r", "10"],
        ["-vf", "eq=gamma=1.4"],
        ["-r", "30"],
        ["-vf", "scale=out_range=pc", "-color_range", "pc"],
    ],
)
def test_a_copy_that_was_only_converted_is_the_same(reference, ffmpeg, tmp_path, options):
    ffmpeg("-i", reference, *options, tmp_path / "copy.mp4")
    assert lbp_torch.compare(tmp_path / "copy.mp4", reference).same


def test_a_change_of_colour_in_the_last_partial_block_is_found(tmp_path):
    frames = FRAMES[:40, :, :126, None].repeat(3, -1)
    reference = write_video(tmp_path / "r.mp4", frames, crf="14")
    frames[10:30, 30:60, 120:] = (frames[10:30, 30:60, 120:] * [1.5, 0.8, 0.7]).clip(0, 255)
    (found,) = lbp_torch.compare(
        write_video(tmp_path / "q.mp4", frames, crf="14"), reference
    ).altered
    assert (found.start_frame, found.end_frame) == (10, 29) and iou(
        found.box, (120, 30, 6, 30)
    ) > 0.3


@pytest.mark.parametrize("seed", range(6))
def test_random_cuts_and_inserts_are_found_to_the_frame(differences, seed):
    rng = np.random.default_rng(seed)
    cut, lost, at, added = rng.integers([15, 3, 100, 3], [40, 40, 140, 30]).tolist()
    frames = np.concatenate([FRAMES[:cut], FRAMES[cut + lost : at], OTHER[:added], FRAMES[at:]])
    assert differences(frames) == {
        "missing": [(cut, cut + lost - 1)],
        "added": [(at - lost, at - lost + added - 1)],
    }


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        (np.r_[20:150], {"missing": [(0, 19), (150, 159)]}),
        (np.r_[0:60, [59] * 30, 90:160], {"altered": [(60, 89)]}),
        (np.r_[0:30, [29] * 30, 60:100, [99] * 30, 130:160], {"altered": [(30, 59), (100, 129)]}),
        (np.r_[0:80, 50:160], {"added": [(80, 109)]}),
        (np.r_[0:90, 20:50, 120:160], {"altered": [(90, 119)]}),
    ],
)
def test_frames_in_another_order(differences, order, expected):
    assert differences(FRAMES[order]) == expected


@pytest.mark.parametrize("rate", ["25", "12.5"])
def test_a_cut_that_the_timestamps_own_up_to_is_missing_too(reference, ffmpeg, tmp_path, rate):
    cut = f"fps={rate},select='not(between(t,1.59,3.17))'"
    ffmpeg("-i", reference, "-vf", cut, "-fps_mode", "passthrough", copy := tmp_path / "q.mp4")
    (missing,) = lbp_torch.compare(copy, reference).missing
    assert (missing.start_frame, missing.end_frame) == pytest.approx(
        (40, 79), abs=int(rate != "25")
    )
    backwards = lbp_torch.compare(reference, copy)
    assert not backwards.same and (rate != "25" or (backwards.added and not backwards.altered))


def test_double_speed_lacks_every_other_frame(differences):
    missing = differences(FRAMES[np.r_[0:60, 60:100:2, 100:160]])["missing"]
    assert missing == [(frame, frame) for frame in range(61, 100, 2)]


@pytest.mark.parametrize("edit", ["none", "paste", "freeze", "cut"])
def test_an_empty_scene_is_compared_by_its_noise(tmp_path, edit):
    rng = np.random.default_rng(0)
    frames = OTHER[:1].repeat(160, 0)
    for t in range(160):  # as an encoder leaves it: a little is drawn afresh in each frame
        drawn = np.kron(rng.random((48, 64)) < 0.004, np.ones((2, 2), bool))
        frames[t:] = np.where(drawn, OTHER[0] + rng.integers(-3, 4), frames[t])
    reference = write_video(tmp_path / "r.mp4", frames, crf="0")
    if edit == "paste":
        frames[60:100, 40:72, 64:104] += 2
    elif edit == "freeze":
        frames[60:100] = frames[59]
    elif edit == "cut":
        frames = np.delete(frames, np.s_[60:100], 0)
    found = lbp_torch.compare(write_video(tmp_path / "q.mp4", frames, crf="1"), reference)
    runs = [(own.start_frame, own.end_frame) for own in found.missing + found.altered]
    expected = pytest.approx((60, 99), abs=int(edit == "cut"))
    assert runs == ([] if edit in ("none", "freeze") else [expected])
    assert ("from frame 60 to 99" in "".join(found.notes)) == (edit == "freeze")
    assert bool(found.missing) == (edit == "cut") and not found.added


def test_an_encoder_that_keeps_an_old_picture_does_not_go_back_in_time(shared, ffmpeg, tmp_path):
    reference, copy = tmp_path / "hall.ts", tmp_path / "copy.mp4"
    ffmpeg(
        "-i",
        shared / "data/recordings/empty_hall_ir.ts",
        "-frames:v",
        "200",
        "-c",
        "copy",
        reference,
    )
    ffmpeg("-i", reference, "-fps_mode", "passthrough", "-preset", "veryfast", "-crf", "28", copy)
    assert lbp_torch.compare(copy, reference).same


def test_a_pause_is_added_at_another_rate_too(reference, ffmpeg, tmp_path):
    pause = "loop=50:1:80,setpts=N/25/TB,fps=12.5"
    ffmpeg("-i", reference, "-vf", pause, copy := tmp_path / "q.mp4")
    (added,) = lbp_torch.compare(copy, reference).added
    assert (added.start_frame, added.end_frame) == pytest.approx((40, 64), abs=2)


def test_a_short_reference_is_not_taken_to_be_altered(reference, tmp_path):
    found = lbp_torch.compare(reference, write_video(tmp_path / "r.mp4", FRAMES[:12], crf="14"))
    assert [(own.start_frame, own.end_frame) for own in found.added] == [(12, 159)]
    assert not (found.altered or found.missing or found.notes)


def test_a_caption_does_not_hide_an_edit_and_nor_does_equal_brightness(reference, tmp_path):
    frames = FRAMES[..., None].repeat(3, 3)
    frames[:, 4:12, 4:40] = 255
    frames[50:70][:, *REGION] = (frames[50:70][:, *REGION] + np.array([30, -20, 24])).clip(0, 255)
    found = lbp_torch.compare(write_video(tmp_path / "q.mp4", frames), reference)
    caption, edit = found.altered
    assert (caption.start_frame, caption.end_frame, edit.start_frame, edit.end_frame) == (
        0,
        159,
        50,
        69,
    )
    assert iou(edit.box, (64, 40, 48, 48)) > 0.7


def test_unrelated_videos_have_nothing_in_common(differences):
    assert differences(OTHER) == {"missing": [(0, 159)], "added": [(0, 29)]}


def test_the_command(reference, tmp_path, capsys):
    frames = np.delete(FRAMES, np.s_[30:50], 0)
    frames[90:110][:, *REGION] = 128
    questioned, out = write_video(tmp_path / "<b>.mp4", frames), tmp_path / "out"
    assert main(["compare", str(questioned), str(reference), "--out", str(out)]) == 1
    record, page = (
        json.loads((out / "comparison.json").read_text()),
        (out / "index.html").read_text(),
    )
    assert [(d["start_frame"], d["end_frame"]) for d in record["missing"] + record["altered"]] == [
        (30, 49),
        (90, 109),
    ]
    pictures = re.findall(r'img src="(.*?)"', page)
    assert len(pictures) == 10 and all((out / name).is_file() for name in pictures)
    assert "<b>.mp4" not in page and record["altered"][0]["box"]

    assert main(["compare", str(reference), str(reference), "--out", str(out)]) == 0
    assert not list(out.glob("pictures/*"))
    (tmp_path / "notes.mp4").write_text("no video")
    for wrong in ("notes.mp4", "absent.mp4", "out"):
        assert main(["compare", str(tmp_path / wrong), str(reference), "--out", str(out)]) == 2
        assert "questioned copy" in capsys.readouterr().err
