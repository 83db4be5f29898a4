import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from clips import group, write_video
from PIL import Image, ImageFilter
from skimage import data
from sklearn.svm import SVC

import lbp_torch
from lbp_torch import SettingsError
from lbp_torch.cli.main import main
from lbp_torch.detectors.splice import paper, survey
from lbp_torch.detectors.splice.features import measure_faces
from lbp_torch.detectors.splice.framing import grid_origin, photo_extent
from lbp_torch.detectors.splice.judging import FaceJudge
from lbp_torch.detectors.splice.model import load_splice_model
from lbp_torch.detectors.splice.outline import outline_cues
from lbp_torch.detectors.splice.svm import Svm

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


def test_the_papers_method_names_the_worst_pair():
    pairs, margins = torch.triu_indices(3, 3, 1), torch.tensor([-3.0, 0.5, -2.0])
    assert paper.worst_pair(margins, pairs).tolist() == [0.5, -2, 0.5]


def photographed(picture, quality, seed):
    noisy = picture + np.random.default_rng(seed).normal(0, 2, picture.shape)
    file = io.BytesIO()
    Image.fromarray(noisy.clip(0, 255).astype("u1")).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


@pytest.mark.parametrize("people", [1, 2])
def test_a_person_from_another_jpeg_is_named_although_the_light_is_the_same(people):
    portrait = Image.fromarray(data.astronaut()[:300, 60:380]).resize((640, 600), Image.BICUBIC)
    scene = 0.9 * np.hstack([portrait] * people)
    host = photographed(scene, 80, 0)
    forged = host.copy()
    forged[60:420, 180:480] = photographed(scene[3:, 5:], 92, 1)[57:417, 175:475]
    assert analyze(photographed(host, 95, 2)).verdict == "no_evidence"
    (finding,) = analyze(forged).findings
    assert finding.box == pytest.approx((236, 130, 184, 230), abs=30)
    assert "quantisation" in finding.cues and "JPEG" in finding.explanation
    assert len(finding.faces) == people
    upside_down = np.ascontiguousarray(forged[:-3, :-5][::-1, ::-1])
    assert [grid_origin(own[..., 1], 0) for own in (forged[:, :-5], upside_down)] == [0, 3]


def test_a_frame_or_a_blurred_background_accuses_no_lone_face():
    portrait = Image.fromarray(data.astronaut()[:300, 60:380]).resize((640, 600), Image.BICUBIC)
    sharp = photographed(0.9 * np.array(portrait), 92, 0)
    framed = np.pad(sharp, ((203, 277), (501, 779), (0, 0)), constant_values=40)
    assert photo_extent(framed[..., 1], [(737, 333, 184, 230)], 0) == pytest.approx(
        (513, 1129), abs=2
    )
    soft = np.array(Image.fromarray(sharp).filter(ImageFilter.GaussianBlur(6)))
    soft[40:, 170:490] = sharp[40:, 170:490]
    for picture in (framed, photographed(soft, 90, 1)):
        assert analyze(picture).verdict == "no_evidence"


def test_the_map_that_is_shown_is_the_one_that_decided():
    rgb = torch.from_numpy(group(3, foreign=1))
    whole, partial = (paper.estimate_illuminant(rgb, still=True, only=o) for o in ((), boxes(3)))
    faces = [paper.extract_faces(maps, boxes(3), 630)["iic"] for maps in (whole, partial)]
    assert torch.equal(*faces) and faces[0].any(1).float().mean() > 0.8
    shown = torch.from_numpy(analyze(rgb).findings[0].evidence.values).permute(2, 0, 1)[None]
    warmth = [
        (own[:, 0] / own.sum(1).clamp(min=1e-3)).flatten(1).median(1).values
        for own in (faces[0], paper.extract_faces({"iic": shown.float()}, boxes(3), 630)["iic"])
    ]
    torch.testing.assert_close(*warmth, atol=0.02, rtol=0)


@pytest.mark.parametrize("seed", range(4))
def test_an_svm_is_scikit_learns_again_from_its_support_vectors(seed):
    rng = np.random.default_rng(seed)
    points, others = rng.normal(size=(2, 300, 4))
    labels = points[:, 0] * points[:, 1] + rng.normal(0, 0.5, 300) > 0.3
    fitted = SVC(C=2, gamma=1, class_weight="balanced").fit(points / 2, labels)
    stored = Svm(
        centre=torch.zeros(4),
        projection=torch.eye(4) / 2,
        vectors=torch.tensor(fitted.support_vectors_).float(),
        weights=torch.tensor(fitted.dual_coef_[0]).float(),
    )
    margins = stored.margins(torch.from_numpy(others))
    assert margins.tolist() == pytest.approx(fitted.decision_function(others / 2), abs=0.005)


def test_a_model_of_format_1_gives_what_it_gave_and_stands_in_for_its_part(tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "support/stores/splice-format-1.tar.xz") as file:
        file.extractall(tmp_path, filter="data")
    pairs, picture = load_splice_model(tmp_path).pairs, group(3, foreign=1)
    features = measure_faces(torch.from_numpy(picture), boxes(3), whole_maps=pairs.whole_maps)
    strengths = pairs.strengths(features, "paper", "calibrated")
    assert strengths["paper"].tolist() == pytest.approx([0.046, 1.06, 0.065], abs=0.02)
    assert strengths["calibrated"].tolist() == pytest.approx([0.053, 1.049, 0.057], abs=0.02)
    for method in ("calibrated", "paper"):
        (finding,) = analyze(picture, faces=boxes(3), model=tmp_path, splice_method=method).findings
        assert finding.box == boxes(3)[1]
    (finding,) = analyze(group(2, 0), faces=boxes(2), model=tmp_path, method="paper").findings
    assert finding.box == (58, 45, 302, 115) and "cannot be told" in finding.explanation
    assert finding.cues == ("illuminant",)


@pytest.mark.parametrize("method", ["paper", "calibrated"])
def test_the_order_of_the_faces_makes_no_difference(method):
    judge = FaceJudge(load_splice_model(None), method, torch.device("cpu"))
    rgb = torch.from_numpy(group(3, foreign=1))
    plain, turned = (judge.judge(rgb, own, still=True) for own in (boxes(3), boxes(3)[::-1]))
    assert [own.strength for own in turned[::-1]] == pytest.approx(
        [own.strength for own in plain], abs=1e-3
    )


def test_the_splice_method_follows_the_method_unless_it_is_given():
    def score(**options):
        return analyze(group(2), **options).detectors["splice"].score

    assert score(method="paper") == score(splice_method="paper") != score()
    assert score(method="paper", splice_method="calibrated") == score()


@pytest.mark.parametrize("seed", range(6))
def test_any_boxes_in_any_picture_get_a_verdict(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(30, 220, 2)
    picture = (group(1)[:height, :width] * rng.choice([0.02, 1, 4])).clip(0, 255).astype("u1")
    sides = rng.integers(28, min(picture.shape[:2]) + 1, rng.integers(1, 4))
    faces = [(0, rng.integers(len(picture) - side + 1), side, side) for side in sides]
    result = analyze(picture, faces=faces)
    assert result.status == "ok" and 0 <= result.detectors["splice"].score <= 1


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (lambda: group(1)[::2, ::2], "fewer than two"),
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


@pytest.mark.usefixtures("in_process")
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


def test_what_is_ignored_beside_a_head_does_not_move_its_score(tmp_path):
    picture, mask = group(3), np.zeros((220, 630), bool)
    mask[5:40, 50:160] = True
    Image.fromarray(mask).save(tmp_path / "m.png")
    faces = [(FACE[0] + 210 * n, *FACE[1:]) for n in range(3)]
    ignored, painted = torch.from_numpy(mask), picture.copy()
    painted[mask] = 0
    first, second = (outline_cues(torch.from_numpy(p), faces, ignored) for p in (picture, painted))
    assert first[0].isnan().all() and torch.equal(first[1:], second[1:])
    assert analyze(painted, faces=faces, ignore_mask=tmp_path / "m.png").verdict == "no_evidence"


def test_an_empty_scene_is_not_searched_again_until_someone_appears(monkeypatch):
    people = group(3, foreign=1)
    frames = np.broadcast_to(people.mean((0, 1)).astype("u1"), (340, *people.shape)).copy()
    frames[230:], looks = people, []
    find = survey.find_and_count_faces
    monkeypatch.setattr(
        survey, "find_and_count_faces", lambda *a, **k: looks.append(None) or find(*a, **k)
    )
    (finding,) = lbp_torch.analyze(frames, detectors="splice", device="cpu").findings
    assert finding.start_frame <= 240 and len(looks) <= 9
    monkeypatch.setattr(survey, "_CHANGED_LEVELS", 0)
    count = len(looks)
    assert lbp_torch.analyze(frames, detectors="splice", device="cpu").findings == [finding]
    assert len(looks) == 2 * count + 3
