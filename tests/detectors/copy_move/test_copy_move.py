import json
import sys
from fractions import Fraction
from itertools import islice

import av
import cv2
import numpy as np
import pytest
import torch
from clips import REGION, tripod, write_video
from PIL import Image
from skimage import data

import lbp_torch
from lbp_torch import ops
from lbp_torch.cli.main import main
from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.detectors.copy_move import history
from lbp_torch.lab.choices import LOOKALIKE_NAMES
from lbp_torch.lab.copies.lookalikes import write_lookalike
from lbp_torch.lab.video import Encoding
from lbp_torch.media.pyav_reader import PyAVReader


def analyze(source, **options):
    return lbp_torch.analyze(
        source, **{"device": "cpu", "detectors": ["clone", "timeline"], **options}
    )


def test_ops_equal_plain_references(device):
    frames = torch.randint(0, 256, (5, 37, 50), dtype=torch.uint8)
    sums = ops.cell_sums(frames.to(device), cell_size=3)
    expected = frames[:, :36, :48].reshape(5, 12, 3, 16, 3).sum((2, 4))
    assert torch.equal(sums.cpu().long(), expected)
    second = np.diff(expected.numpy(), 2, axis=0)
    around = np.array(
        [cv2.blur(b.astype(float), (5, 5), borderType=cv2.BORDER_REPLICATE) for b in second]
    )
    np.testing.assert_allclose(ops.surprise(sums).cpu(), 25 * (second - around), atol=1e-6)
    assert torch.equal(ops.surprise(sums.flip(0)), ops.surprise(sums).flip(0))


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(("dx", "dy"), [(0, 0), (-53, -31)])
def test_a_copy_is_found_with_its_source(backwards, dx, dy):
    frames = tripod(100)
    taken = frames[10:40, 40 + dy : 88 + dy, 64 + dx : 112 + dx]
    frames[60:90][:, *REGION] = (taken[::-1] if backwards else taken) + 4
    result = analyze(frames)
    (finding,) = result.findings
    assert (result.verdict, finding.kind, finding.backwards) == ("suspect", "clone", backwards)
    assert (finding.start_frame, finding.end_frame) == pytest.approx((60, 89), abs=1)
    if backwards:
        assert finding.start_frame + finding.source_end_frame == 99
    else:
        assert finding.start_frame - finding.source_start_frame == 50
    assert finding.box == pytest.approx((64, 40, 48, 48), abs=8)
    assert finding.source_box == pytest.approx((64 + dx, 40 + dy, 48, 48), abs=8)
    assert result.mask(75)[REGION].float().mean() > 0.9 and result.mask(75).sum() < 1.4 * 48**2
    assert not result.mask(25).any() and "noise" in finding.explanation


def test_seams_tell_the_copy_from_its_source_or_the_finding_says_that_they_cannot():
    frames = tripod(100)
    frames[10:40][:, *REGION] = frames[60:90][:, *REGION]
    (seamless,) = analyze(frames).findings
    assert not seamless.copy_known and seamless.start_frame > 50
    assert "cannot be told" in seamless.explanation
    frames[10:40][:, *REGION] += 12
    result = analyze(frames)
    (finding,) = result.findings
    assert finding.copy_known and (finding.start_frame, finding.source_start_frame) == (10, 60)
    assert result.mask(25).any() and not result.mask(75).any()


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ([*range(70), *range(10, 40), *range(100, 120)], (70, 99, 10)),
        ([*range(40), *range(15, 40), *range(15, 40), *range(90, 110)], (40, 89, 15)),
    ],
)
def test_repeated_runs_and_loops(order, expected, tmp_path):
    result = analyze(write_video(tmp_path / "a.mp4", tripod(120, walker=True)[order], crf="20"))
    (finding,) = result.findings
    assert (finding.kind, finding.box, finding.sound) == ("timeline", (0, 0, 128, 96), None)
    assert (finding.start_frame, finding.end_frame, finding.source_start_frame) == expected
    assert result.detectors["clone"].verdict == "no_evidence" and result.mask(80).all()


def test_freezes_and_jumps_are_only_notes():
    frames = tripod(200, walker=True)[[*range(30), *[29] * 25, *range(55, 80), *range(170, 200)]]
    result = analyze(frames)
    assert result.verdict == "no_evidence"
    assert [(n.kind, n.start_frame, n.end_frame) for n in result.notes] == [
        ("freeze", 30, 54),
        ("jump", 80, 80),
    ]


@pytest.mark.parametrize("name", LOOKALIKE_NAMES)
def test_lookalikes_make_no_finding(name, tmp_path):
    frames = tripod(90, walker=True)[..., None].repeat(3, -1)
    path, rng = tmp_path / "a.mp4", np.random.default_rng(1)
    write_lookalike(name, path, frames, Encoding(crf=23), Fraction(25), rng)
    result = analyze(path)
    assert result.frames > 50 and not result.findings


@pytest.mark.parametrize("count", [50, 140])
def test_a_fan_is_periodic_even_if_seen_for_under_two_turns(count):
    frames = tripod(count)
    for t, frame in enumerate(frames):
        along = np.array([np.cos(t * np.pi / 16), np.sin(t * np.pi / 16)])
        cv2.ellipse(frame, (((64, 48) + 15 * along).tolist(), (30, 10), t * 180 / 16), 250, -1)
    frames = np.array([cv2.GaussianBlur(frame, (0, 0), 1.2) for frame in frames])
    result = analyze(frames)
    assert not result.findings and "periodic" in {note.kind for note in result.notes}


@pytest.mark.parametrize("period", [48, 110])
def test_a_sweeping_camera_is_periodic_but_a_cut_back_in_its_sweep_is_found(period):
    rng, scene = np.random.default_rng(0), cv2.GaussianBlur(data.camera(), (0, 0), 2) * 0.4 + 60
    places = (60 + 30 * np.sin(2 * np.pi * np.arange(120) / period)).round().astype(int)
    frames = np.stack([scene[40:232, x : x + 256] for x in places])
    frames = (frames + rng.normal(0, 0.7, frames.shape)).round().astype("u1")
    result = analyze(frames)
    assert not result.findings and "periodic" in {note.kind for note in result.notes}
    assert analyze(frames[[*range(60), *range(8, 40)]]).findings


def moving_camera(places):
    rng, scene = np.random.default_rng(0), data.camera() * 0.7 + 30
    views = [
        cv2.warpAffine(scene, np.float32([[1, 0, -x], [0, 1, -y]]), (256, 192)) for x, y in places
    ]
    return (views + rng.normal(0, 3, (len(views), 192, 256))).round().astype("u1")


def test_a_seamless_repeat_is_found_under_a_hand_held_camera(tmp_path):
    shake = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 14, (60, 2)), (1, 31), 5)
    there_and_back = moving_camera(100 + shake)[[*range(60), *range(58, 10, -1)]]
    assert analyze(write_video(tmp_path / "a.mp4", there_and_back, crf="18")).findings


def test_a_looped_sweep_is_found_if_its_noise_is_identical():
    sweep = moving_camera([(100 + 30 * np.sin(t * np.pi / 24), 60) for t in range(48)])
    assert analyze(sweep[np.arange(110) % 48]).findings


def test_batch_size_does_not_change_the_result():
    frames = tripod(90, walker=True)
    frames[50:80][:, *REGION] = frames[5:35][:, *REGION]
    expected, result = analyze(frames), analyze(frames, batch_size=5)
    assert expected.findings and result.findings == expected.findings


def test_the_ignore_mask_hides_a_copy(tmp_path):
    frames, mask = tripod(80), np.zeros((96, 128), bool)
    frames[45:75][:, *REGION] = frames[5:35][:, *REGION]
    mask[REGION] = True
    Image.fromarray(mask).save(tmp_path / "screen.png")
    assert analyze(frames).findings
    assert analyze(frames, ignore_mask=tmp_path / "screen.png").verdict == "no_evidence"


def test_the_far_past_is_searched_and_the_history_is_bounded(monkeypatch):
    monkeypatch.setattr(history, "REACH_SECONDS", 0)  # leaves the 600 spare frames
    frames = tripod(860)[:, :64, :96].copy()
    frames[720:750, 8:56, 8:56] = frames[10:40, 8:56, 8:56]
    frames[810:840, 8:56, 40:88] = frames[300:330, 8:56, 40:88]
    (finding,) = analyze(frames).findings
    assert finding.start_frame - finding.source_start_frame == 510


def test_a_video_with_nothing_to_match_is_inconclusive():
    result = analyze(tripod(1).repeat(60, 0))
    assert result.verdict == "inconclusive" and "motion or noise" in result.reasons[0]


def with_sound(path, frames, samples):
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 25, {"crf": "16"}, width=128, height=96)
        audio = container.add_stream("aac", 16000, layout="mono")
        for frame in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        sound = av.AudioFrame.from_ndarray(samples.astype("f4").reshape(1, -1), "fltp", "mono")
        sound.sample_rate, sound.pts = 16000, 0
        container.mux([*video.encode(), *audio.encode(sound), *audio.encode()])
    return path


@pytest.mark.parametrize(
    ("edited", "gain", "repeat", "jump"),
    [
        (True, 1, "repeats", "jumps"),
        (False, 1, "differs", "continues"),
        (True, 0, "silent", "silent"),
    ],
)
def test_the_soundtrack_is_compared(edited, gain, repeat, jump, tmp_path):
    time = np.arange(200 * 640) / 16000
    rising = 0.3 * np.sin(2 * np.pi * (200 * time + 120 * time**2))
    samples = gain * (rising + np.random.default_rng(0).normal(0, 0.03, len(time))).reshape(200, -1)
    order = [*range(70), *range(10, 50), *range(170, 200)]
    frames = tripod(200, walker=True)[order]
    result = analyze(
        with_sound(tmp_path / "a.mp4", frames, samples[order] if edited else samples[:140])
    )
    assert [finding.sound for finding in result.findings] == [repeat]
    assert {note.sound for note in result.notes if note.kind == "jump"} == {jump}


@pytest.mark.parametrize("failure", [RuntimeError, OSError, ImportError])
def test_findings_survive_a_torchaudio_that_cannot_be_imported(failure, tmp_path, monkeypatch):
    class Refusing:
        def find_spec(self, name, *_):
            if name == "torchaudio":
                raise failure("Compiled with different\nCUDA major versions.")

    frames = tripod(200, walker=True)[[*range(70), *range(10, 50), *range(170, 200)]]
    path = with_sound(tmp_path / "a.mp4", frames, np.random.default_rng(0).normal(0, 0.1, 89600))
    for name in ("torchaudio", "torchaudio.transforms"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setattr(sys, "meta_path", [Refusing(), *sys.meta_path])
    result = analyze(path)
    (finding,), jump = result.findings, next(n for n in result.notes if n.kind == "jump")
    assert (result.status, result.verdict) == ("ok", "suspect")
    assert finding.sound is None and jump.sound is None
    for text in (finding.explanation, jump.text):
        assert "soundtrack was not compared" in text and "different CUDA major versions." in text


def test_sound_alone_makes_no_file_suspect(tmp_path):
    looped = np.tile(np.random.default_rng(0).normal(0, 0.1, 30 * 640), 3)
    assert analyze(with_sound(tmp_path / "a.mp4", tripod(90), looped)).verdict == "no_evidence"


def test_a_score_track_keeps_its_peaks_in_bounded_memory():
    track = ScoreTrack()
    for frame in range(0, 100_000, 7):
        track.add(frame, frame, 0.9 if frame == 7007 else 0.1)
    assert len(track.peaks) <= 512 and track.peaks.index(0.9) == 7007 // track.step


@pytest.mark.parametrize(
    ("name", "lag"), [("rewind_02", 61), ("rewind_03", 184), ("rewind_04", 34)]
)
def test_rewind(shared, name, lag):
    finding = analyze(shared / "data/cloned" / name / "forged.avi").findings[0]
    assert abs(finding.start_frame - finding.source_start_frame) == lag


def test_an_encoders_refinement_after_key_frames_is_not_a_copy(shared):
    frames = PyAVReader(shared / "data/authentic/intel_one_by_one.mp4").frames()
    assert not analyze(torch.stack([frame.luma for frame in islice(frames, 760)])).findings


def test_forge_and_evaluate_every_edit(tmp_path):
    source = write_video(tmp_path / "yard.mp4", tripod(110, walker=True), crf="5")
    suite, out, one = str(tmp_path / "suite"), tmp_path / "figures", ["--workers", "1"]
    assert main(["forge", str(source), "--edit", "all", "--crf", "8", "--out", suite, *one]) == 0
    assert main(["evaluate", suite, "--out", str(out), *one]) == 0
    figures = json.loads((out / "figures.json").read_text())["copies"]
    assert figures["untouched"]["all"]["suspect"] == 0
    for edit in ("copy", "copy-moved", "copy-backwards", "repeat", "loop"):
        assert figures["forged"][f"{edit}, crf8"]["exact_source"] == 1
    assert figures["forged"]["freeze, crf8"]["within_two_frames"] == 1


@pytest.mark.parametrize("name", ["cros_interlaced.h264", "mediabunny_sar_2x1.mp4"])
def test_animated_test_cards_are_periodic(shared, name):
    result = analyze(shared / "data/formats" / name)
    assert not result.findings and "periodic" in {note.kind for note in result.notes}


@pytest.mark.parametrize(("step", "frames"), [(15, 3), (-12, 3), (4, 10)])
def test_a_change_of_exposure_is_not_followed_by_a_freeze(step, frames):
    video = tripod(1)[0] * 0.6 + 50 + step * (np.arange(60) - 24).clip(0, frames)[:, None, None]
    for t, frame in enumerate(video):
        frame[60:63, 4 + t : 6 + t] += 60
    assert lbp_torch.analyze(video.astype("u1"), detectors="timeline", device="cpu").notes == []
