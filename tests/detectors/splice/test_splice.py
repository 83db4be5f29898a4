import json
from pathlib import Path

import numpy as np
import pytest
import torch
from clips import group, write_video
from PIL import Image

import lbp_torch
from lbp_torch import SettingsError
from lbp_torch.cli.main import main
from lbp_torch.detectors.model_paths import model_folder
from lbp_torch.detectors.splice.features import measure_faces
from lbp_torch.detectors.splice.model import load_splice_model
from lbp_torch.lab.splices.photos import read_labelled

FACE = (58, 45, 92, 115)


def analyze(source, **options):
    return lbp_torch.analyze(source, **{"device": "cpu", "detectors": "splice", **options})


def boxes(count):
    return [(FACE[0] + 210 * index, *FACE[1:]) for index in range(count)]


def test_the_odd_face_is_named():
    assert analyze(group(4)).verdict == "no_evidence"
    result = analyze(group(4, foreign=2))
    (finding,) = result.findings
    assert (result.media, result.frames, finding.kind, len(finding.faces)) == (
        "image",
        1,
        "splice",
        4,
    )
    assert finding.box == pytest.approx(boxes(4)[2], abs=20)
    assert result.mask(0)[100, 525] and not result.mask(0)[:, :420].any()


def test_with_two_faces_the_pair_is_named():
    result = analyze(group(2, foreign=0), faces=boxes(2))
    (finding,) = result.findings
    assert finding.box == (58, 45, 302, 115) and "cannot be told" in finding.explanation
    assert result.provenance["faces"] == [list(box) for box in boxes(2)]


@pytest.mark.parametrize("fusion", ["paper", "calibrated"])
def test_the_order_of_the_faces_makes_no_difference(fusion):
    model = load_splice_model(model_folder(None, "splice"), torch.device("cpu"))
    rgb, order = torch.from_numpy(group(3, foreign=1)), [2, 0, 1]
    plain = model.strengths(measure_faces(rgb, boxes(3)), fusion)
    shuffled = model.strengths(measure_faces(rgb, [boxes(3)[i] for i in order]), fusion)
    torch.testing.assert_close(shuffled, plain[order], atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (lambda: group(1), "fewer than two"),
        (lambda: group(2)[..., [1, 1, 1]], "no colour"),
        (lambda: (group(2)[..., 1:2] * (1, 0.85, 0.7)).astype("u1"), "no colour"),
    ],
)
def test_where_it_does_not_apply_a_photo_is_inconclusive(picture, cause):
    result = lbp_torch.analyze(picture(), device="cpu")
    assert (result.verdict, result.detectors["splice"].verdict) == (
        "inconclusive",
        "not_applicable",
    )
    assert len(result.reasons) == 1 and cause in result.reasons[0]


def test_in_video_only_what_persists_is_reported(tmp_path):
    forged, honest = group(3, foreign=1), group(3)
    steady = write_video(tmp_path / "steady.mp4", np.array([forged] * 50), crf="10")
    (finding,) = analyze(steady).findings
    assert (finding.start_frame, finding.end_frame) == (0, 48)
    assert finding.box == pytest.approx(boxes(3)[1], abs=20)
    assert analyze(np.array([forged] * 9 + [honest] * 41)).verdict == "no_evidence"


def test_wrong_boxes():
    for faces in ([1, 2, 3, 4], [(1, 2, 3)], ["1234"], [(0.1, 0.1, 0.3, 0.3)]):
        with pytest.raises(SettingsError, match="width"):
            analyze(group(2), faces=faces)
    result = analyze(group(2), faces=[FACE, (268, 45, 360, 160)])  # corners, not a size
    assert result.status == "refused" and "outside" in result.reasons[0]


def test_boxes_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Image.fromarray(group(3, foreign=2)).save("in/é.png")
    scan = ["scan", "in/é.png", "--detectors", "splice", "--workers", "1"]
    Path("in/faces.json").write_text(json.dumps({"é.png": boxes(2)}), "utf-16")
    assert main([*scan, "--faces", "in/faces.json"]) == 0
    assert main([*scan, "--face", "58, 45, 92, 115", "--face", "268,45,92,115"]) == 0
    assert "1 already known" in capsys.readouterr().out
    Path("in/faces.json").write_text(json.dumps({"e.png": boxes(2)}))
    assert main([*scan, "--faces", "in/faces.json"]) == 2
    assert "'e.png'" in capsys.readouterr().err


def test_dso1_is_read_as_distributed_and_trains_a_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("DSO-1", "DSO-1-Fake-Images-Masks"):
        Path("tifs", name).mkdir(parents=True)
    mask = np.full((220, 420), 255, "u1")
    mask[:, 210:] = 0
    for number in range(16):
        Image.fromarray(group(2, seed=number)).save(f"tifs/DSO-1/normal-{number:02}.png")
        Image.fromarray(group(2, 1, seed=50 + number)).save(f"tifs/DSO-1/splicing-{number:02}.png")
        Image.fromarray(mask).save(f"tifs/DSO-1-Fake-Images-Masks/splicing-{number:02}.png")
    for folder in ("tifs", "tifs/DSO-1"):
        assert read_labelled(Path(folder))[-1].mask(420, 220)[0, [0, 419]].tolist() == [False, True]
    assert main(["train", "tifs", "--out", "model", "--workers", "1"]) == 0
    assert "calibrated 1.00" in capsys.readouterr().out and Path("model/splice-roc.png").exists()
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
    assert figures["control"]["suspect"] == 0 and Path("lbp-evaluation/splice-roc.png").exists()
