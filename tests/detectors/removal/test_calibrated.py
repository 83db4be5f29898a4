import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from clips import PATCH, filmed, write_video
from PIL import Image

import lbp_torch
from lbp_torch import SettingsError
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.calibration import threshold
from lbp_torch.detectors.removal.cover_ups import search
from lbp_torch.detectors.removal.model import load_model
from lbp_torch.detectors.removal.scores import ScoreSurvey
from lbp_torch.detectors.tail import Tail
from lbp_torch.lab.removal import conditions
from lbp_torch.lab.tail import fit_tail
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.frames import batches

SHIPPED = model_folder(None, "removal")


def analyze(source, **options):
    return lbp_torch.analyze(source, **{"device": "cpu", "detectors": "removal", **options})


def overlap(mask, expected):
    return (mask & expected).sum() / (mask | expected).sum()


def patch_mask(scale=1):
    expected = np.zeros((288, 352), bool)
    expected[PATCH] = True
    return torch.from_numpy(expected.repeat(scale, 0).repeat(scale, 1))


@pytest.fixture(scope="module")
def forged():
    return filmed(110, forged=range(30, 80))


@pytest.fixture(scope="module")
def untouched():
    return filmed(48)


def test_the_default_finds_a_paste_as_one_finding_across_windows(forged, tmp_path):
    result = analyze(write_video(tmp_path / "forged.mp4", forged, crf="12"))
    (finding,) = result.findings
    assert result.provenance["settings"]["method"] == "calibrated"
    assert len(result.provenance["models"]["removal"]) == 64
    assert result.verdict == "suspect" and result.score == finding.score > 0.5
    assert (finding.start_frame, finding.end_frame) == pytest.approx((30, 79), abs=5)
    assert finding.box == pytest.approx((120, 170, 96, 80), abs=16)
    assert overlap(result.mask(55), patch_mask()) > 0.75
    assert not result.mask(10).any() and not result.mask(100).any()


def test_batch_size_does_not_change_the_result(forged):
    expected, result = analyze(forged), analyze(forged, batch_size=7)
    assert result.score == expected.score
    assert overlap(result.mask(55), expected.mask(55)) == 1


def test_large_pictures_and_repeated_frames_map_back(forged):
    result = analyze(forged[32:80].repeat(2, 0).repeat(3, 1).repeat(3, 2))
    (finding,) = result.findings
    assert finding.end_frame == 95
    assert overlap(result.mask(41), patch_mask(3)) > 0.7


def zoom_and_roll(frames, _):
    turns = [cv2.getRotationMatrix2D((176, 144), t / 8, 1.1 + t / 200) for t in range(len(frames))]
    return np.array([cv2.warpAffine(f, m, (352, 288)) for f, m in zip(frames, turns, strict=True)])


def fade_out(frames, _):
    return (frames * np.linspace(1.3, -0.1, len(frames)).clip(0, 1)[:, None, None, None]).astype(
        "u1"
    )


def cut(frames, _):
    return np.concatenate([frames[:24], frames[24:, ::-1]])


def stutter(frames, rng):
    return frames[conditions.repeat_frames(len(frames), rng)]


@pytest.mark.parametrize(
    "condition",
    [
        zoom_and_roll,
        fade_out,
        cut,
        stutter,
        conditions.move_camera,
        conditions.change_exposure,
        conditions.add_bars,
        conditions.add_overlays,
        conditions.interlace,
    ],
)
def test_honest_video_is_not_suspect(untouched, condition, tmp_path):
    frames = condition(untouched[..., None].repeat(3, -1), np.random.default_rng(1))
    result = analyze(write_video(tmp_path / "honest.mp4", frames, crf="16", preset="veryfast"))
    assert result.verdict != "suspect" and result.score < 0.5


def test_clean_noisy_video_is_judged(untouched):
    result = analyze(untouched)
    assert result.verdict == "no_evidence" and result.detectors["removal"].coverage > 0.9


def test_a_picture_with_neither_detail_nor_noise_is_inconclusive():
    frames = np.broadcast_to(np.linspace(20, 40, 160).astype("u1"), (60, 120, 160)).copy()
    frames[:, :, :16] = filmed(60)[:, :120, :16]
    frames[:, :16] = filmed(60)[:, :16, :160]
    result = analyze(frames)
    assert result.verdict == "inconclusive" and "too dim or plain" in result.reasons[0]


def test_motion_that_cannot_be_followed_is_inconclusive():
    rng = np.random.default_rng(0)
    grain = [cv2.GaussianBlur(rng.normal(0, 80, (144, 176)), (0, 0), 1.5) for _ in range(24)]
    result = analyze((np.array(grain) + np.linspace(70, 190, 176)).clip(0, 255).astype("u1"))
    assert result.verdict == "inconclusive" and "moves" in result.reasons[0]


@pytest.mark.parametrize("shape", [(40, 64, 64), (40, 5, 5)])
def test_a_frozen_or_tiny_video_is_inconclusive(shape):
    result = analyze(np.zeros(shape, np.uint8))
    assert (result.verdict, result.score) == ("inconclusive", 0)


def test_ignore_mask(forged, tmp_path):
    Image.fromarray(patch_mask().numpy()).save(tmp_path / "clock.png")
    result = analyze(forged[32:80], ignore_mask=tmp_path / "clock.png")
    assert result.verdict == "no_evidence"
    assert result.detectors["removal"].coverage < 1 - patch_mask().float().mean()


@pytest.mark.parametrize("windows", [1, 12])
@pytest.mark.parametrize(("sensitivity", "aim"), [("normal", 0.01), ("high", 0.05)])
def test_a_clips_length_does_not_raise_the_chance_of_an_alarm(windows, sensitivity, aim):
    rng = np.random.default_rng(0)
    tail = fit_tail(rng.exponential(0.8, 50_000))
    strongest = rng.exponential(0.8, (4000, windows)).max(1)
    assert (strongest > threshold(tail, windows, sensitivity)).mean() == pytest.approx(aim, rel=0.5)


def test_every_recording_has_one_threshold_which_gives_an_alarm_in_ten_hours():
    rng, windows_per_hour = np.random.default_rng(0), 3600 * 30 // 48
    tail = fit_tail(rng.exponential(0.8, 50_000))
    (level,) = {threshold(tail, windows, "normal") for windows in (13, 40, 50_000)}
    alarms = (rng.exponential(0.8, 1000 * windows_per_hour) > level).sum()
    assert alarms == pytest.approx(100, rel=0.4)


@pytest.mark.parametrize(("shake", "sees_it"), [(0, False), (2, True)])
def test_in_a_recording_the_networks_see_only_a_moving_camera(shake, sees_it):
    survey = ScoreSurvey(load_model(None), Scope(), still_too=False)
    reader = ArrayReader(filmed(48, shake=shake)[:, :128, :128], frames_per_second=25)
    (batch,) = batches(reader.frames(), device=torch.device("cpu"))
    assert bool([*survey.update(batch), *survey.finish()]) == sees_it


@pytest.fixture
def networks_alone(no_inpainting, monkeypatch):
    monkeypatch.setattr(search, "MIN_LIKELY", np.inf)


def model_under_which(frames, chance, folder):
    """The shipped networks, with a tail that gives these frames' strength that chance."""
    shipped = load_model(None).tail
    strength = threshold(shipped, 1, "normal")
    strength += 4 * shipped.scale * np.arctanh(2 * analyze(frames).score - 1)
    tail = Tail(start=strength - 1, share=np.e * chance, scale=1)
    path = shutil.copytree(SHIPPED, folder / "model") / "removal.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"tail": vars(tail)}))
    return path.parent


def test_model_and_sensitivity_move_the_threshold(forged, tmp_path, networks_alone):
    frames = forged[32:80]
    model = model_under_which(frames, 1 / 300, tmp_path)
    normal, low = (analyze(frames, model=model, sensitivity=s) for s in ("normal", "low"))
    assert (normal.verdict, low.verdict) == ("suspect", "no_evidence")
    assert normal.provenance["models"] != analyze(frames).provenance["models"]


def test_a_fill_too_weak_for_the_files_length_is_a_note(forged, tmp_path, networks_alone):
    model = model_under_which(forged[32:80], 1 / 200, tmp_path)
    result = analyze(np.concatenate([forged[32:80], filmed(144, seed=1)]), model=model)
    assert (result.verdict, result.findings) == ("no_evidence", [])
    assert [(note.kind, note.start_frame) for note in result.notes] == [("weak_region", 0)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("removal.json", '{"format": 99}', "format is 99"),
        ("removal.json", "", "no usable removal model"),
        ("removal.safetensors", "cut short", "no usable removal model"),
    ],
)
def test_a_broken_model_is_named(name, content, message, untouched, tmp_path):
    shutil.copytree(SHIPPED, tmp_path / "model")
    (tmp_path / "model" / name).write_text(content)
    with pytest.raises(SettingsError, match=message):
        analyze(untouched, model=tmp_path / "model")


def test_the_shipped_model_is_small_and_its_scenes_are_disjoint():
    model = load_model(None)
    scenes = [*model.test_scenes, *(scene for fold in model.folds for scene in fold.scenes)]
    assert len(scenes) == len(set(scenes))
    assert max(path.stat().st_size for path in SHIPPED.iterdir()) < 8_000_000
    assert model.blind_to(model.test_scenes[0]) is model
    assert model.blind_to(model.folds[1].scenes[0]).networks == [model.networks[1]]


def test_heavy_noise_is_evidence_and_not_motion():
    assert analyze(filmed(24, noise=5)).detectors["removal"].coverage > 0.9


def test_bars_do_not_count_against_coverage(untouched):
    pillarboxed = np.pad(untouched[:24, :, :120], ((0, 0), (0, 0), (192, 192)))
    assert analyze(pillarboxed).verdict == "no_evidence"


def test_a_long_freeze_is_not_counted_as_judged(untouched):
    frames = untouched[[*range(24), *[23] * 400], :96, :128]
    assert analyze(frames).verdict == "inconclusive"


@pytest.mark.parametrize("shake", [0, 2])
def test_a_motionless_paste_is_found_under_heavy_noise_and_shake(shake, tmp_path):
    frames = filmed(48, forged=range(48), noise=4, shake=shake)
    assert analyze(write_video(tmp_path / "forged.mp4", frames, crf="12")).verdict == "suspect"
