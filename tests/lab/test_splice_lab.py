import json
from pathlib import Path

import numpy as np
from clips import group
from PIL import Image

import lbp_torch
from lbp_torch.cli.main import main
from lbp_torch.lab.splices import samples, train
from lbp_torch.lab.splices.photos import read_labelled


def test_dso1_is_read_as_distributed_and_trains_a_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("DSO-1", "DSO-1-Fake-Images-Masks"):
        Path("tifs", name).mkdir(parents=True)
    mask = np.full((220, 420), 255, "u1")
    mask[:, 210:] = 0
    for number in range(6):
        Image.fromarray(group(2, seed=number)).save(f"tifs/DSO-1/normal-{number:02}.png")
        Image.fromarray(group(2, 1, seed=50 + number)).save(f"tifs/DSO-1/splicing-{number:02}.png")
        Image.fromarray(mask).save(f"tifs/DSO-1-Fake-Images-Masks/splicing-{number:02}.png")
    for folder in ("tifs", "tifs/DSO-1"):
        assert read_labelled(Path(folder))[-1].mask(420, 220)[0, [0, 419]].tolist() == [False, True]
    assert main(["train", "tifs", "--out", "model", "--workers", "1"]) == 0
    assert "calibrated 1.00" in capsys.readouterr().out and Path("model/splice-roc.png").exists()
    assert main(["evaluate", "tifs", "--model", "model", "--workers", "1"]) == 0
    assert "within these 12 photos: AUC 1.00" in capsys.readouterr().out
    own = lbp_torch.analyze(group(2, 1, seed=99), model="model", device="cpu")
    shipped = lbp_torch.analyze(group(2), device="cpu").provenance["models"]
    assert own.verdict == "suspect"
    assert own.provenance["models"]["splice"] != shipped["splice"]
    assert own.provenance["models"]["removal"] == shipped["removal"]


def test_forge_and_evaluate_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("party").mkdir()
    Image.fromarray(group(3)).save("party/warm.png")
    Image.fromarray(np.hstack([group(1, foreign=0)] * 3)).save("party/cool.png")
    assert main(["forge", "party", "--splice", "2", "--out", "suite", "--workers", "1"]) == 0
    assert main(["evaluate", "suite", "--workers", "1"]) == 0
    figures = json.loads(Path("lbp-evaluation/figures.json").read_text())["splices"]
    assert [figures[kind]["clips"] for kind in ("authentic", "control", "spliced")] == [2, 2, 4]
    assert figures["spliced"]["fusions"]["calibrated"]["auc"] > 0.8
    assert figures["authentic"]["suspect"] == 0 and Path("lbp-evaluation/splice-roc.png").exists()


def test_groups_and_labelled_scenes_train_together(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(samples, "_KINDS", ("spliced",))
    monkeypatch.setattr(samples, "_WEB_KINDS", ("authentic",))
    monkeypatch.setattr(train, "_DRAWS", 1)
    for name in ("groups/party", "splices/authentic", "splices/spliced"):
        Path("in", name).mkdir(parents=True)
    Image.fromarray(group(2)).save("in/groups/party/0.png")
    Image.fromarray(group(2, 0)).save("in/splices/spliced/no-scene.png")
    details = {}
    for number in range(5):
        for kind, foreign in (("authentic", None), ("spliced", 1)):
            Image.fromarray(group(2, foreign, number)).save(f"in/splices/{kind}/{number}.png")
            details[f"{kind}/{number}.png"] = {"scene": f"{number}", "face": [268, 45, 92, 115]}
    Path("in/splices/composites.json").write_text(json.dumps(details))
    assert main(["train", "in", "--out", "model", "--workers", "1"]) == 0
    training = json.loads(Path("model/splice.json").read_text())["training"]
    assert [training["real_splices"][name] for name in ("spliced", "untouched", "auc")] == [5, 5, 1]
    assert training["false_alarms"]["all"].endswith(" of 12") and training["sources"] == ["party"]
