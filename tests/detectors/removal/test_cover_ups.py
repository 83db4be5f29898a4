"""Whole scans of recordings too long to be clips, so that the history alone must find the edit."""

import json
import shutil
from functools import cache

import cv2
import numpy as np
import pytest
from clips import write_video
from PIL import Image
from skimage import data

import lbp_torch
from lbp_torch.core.boxes import iou
from lbp_torch.core.results import Result
from lbp_torch.detectors import budget
from lbp_torch.detectors.model_paths import model_folder

pytestmark = pytest.mark.usefixtures("no_inpainting")
BOX = (70, 42, 66, 60)
PLACE = np.s_[42:102, 70:136]


@pytest.fixture(autouse=True)
def no_file_is_a_clip(monkeypatch):
    monkeypatch.setattr(budget, "CLIP_FRAMES", 0)


def analyze(source, **options):
    return lbp_torch.analyze(source, device="cpu", detectors="removal", **options)


@cache
def street(count=220):
    """A 208x144 view under sensor noise, which two figures keep crossing."""
    rng = np.random.default_rng(0)
    scene = cv2.resize(data.camera()[200:488, 96:512], (208, 144), interpolation=cv2.INTER_AREA)
    frames = np.repeat(scene[None] * np.float32(0.7) + 40, count, 0)
    for time, frame in enumerate(frames):
        for speed, row, level in ((1.7, 62, 225), (-1.1, 88, 30)):
            cv2.ellipse(
                frame, (int(speed * time % 240) - 16, row), (7, 15), 0, 0, 360, level, -1, 16
            )
    return (frames + 2 * rng.standard_normal(frames.shape, np.float32)).clip(0, 255).astype("u1")


def mosaic(region):
    tiles = cv2.resize(region, (8, 7), interpolation=cv2.INTER_AREA)
    return cv2.resize(tiles, region.shape[::-1], interpolation=cv2.INTER_NEAREST)


COVERS = {
    "still": lambda _: street()[2][PLACE] - 3,  # the light has changed a little since
    "smooth": lambda region: cv2.GaussianBlur(region, (0, 0), 5),
    "mosaic": mosaic,
}


def covered(fill, during=range(80, 150), count=220):
    frames = street(count).copy()
    for time in during:
        frames[time][PLACE] = COVERS[fill](frames[time][PLACE])
    return frames


@pytest.mark.parametrize("fill", ["smooth", "mosaic"])
def test_a_cover_up_is_found_to_the_frame_and_named(fill, tmp_path):
    result = analyze(write_video(tmp_path / "a.mp4", covered(fill), crf="20", preset="veryfast"))
    (finding,) = result.findings
    assert (finding.start_frame, finding.end_frame, finding.fill) == (80, 149, fill)
    assert {"onset", "offset", "lost_detail"} <= set(finding.cues) and iou(finding.box, BOX) > 0.65
    assert "from frame 79 to frame 80" in finding.explanation
    assert result.mask(149)[PLACE].sum() > 0.75 * result.mask(149).sum() > 0
    assert not result.mask(79).any() and not result.mask(150).any()
    assert Result.from_dict(json.loads(json.dumps(result.to_dict()))).findings == [finding]


def test_a_still_is_found_by_the_noise_that_it_lacks(tmp_path):
    result = analyze(write_video(tmp_path / "a.mp4", covered("still"), crf="14", preset="veryfast"))
    (finding,) = result.findings
    assert (finding.start_frame, finding.end_frame) == pytest.approx((80, 149), abs=3)
    assert finding.fill == "still" and "lost_noise" in finding.cues and iou(finding.box, BOX) > 0.8


def test_a_box_that_comes_and_goes_is_found(tmp_path):
    frames = street().copy()
    frames[80:150, *PLACE] = 16
    (finding,) = analyze(
        write_video(tmp_path / "a.mp4", frames, crf="20", preset="veryfast")
    ).findings
    assert (finding.start_frame, finding.end_frame) == (80, 149) and iou(finding.box, BOX) > 0.8
    assert finding.explanation.endswith("It is a box of one colour.")


def test_a_still_that_is_feathered_and_faded_is_found(tmp_path):
    frames, opacity = street().astype("f4"), np.zeros((144, 208), "f4")
    opacity[PLACE] = 1
    opacity = cv2.GaussianBlur(opacity, (0, 0), 3)
    for time in range(80, 150):
        frames[time] += (
            min(1, (time - 79) / 8, (150 - time) / 8) * opacity * (frames[2] - frames[time])
        )
    path = write_video(tmp_path / "a.mp4", frames.round().astype("u1"), crf="16", preset="veryfast")
    (finding,) = analyze(path).findings
    assert (finding.start_frame, finding.end_frame) == pytest.approx((80, 149), abs=10)
    assert iou(finding.box, BOX) > 0.5


def test_the_untouched_twin_is_judged_even_with_its_noise_removed(tmp_path):
    result = analyze(write_video(tmp_path / "a.mp4", street(), crf="30", preset="veryfast"))
    assert (result.verdict, result.notes) == ("no_evidence", [])


def test_an_edit_scores_the_same_in_a_longer_recording():
    short, long = (analyze(covered("smooth", count=count)) for count in (260, 1400))
    assert [(f.start_frame, f.end_frame) for f in long.findings] == [(80, 149)]
    assert long.score == pytest.approx(short.score, abs=0.05)


def test_an_edit_longer_than_a_chapter_is_one_finding():
    (finding,) = analyze(covered("mosaic", range(150, 1700), count=2000)).findings
    assert (finding.start_frame, finding.end_frame) == (150, 1699)


def test_two_edits_in_one_place_are_two_findings():
    found = analyze(covered("smooth", [*range(40, 80), *range(125, 170)])).findings
    ends = sorted(end for finding in found for end in (finding.start_frame, finding.end_frame))
    assert ends == pytest.approx([40, 79, 125, 169], abs=5)


def test_a_bright_patch_on_plain_ground_is_no_shot_cut():
    frames = street(30) // 8 + 40
    frames[15:, *PLACE] = street(30)[15:, :60, :66] // 2 + 128
    assert "cut" not in [note.kind for note in analyze(frames).notes]


def test_a_frozen_picture_is_inconclusive_despite_its_key_frames(tmp_path):
    frames = street()[:1].repeat(300, 0)
    assert (
        analyze(write_video(tmp_path / "a.mp4", frames, preset="veryfast")).verdict
        == "inconclusive"
    )


def test_a_dim_picture_with_no_noise_left_is_inconclusive(tmp_path):
    path = write_video(tmp_path / "a.mp4", street() // 9 + 16, crf="23", preset="veryfast")
    assert analyze(path).verdict == "inconclusive"


def test_a_part_of_a_file_keeps_the_files_frame_numbers_and_batches_change_nothing():
    frames = covered("smooth")
    whole, batched = analyze(frames), analyze(frames, batch_size=7)
    assert whole.findings == batched.findings
    part = analyze(frames, frames_per_second=10, start_seconds=3)
    assert [(f.start_frame, f.end_frame, f.start_seconds) for f in part.findings] == [(80, 149, 8)]


def test_a_large_picture_maps_back():
    frames = covered("smooth", range(30, 70), count=100).repeat(6, 1).repeat(6, 2)
    (finding,) = analyze(frames).findings
    assert iou(finding.box, tuple(6 * side for side in BOX)) > 0.75


def test_what_is_ignored_or_outside_the_region_is_not_reported(tmp_path):
    mask = np.zeros((144, 208), bool)
    mask[PLACE] = True
    Image.fromarray(mask).save(tmp_path / "screen.png")
    frames = covered("mosaic")
    assert analyze(frames, ignore_mask=tmp_path / "screen.png").verdict == "no_evidence"
    assert analyze(frames, region=(150, 0, 58, 144)).verdict == "no_evidence"
    assert analyze(frames, region=(100, 60, 10, 10)).verdict == "suspect"


def test_a_box_that_is_there_throughout_is_only_a_note():
    frames = street().copy()
    frames[:, *PLACE] = 20
    result = analyze(frames)
    assert result.verdict == "no_evidence"
    assert [(note.kind, note.end_frame) for note in result.notes] == [("fixed_region", 219)]


def lamp(frame):
    pool = cv2.GaussianBlur(cv2.circle(np.zeros(frame.shape), (100, 70), 35, 1, -1), (0, 0), 8)
    return frame * (1 + 0.4 * pool)


def caption(frame):
    return cv2.putText(frame.copy(), "MOTION 04", (8, 132), 0, 0.6, 240, 2)


@pytest.mark.parametrize(
    "change", [lamp, caption, lambda frame: frame * 0.8, lambda f: np.roll(f, 2)]
)
def test_honest_steps_are_not_cover_ups(change, tmp_path):
    frames = street().copy()
    frames[80:150] = [change(frame).clip(0, 255) for frame in frames[80:150]]
    result = analyze(write_video(tmp_path / "a.mp4", frames, crf="20", preset="veryfast"))
    assert result.verdict == "no_evidence"


def test_a_released_model_stands_in_for_the_networks_alone(tmp_path):
    for name in ("removal.json", "removal.safetensors"):
        shutil.copy(model_folder(None, "removal") / name, tmp_path)
    assert analyze(covered("mosaic"), model=tmp_path).verdict == "suspect"
