from pathlib import Path

import numpy as np
import pytest
import torch
from clips import tripod, write_video
from PIL import Image

from lbp_torch.cli.main import main
from lbp_torch.detectors.removal.inpainting.model import load_inpainting_model
from lbp_torch.lab.choices import TrainingSettings
from lbp_torch.lab.dataset import Clip
from lbp_torch.lab.inpainting import calibration, fitting
from lbp_torch.lab.inpainting.autoencoders import train_autoencoders
from lbp_torch.lab.inpainting.folds import training_sets
from lbp_torch.lab.inpainting.tools import inpaint
from lbp_torch.lab.regions import moving_region


@pytest.mark.parametrize("seed", range(3))
def test_each_clip_has_a_fold_that_holds_neither_its_tool_nor_its_place(seed):
    rng, tools = np.random.default_rng(seed), [None, None, "sttn", "propainter", "rose", "svor"]
    clips = [Clip(path=Path(), scene=f"s{n % 20}", tool=rng.choice(tools)) for n in range(30)]
    sets = training_sets(clips, TrainingSettings(seed=seed, same_scene=(("s0", "s1"),)))
    for clip in clips:
        places = {"s0", "s1"} if clip.scene in ("s0", "s1") else {clip.scene}
        assert any(
            not any(c.scene in places or (clip.tool and c.tool == clip.tool) for c in own)
            for own in sets
        )


def test_a_made_up_tool_changes_its_region_and_nothing_far_from_it():
    frames, decoders = tripod(6)[..., None].repeat(3, 3), train_autoencoders(0, 0)
    for rng in map(np.random.default_rng, range(8)):
        masks = moving_region(frames.shape, rng, area=0.03, speed=0.01)
        changed = (inpaint(frames, masks, decoders, rng, flaws=0.8) != frames).any(3)
        near = torch.max_pool2d(torch.from_numpy(masks).float(), 21, 1, 10).bool().numpy()
        assert changed[masks].mean() > 0.5 and not changed[~near].any()


def test_train_is_seeded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fitting, "_BATCH", 2)
    monkeypatch.setattr(calibration, "_TOOL_HEIGHTS", (64,))
    Path("footage/authentic").mkdir(parents=True)
    (masks := Path("footage/removed/sttn_yard/masks")).mkdir(parents=True)
    for number, path in enumerate([*(f"authentic/{n}" for n in "abc"), "removed/sttn_yard/forged"]):
        write_video(Path(f"footage/{path}.mp4"), tripod(18, walker=True, seed=number))
    for frame in range(18):
        Image.fromarray(np.tri(96, 128, dtype=bool)).save(masks / f"{frame:05}.png")
    command = ["train", "footage", "--detectors", "inpainting", "--variants", "1", "--workers", "1"]
    for out in ("first", "second"):
        assert main([*command, "--iterations", "1", "--work", "work", "--out", out]) == 0
        for checkpoint in Path("work").glob("network-*"):
            checkpoint.unlink()
    first, second = (
        Path(out, "inpainting.safetensors").read_bytes() for out in ("first", "second")
    )
    model = load_inpainting_model("first")
    assert first == second and sorted(own.tools for own in model.members) == [
        [],
        ["sttn"],
        ["sttn"],
    ]
