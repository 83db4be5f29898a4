import numpy as np
import pytest
import reference
import torch
from clips import noisy_frames, with_flicker
from PIL import Image

import lbp_torch
from lbp_torch import PaperSettings, SettingsError


def analyze(frames, **options):
    return lbp_torch.analyze(
        frames, method="paper", **{"device": "cpu", "detectors": "removal", **options}
    )


def masks(result):
    return torch.stack([result.mask(t) for t in range(result.frames)]).numpy()


def shaking(count):
    return np.random.default_rng(3).integers(-3, 4, (count, 2)) * (np.arange(count) > 0)[:, None]


@pytest.mark.parametrize("thresholds", [{}, {"t1": 36, "t2": 50, "t3": 12}])
def test_the_mask_is_the_papers_equations(thresholds):
    frames = with_flicker(noisy_frames(22, 51, 75), slice(8, 24), slice(48, 64), slice(4, 12))
    frames[:, 24:, :32] = frames[0, 24:, :32]  # frozen throughout: the smooth mask erases it
    frames[3:6, :16, :16] = frames[3, :16, :16]  # frozen briefly: it stays
    expected = reference.paper_flags(frames, **thresholds)
    assert expected[4, :2, :2].any() and not expected[:, 3:, :4].any()
    found = masks(analyze(frames, paper=PaperSettings(**thresholds)))
    np.testing.assert_array_equal(found[:, :48, :72], expected.repeat(8, 1).repeat(8, 2))
    assert not found[:, 48:].any() and not found[:, :, 72:].any()


def test_a_finding_has_frames_times_and_a_box():
    result = analyze(with_flicker(noisy_frames(40)), frames_per_second=10)
    (finding,) = result.findings
    assert (result.verdict, result.score) == ("suspect", finding.score)
    assert (finding.start_frame, finding.end_frame, finding.box) == (10, 30, (64, 24, 40, 32))
    assert (finding.start_seconds, finding.end_seconds) == (1.0, 3.0)


def test_shake_alone_flags_nothing():
    result = analyze(noisy_frames(40, path=shaking(40)))
    assert result.verdict == "no_evidence"
    assert 0.6 < result.detectors["removal"].coverage < 0.95  # uncovered blocks are not judged


def test_masks_follow_a_moving_camera():
    path = np.stack([np.arange(30), np.zeros(30, int)], 1)
    frames = noisy_frames(30, path=path)
    for t in range(30):
        frames[t, 24:56, 64 - t : 104 - t] = np.random.default_rng(t).integers(40, 216, (32, 40))
    expected = np.zeros((96, 128), bool)
    expected[24:56, 44:84] = True
    np.testing.assert_array_equal(analyze(frames).mask(20), expected)


@pytest.mark.parametrize("batch_size", [1, 7, 400])
def test_batch_size_and_device_change_nothing(batch_size, device):
    frames = with_flicker(noisy_frames(330, path=shaking(330)), times=slice(280, 325))
    frames[100:104] = 0
    expected, result = analyze(frames), analyze(frames, batch_size=batch_size, device=device)
    assert expected.findings and result.findings == expected.findings
    assert (result.notes, result.detectors) == (expected.notes, expected.detectors)
    np.testing.assert_array_equal(masks(result), masks(expected))


def test_it_starts_afresh_every_300_frames():
    result = analyze(with_flicker(noisy_frames(330), times=slice(290, 310)))
    assert sorted((f.start_frame, f.end_frame) for f in result.findings) == [(290, 299), (301, 310)]


def test_a_cut_is_a_note_and_no_finding():
    result = analyze(np.concatenate([noisy_frames(25), noisy_frames(25, seed=5)]))
    assert [(note.kind, note.start_frame) for note in result.notes] == [("cut", 25)]
    assert result.verdict == "no_evidence"


def test_real_cuts(shared):
    notes = analyze(shared / "data/authentic/bikes.mp4").notes
    assert [note.start_frame for note in notes] == [30, 76, 137, 187, 242]


@pytest.mark.parametrize("shape", [(30, 64, 64), (30, 5, 5)])
def test_nothing_to_judge_is_inconclusive(shape):
    result = analyze(np.zeros(shape, np.uint8))
    assert result.verdict == "inconclusive" and "0%" in result.reasons[0]


def test_every_layout_of_frames_agrees():
    grey = with_flicker(noisy_frames(32))
    rgb = np.repeat(grey[..., None], 3, -1)
    for frames in (rgb, rgb[..., ::-1], torch.from_numpy(rgb).permute(0, 3, 1, 2)):
        assert analyze(frames).findings == analyze(grey).findings


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (np.zeros((20, 8, 8)), {}, "uint8"),
        (np.zeros((80, 80, 4), np.uint8), {}, r"\(80, 80, 4\)"),
        (np.zeros((20, 8, 8), np.uint8), {"detectors": ["ghosts"]}, "ghosts"),
        (np.zeros((20, 8, 8), np.uint8), {"device": "tpu"}, "tpu"),
    ],
)
def test_wrong_calls_say_why(frames, options, message):
    with pytest.raises(SettingsError, match=message):
        analyze(frames, **options)


@pytest.mark.parametrize("mode", ["L", "1", "RGB", "P", "I;16", "transparent", "half size"])
def test_ignore_mask_however_it_was_saved(mode, tmp_path):
    marked = np.zeros((96, 128), np.uint8)
    marked[24:56, 64:104] = 255
    image = Image.fromarray(marked)
    if mode == "transparent":
        image = Image.merge("LA", [Image.new("L", image.size, 255), image])
    else:
        image = image.reduce(2) if mode == "half size" else image.convert(mode)
    image.save(tmp_path / "mask.png")
    frames = with_flicker(with_flicker(noisy_frames(32)), slice(64, 80), slice(8, 24))
    result = analyze(frames, ignore_mask=tmp_path / "mask.png")
    assert [finding.box for finding in result.findings] == [(8, 64, 16, 16)]


def test_unusable_ignore_masks(tmp_path):
    Image.new("L", (50, 50)).save(tmp_path / "empty.png")
    with pytest.raises(SettingsError, match="marks nothing"):
        analyze(noisy_frames(20), ignore_mask=tmp_path / "empty.png")
    Image.fromarray(np.eye(50, dtype=bool)).save(tmp_path / "square.png")
    result = analyze(noisy_frames(20), ignore_mask=tmp_path / "square.png")
    assert result.status == "refused" and "50x50" in result.reasons[0]
