"""What only a second look at the frames can find, refute or outline."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from clips import write_video
from PIL import Image
from scipy.signal import lfilter
from skimage import data

import lbp_torch
from lbp_torch.detectors import budget
from lbp_torch.lab.copies.lookalikes import write_lookalike
from lbp_torch.lab.video import Encoding, read_clip
from lbp_torch.lab.workers import generator_for
from lbp_torch.pipeline.sources import Source

PASTE = np.s_[60:110, 90:150]


def analyze(source, **options):
    return lbp_torch.analyze(source, device="cpu", detectors=["clone", "timeline"], **options)


def still_view(count):
    return (data.camera()[300:428, 180:340] * 0.7 + 30)[None].repeat(count, 0)


def shimmering(count):
    """A faint drift in every pixel, as of foliage, which an encoder follows in fits and starts."""
    steps = np.random.default_rng(0).normal(0, 1, (count, 128, 160))
    drift = lfilter([1], [1, -0.95], [cv2.GaussianBlur(step, (0, 0), 1) for step in steps], axis=0)
    return still_view(count) + 3 * drift


def as_bytes(frames):
    return frames.round().clip(0, 255).astype("u1")


@pytest.fixture(scope="module")
def faint_copy(tmp_path_factory):
    frames = shimmering(100)
    frames[60:95][:, *PASTE] = frames[5:40][:, *PASTE]
    return write_video(tmp_path_factory.mktemp("faint") / "a.mp4", as_bytes(frames), crf="14")


def test_a_faint_copy_is_found_though_an_encoder_has_scrambled_its_noise(faint_copy):
    (finding,) = analyze(faint_copy).findings
    assert (finding.kind, finding.start_frame - finding.source_start_frame) == ("clone", 55)
    assert (finding.start_frame, finding.end_frame) == pytest.approx((60, 94), abs=2)
    assert finding.box == pytest.approx((90, 60, 60, 50), abs=16)


def test_a_recording_is_read_again_once_for_both_detectors_and_a_clip_not_at_all(
    faint_copy, monkeypatch
):
    spans, frames = [], Source.chosen_frames
    monkeypatch.setattr(
        Source, "chosen_frames", lambda s, span: spans.append(tuple(span)) or frames(s, span)
    )
    as_a_clip = analyze(faint_copy)
    assert not spans
    monkeypatch.setattr(budget, "CLIP_FRAMES", 50)
    assert analyze(faint_copy).findings == as_a_clip.findings
    assert spans and len(set(spans)) == len(spans)


def pasted_scenery():
    frames = still_view(70)
    frames[25:55][:, *PASTE] = frames[0, 10:60, 15:75] + 3
    return as_bytes(frames)


def test_a_moved_paste_of_still_scenery_is_found_and_no_source_frames_are_made_up():
    result = analyze(pasted_scenery())
    (finding,) = result.findings
    assert (finding.start_frame, finding.end_frame, finding.source_start_frame) == (25, 54, 25)
    assert finding.copy_known and "cannot be told" in finding.explanation
    assert finding.source_box == pytest.approx((15, 10, 60, 50), abs=8)
    assert result.mask(40)[PASTE].float().mean() > 0.9 and not result.mask(20).any()
    later = analyze(pasted_scenery(), start_seconds=0.2, batch_size=7)
    assert [replace(f, score=finding.score) for f in later.findings] == [finding]


def test_a_source_under_the_ignore_mask_is_not_looked_at(tmp_path):
    mask = np.zeros((128, 160), bool)
    mask[5:65, 10:80] = True
    Image.fromarray(mask).save(tmp_path / "screen.png")
    assert not analyze(pasted_scenery(), ignore_mask=tmp_path / "screen.png").findings


def test_an_object_that_vanishes_from_a_regular_floor_is_no_paste():
    frames = np.tile(data.camera()[400:440, 300:340], (70, 3, 4))
    frames[:30, 45:85, 60:110] = 255
    assert not analyze(frames).findings


def test_a_panel_that_keeps_switching_to_its_neighbours_picture_is_no_paste():
    frames = still_view(100)
    frames[np.arange(100) // 22 % 2 == 1, *PASTE] = frames[0, 10:60, 15:75]
    assert not analyze(as_bytes(frames)).findings


def test_the_mask_follows_a_copied_object_and_not_its_path():
    rng, frames = np.random.default_rng(0), still_view(110)
    places = np.linspace((-12, 40), (172, 90), 36) + rng.normal(0, 1, (36, 2))
    for first in (8, 64):
        for frame, place in zip(frames[first:], places.round().astype(int), strict=False):
            cv2.circle(frame, place.tolist(), 10, 250, -1)
    frames[60:, :12, :20] = 0  # or else the whole pictures would repeat
    result = analyze(as_bytes(frames + rng.normal(0, 0.5, frames.shape)))
    ball, mask = frames[82] == 250, result.mask(82).numpy()
    assert mask[ball].mean() > 0.95 and mask.sum() < 1.6 * ball.sum()


def test_a_walk_over_regular_paving_is_not_a_copy(shared):
    result = analyze(shared / "data/authentic/gopro_paving.mp4", end_seconds=4)
    assert not result.findings and "periodic" in {note.kind for note in result.notes}


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("bgs_motorway.avi", 2),  # it sets off in the last frame, which is no seam
        ("dog_training_on_lawn.mp4", 2),  # so slow that only the full picture shows its line
        ("airfield_fence.mp4", 3),  # it passes a view again, a little to one side
    ],
)
def test_a_patrol_is_not_a_copy(shared, name, seed, tmp_path):
    source, path = shared / "data/authentic" / name, tmp_path / "a.mp4"
    frames, rate = read_clip(source, limit=100, size=(352, 288))
    rng = generator_for(seed, source.stem, "patrol")
    write_lookalike("patrol", path, frames, Encoding(crf=23), rate, rng)
    assert not analyze(path).findings
