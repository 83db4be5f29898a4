import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from clips import tripod, write_video

from lbp_torch.cli.main import main
from lbp_torch.detectors.continuity.model import load_continuity_model
from lbp_torch.lab.choices import BREAK_NAMES, HABIT_NAMES
from lbp_torch.lab.continuity import fitting, rehearsals, train
from lbp_torch.lab.continuity.edits import EVENT_OF, edited, plan, truths
from lbp_torch.lab.continuity.habits import HABITS
from lbp_torch.lab.footage import HeldFootage


@pytest.fixture
def footage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("footage/recordings").mkdir(parents=True)
    for number in range(4):
        frames = tripod(150, walker=True, seed=number)
        write_video(f"footage/recordings/gate_{number}.mp4", frames, crf="16", preset="ultrafast")


def test_the_command_line_knows_every_break_and_habit():
    assert (tuple(EVENT_OF), tuple(HABITS)) == (BREAK_NAMES, HABIT_NAMES)


@pytest.mark.parametrize("kind", BREAK_NAMES)
def test_an_edit_is_where_its_truth_says(kind):
    def numbered(numbers):
        return HeldFootage([np.full((8, 8, 3), n, np.uint8) for n in numbers], Fraction(25))

    source, rng = numbered(range(200)), np.random.default_rng(1)
    edits = [plan("cut", 20, 15, 200, rng), plan(kind, 80, 30, 200, rng)]
    shown = [int(own[0, 0, 1]) for own in edited(source, numbered([250]), edits, range(200))]
    first, truth = truths(source, edits, range(200), moving_camera=False)
    assert shown[first.start_frame] - shown[first.start_frame - 1] == first.missing_frames + 1
    after = truth.end_frame + (truth.event != "cut")
    assert shown[20 : truth.start_frame] == list(range(35, 80))
    assert shown[after:] == list(range(edits[1].stop, 200))
    assert shown[truth.start_frame : truth.start_frame + 2] != [80, 81]


def test_forge_and_evaluate(footage, capsys):
    forge = ["forge", "footage/recordings/gate_0.mp4", "--break", "freeze", "--habit", "flash"]
    assert main([*forge, "--out", "suite"]) == 0
    assert main(["evaluate", "suite", "--workers", "1"]) == 0
    figures = json.loads(Path("lbp-evaluation/figures.json").read_text())["breaks"]
    assert {name: own["suspect"] for name, own in figures["untouched"].items()} == {
        "plain": 0,
        "flash": 0,
    }
    assert figures["forged"]["freeze"]["right_event"] == 1
    assert "held 100%" in capsys.readouterr().out


def test_train(footage, monkeypatch):
    monkeypatch.setattr(fitting, "_TREES", 3)
    monkeypatch.setattr("lbp_torch.lab.trees._BINS", 3)
    monkeypatch.setattr(train, "_BATCHES", {"gap": 2, "pace": 1})
    monkeypatch.setattr(fitting, "_CUE_PREFIXES", {})
    monkeypatch.setattr(rehearsals, "_REORDERINGS", ("stutter",))
    small = [
        "train",
        "footage",
        "--detectors",
        "continuity",
        "--variants",
        "3",
        "--iterations",
        "2",
        "--workers",
        "1",
    ]
    assert main([*small, "--out", "model"]) == 0
    model = load_continuity_model("model")
    assert [member.scenes for member in model.blind_to("gate_2").members] == [["gate_2"]]
    assert not list(Path("model").glob("*/*"))
    assert load_continuity_model("model") is model
    replace(model, training={}).save(Path("model"))
    assert load_continuity_model("model").training == {}
