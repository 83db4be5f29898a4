import json
from pathlib import Path

import numpy as np
import pytest
import torch
from clips import PATCH, filmed, noisy_frames, with_flicker, write_video
from PIL import Image
from stand_in import snapshot, write

import lbp_torch
from lbp_torch.archive.discovery import media_in
from lbp_torch.cli.main import main
from lbp_torch.detectors.removal.model import load_model
from lbp_torch.lab import camera_path
from lbp_torch.lab.choices import FILL_NAMES
from lbp_torch.lab.dataset import Clip, read_dataset, split_scenes
from lbp_torch.lab.metrics import wilson_interval
from lbp_torch.lab.regions import moving_region
from lbp_torch.lab.removal import baselines
from lbp_torch.lab.removal.fills import FILLS
from lbp_torch.lab.removal.fills.exemplar import synthesise_frame
from lbp_torch.lab.removal.remove import remove
from lbp_torch.lab.removal.summary import summarise
from lbp_torch.lab.removal.trials import Trial, pixel_scores

pytestmark = pytest.mark.usefixtures("no_inpainting")


def colour(frames):
    return np.ascontiguousarray(frames[..., None].repeat(3, -1))


@pytest.fixture(scope="module")
def scene():
    return colour(filmed(20, shake=2)[:, 100:228, 100:260])


@pytest.fixture
def footage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("footage/authentic").mkdir(parents=True)
    frames = filmed(24)
    for number in range(8):
        crop = frames[:, 20 * number :, 25 * number :][:, :96, :128]
        write_video(f"footage/authentic/yard_{number}.mp4", crop, crf="14")


def test_the_command_line_knows_every_fill():
    assert tuple(FILLS) == FILL_NAMES


@pytest.mark.parametrize("feather", [0, 4])
@pytest.mark.parametrize("fill", FILL_NAMES)
def test_a_fill_hides_the_object_and_touches_nothing_else(scene, fill, feather):
    masks = moving_region(scene.shape, np.random.default_rng(4), area=0.06, speed=0.02)
    forged = remove(scene, masks, fill, np.random.default_rng(0), feather=feather)
    changed = (forged != scene).any(-1)
    assert not changed[~masks].any() and changed[masks].mean() > 0.4
    again = remove(scene, masks, fill, np.random.default_rng(0), feather=feather)
    np.testing.assert_array_equal(forged, again)


@pytest.mark.parametrize("fill", ["frozen", "nearest", "flow"])
def test_temporal_fills_follow_the_camera(scene, fill):
    masks = np.zeros(scene.shape[:3], bool)
    for t in range(5, 15):
        masks[t, 50:74, 8 * t : 8 * t + 24] = True
    forged = remove(scene, masks, fill, np.random.default_rng(0))
    unfollowed = np.abs(scene[4].astype(int) - scene)[masks].mean()
    assert np.abs(forged.astype(int) - scene)[masks].mean() < 0.5 * unfollowed


def test_exemplar_synthesis_continues_a_pattern_without_looking_at_the_hole():
    y, x = np.mgrid[:80, :90]
    stripes = colour(((x + 2 * y) % 11 * 20).astype(np.uint8))
    hole = np.hypot(y - 40, x - 45) < 15
    np.testing.assert_array_equal(synthesise_frame(stripes * ~hole[..., None], hole), stripes)


def test_still_and_moving_cameras(scene):
    assert camera_path.is_still(colour(filmed(10))) and not camera_path.is_still(scene)


@pytest.mark.parametrize("rule", baselines.RULES)
def test_baselines_find_a_plain_forgery(rule):
    frames = filmed(20, forged=range(20), noise=4)
    flags = baselines.RULES[rule](torch.from_numpy(frames))[10].numpy().repeat(8, 0).repeat(8, 1)
    assert flags[PATCH].mean() > 0.7 and flags.mean() < 0.3


def test_pixel_scores():
    result = lbp_torch.analyze(with_flicker(noisy_frames(40)), method="paper", device="cpu")
    truth = np.zeros((40, 96, 128), bool)
    truth[10:31, 24:56, 64:84] = True  # half of what is flagged
    expected = {"precision": 0.5, "recall": 1, "f1": 2 / 3, "iou": 0.5}
    assert pixel_scores([result], truth)[0] == pytest.approx(expected)
    result.verdict = lbp_torch.Verdict.INCONCLUSIVE
    assert set(pixel_scores([result], truth)[0].values()) == {0}


def test_summaries():
    def trial(scene, tool, verdict, score, f1=0.0):
        fixed = {
            "method": "m",
            "clip": "c",
            "cross_validated": False,
            "coverage": 1,
            "seconds": 900,
        }
        labels = {"scene": scene, "tool": tool, "camera": "still", "quality": "2000k"}
        return Trial(
            **fixed, **labels, verdict=verdict, score=score, findings=verdict == "suspect", f1=f1
        )

    figures = summarise(
        [
            trial("a", None, "suspect", 0.6),
            trial("a", None, "no_evidence", 0.1),
            trial("a", "frozen", "suspect", 0.9, f1=0.8),
            trial("b", "nearest", "inconclusive", 0.2),
        ]
    )
    untouched, tcp = figures["untouched"]["all"], figures["forged"]["1-5 Mbit/s: TCP, still camera"]
    assert (figures["auc"], untouched["alarms_per_hour"]) == (0.75, 2)
    assert untouched["suspect_interval"] == wilson_interval(0.5, 1)  # one scene, not two clips
    assert (tcp["f1"], tcp["suspect"], tcp["f1_interval"]) == (0.4, 0.5, [0, 0.8])
    assert wilson_interval(0.1, 100) == pytest.approx((0.0552, 0.1744), abs=1e-4)


def test_a_scene_is_never_split():
    clips = [
        Clip(path=Path(), scene=f"s{n % 12}", tool="sttn" if n > 20 else None) for n in range(30)
    ]
    parts = split_scenes(clips, parts=4, seed=1, same_scene=[["s1", "s2"], ["s2", "s7"]])
    assert sorted(scene for part in parts for scene in part) == sorted({c.scene for c in clips})
    assert any({"s1", "s2", "s7"} <= set(part) for part in parts)


def test_train_forge_evaluate(footage, capsys):
    test_scenes = split_scenes(read_dataset(Path("footage")), parts=4, seed=0)[0]
    held_back = {p: p.read_bytes() for s in test_scenes for p in Path().glob(f"footage/*/{s}.mp4")}
    for path in held_back:
        path.write_text("Training fails if it opens this.")
    one = ["--workers", "1"]
    small = [
        "train",
        "footage",
        "--detectors",
        "removal",
        "--variants",
        "2",
        "--iterations",
        "3",
        *one,
    ]
    write({"model/removal-training.partial/notes.txt": "Theirs."})
    assert main([*small, "--out", "model"]) == 0
    assert [path.name for path in Path("model").glob("*/*")] == ["notes.txt"]
    model = load_model(Path("model"))
    assert model.test_scenes == test_scenes and len(list(Path("model").glob("removal.*"))) == 2
    for path, content in held_back.items():
        path.write_bytes(content)

    forge = [
        "forge",
        "footage/authentic",
        "--unseen",
        "--model",
        "model",
        "--fill",
        "frozen,exemplar",
    ]
    assert main([*forge, "--bitrate", "1M", "--crf", "20", "--out", "suite", *one]) == 0
    clips = read_dataset(Path("suite"))
    assert {clip.scene for clip in clips} == set(test_scenes) and len(clips) == 2 * 2 * 3
    assert len(clips[-1].mask_paths()) == 24

    Path("suite/authentic/empty.mp4").touch()
    assert main(["evaluate", "suite", "--model", "model", "--out", "figures", *one]) == 3
    methods = json.loads(Path("figures/figures.json").read_text())["methods"]
    assert list(methods) == ["calibrated", "paper", "hsu", "lin"]
    assert methods["calibrated"]["forged"]["scenes: unseen"]["clips"] == 8
    assert methods["paper"]["forged"]["1-5 Mbit/s: ETS, still camera"]["recall"] > 0.1
    assert Path("figures/roc.png").exists() and Path("figures/bitrate.png").exists()
    assert "empty.mp4: The file is empty." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["forge", "footage/authentic", "--out", "footage"], "among the untouched footage"),
        (["forge", "footage/authentic/yard_0.mp4", "--out", "footage"], "among the sources"),
        (["evaluate", "footage/authentic"], "found no video"),
        (["train", "footage", "--out", "x", "--same-scene", "yard_0", "yard_1"], "at least 8"),
        (["train", "footage", "--out", "x", "--same-scene", "garden"], "no scene named 'garden'"),
    ],
)
def test_wrong_calls(footage, arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["forge", "footage/authentic"], "authentic/yard_7@crf23.mp4"),
        (["forge", "footage/authentic"], "removed/flow_yard_7@crf23/masks/00500.png"),
        (["forge", "footage/authentic", "--edit", "loop"], "retimed/loop_yard_7@crf23/forged.mp4"),
        (["forge", "photos", "--splice", "1"], "splices/spliced/photos-party@2.jpg"),
        (["forge", "photos", "--splice", "1"], "splices/composites.json"),
        (["evaluate", "footage"], "figures.json"),
        (["evaluate", "footage"], "bitrate.png"),
        (["train", "footage"], "removal.json"),
        (["train", "footage", "--detectors", "splice"], "splice-roc.png"),
    ],
)
def test_no_command_replaces_what_it_did_not_write(footage, arguments, name, capsys):
    write({f"theirs/{name}": "The examiner's own."})
    Path("photos").mkdir(exist_ok=True)
    Image.new("RGB", (64, 64)).save("photos/party.png")
    before = snapshot("theirs")
    assert main([*arguments, "--out", "theirs", "--workers", "1"]) == 2
    assert name in capsys.readouterr().err and snapshot("theirs") == before


def test_forging_again_replaces_its_own_files_and_they_are_there_to_be_scanned(footage):
    command = ["forge", "footage/authentic/yard_0.mp4", "--fill", "frozen", "--out", "again"]
    assert main(command) == main([*command, "--frames", "20"]) == 0
    assert len(read_dataset(Path("again"))[-1].mask_paths()) == 20
    assert len(media_in([Path("again")])) == 2 + 20
