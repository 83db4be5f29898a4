import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from clips import tripod, write_video

from lbp_torch.cli.main import main
from lbp_torch.detectors import budget
from lbp_torch.detectors.removal.cover_ups.model import load_cover_up_model
from lbp_torch.lab.choices import COVER_NAMES, COVER_STYLES
from lbp_torch.lab.cover_ups.covers import COVERS, edited
from lbp_torch.lab.cover_ups.edits import plan
from lbp_torch.lab.footage import HeldFootage, pack, unpack
from lbp_torch.lab.innocents import INNOCENTS

pytestmark = pytest.mark.usefixtures("no_inpainting")


@pytest.fixture(scope="module")
def held():
    luma = tripod(48, walker=True).repeat(2, 1).repeat(2, 2)
    return HeldFootage(list(np.stack([luma, *[np.full_like(luma, 128)] * 2], -1)), Fraction(25))


@pytest.fixture
def footage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("footage/recordings").mkdir(parents=True)
    for number in range(4):
        frames = tripod(190, walker=True, seed=number)
        write_video(f"footage/recordings/gate_{number}.mp4", frames, crf="16", preset="ultrafast")


def test_the_command_line_knows_every_cover():
    assert tuple(COVERS) == COVER_NAMES


def test_untouched_pixels_reach_the_encoder_as_they_were_decoded():
    planes = np.random.default_rng(0).integers(256, size=(72, 64), dtype=np.uint8)
    picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
    assert np.array_equal(pack(unpack(picture)).to_ndarray(), planes)


@pytest.mark.parametrize("number", range(len(COVER_NAMES)))
def test_an_edit_changes_what_its_truth_says_and_nothing_else(held, number):
    cover, style = COVER_NAMES[number], COVER_STYLES[number % 4]
    edit = plan(held, cover, style, 10, range(5, 40), np.random.default_rng(number))
    forged = edited(held.frames(0, 48), [(edit.placement, edit.patcher(held, held))])
    changed, truth = (np.array(list(forged)) != held.pictures).any(-1), edit.truth(held)
    x, y, width, height = truth.box
    inside = changed[truth.start_frame : truth.end_frame + 1, y : y + height, x : x + width]
    assert inside.sum() == changed.sum() and inside.any((1, 2)).sum() >= 8


@pytest.mark.parametrize("name", INNOCENTS)
def test_an_innocent_event_shows_and_leaves_its_source_alone(held, name):
    before = np.array(held.pictures)
    shown = INNOCENTS[name](list(held.pictures), held, np.random.default_rng(1))
    assert np.array_equal(held.pictures, before) and not np.array_equal(shown, before)


def test_forge_and_evaluate(footage, capsys, monkeypatch):
    monkeypatch.setattr(budget, "CLIP_FRAMES", 0)  # as in a recording
    forge = ["forge", "footage/recordings/gate_0.mp4", "--cover", "mosaic,clock", "--out", "suite"]
    assert main([*forge, "--codec", "hevc,mpeg4", "--crf", "18", "--seconds", "2.5"]) == 0
    assert len(list(Path("suite/recordings").glob("*.mp4"))) == 4
    truth = json.loads(
        Path("suite/covered/mosaic-hard_gate_0@mpeg4-crf18/forgery.json").read_text()
    )
    assert truth["end_frame"] - truth["start_frame"] + 1 == 62
    assert main(["evaluate", "suite", "--detectors", "removal", "--workers", "1"]) == 0
    figures = json.loads(Path("lbp-evaluation/figures.json").read_text())["cover_ups"]
    assert figures["untouched"]["all"]["suspect"] == 0
    assert figures["forged"]["hard: mosaic"]["found"] == 1
    assert "hard: mosaic" in capsys.readouterr().out


def test_train(footage, monkeypatch):
    monkeypatch.setattr("lbp_torch.lab.trees._BINS", 3)
    monkeypatch.setattr("lbp_torch.lab.cover_ups.spotting._BATCH", 2)
    small = ["train", "footage", "--variants", "1", "--iterations", "16", "--workers", "1"]
    small += ["--detectors", "cover-ups"]
    assert main([*small, "--out", "model"]) == 0
    model = load_cover_up_model("model")
    assert sorted(member.scenes for member in model.members) == [[f"gate_{n}"] for n in range(4)]
    assert [member.scenes for member in model.blind_to("gate_2").members] == [["gate_2"]]
    assert not list(Path("model").glob("*/*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["forge", "footage/recordings", "--out", "x", "--style", "faded"], "needs --cover"),
        (
            ["forge", "footage/recordings", "--out", "x", "--cover", "all", "--fill", "flow"],
            "--fill",
        ),
        (["forge", "footage/recordings", "--out", "footage", "--cover", "blur"], "among the"),
        (["train", "footage", "--out", "x", "--same-scene", "gate_0", "gate_1"], "at least 4"),
    ],
)
def test_wrong_calls(footage, arguments, message, capsys):
    assert main([*arguments, "--workers", "1"]) == 2
    assert message in capsys.readouterr().err
