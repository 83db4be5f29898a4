import json
import shutil
import subprocess
import sys

import pytest
import torch
from clips import group, noisy_frames
from PIL import Image

import lbp_torch
from lbp_torch import InputError, PaperSettings, SettingsError


def test_a_plain_script_can_scan_and_read_its_results(plain_video, tmp_path):
    shutil.copy(plain_video, tmp_path / "a.mp4")
    (tmp_path / "b.mp4").touch()
    (tmp_path / "script.py").write_text(
        "import lbp_torch\n"
        "scan = lbp_torch.scan_archive(['.'], device='cpu', detectors=['clone'], workers=1)\n"
        "print(len(scan), *(f'{r.path}:{r.status}' for r in scan), scan.totals.complete)\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("2 a.mp4:ok b.mp4:unreadable True\n", "")
    lines = (tmp_path / "lbp-scan/results.jsonl").read_text().splitlines()
    results = list(lbp_torch.open_scan(tmp_path / "lbp-scan"))
    assert [result.to_dict() for result in results] == [json.loads(line) for line in lines]
    assert isinstance(results[0].streams[0], lbp_torch.Stream) and not results[0].mask(59).any()


def test_a_photo_gives_one_result_in_every_form():
    photo = group(2)
    forms = [torch.from_numpy(photo).permute(2, 0, 1), Image.fromarray(photo), [photo]]
    expected = lbp_torch.analyze(photo, device="cpu")
    assert expected.media == "image" and expected.detectors["splice"].coverage == 1
    assert all(lbp_torch.analyze(form, device="cpu") == expected for form in forms)


def test_a_detector_s_options_can_be_a_dict():
    given, expected = (
        lbp_torch.analyze(noisy_frames(20), method="paper", detectors="removal", paper=paper)
        for paper in ({"t1": 50}, PaperSettings(t1=50))
    )
    assert given == expected and given.provenance["settings"]["paper"]["t1"] == 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": b"\xff\xd8"}, "bytes"),
        ({"source": ["a.mp4"]}, "one file at a time"),
        ({"source": None}, "NoneType"),
        ({"source": "a\0.mp4"}, "must be a path"),
        ({"paper": {"t9": 1}}, "some of t1"),
        ({"paper": {"t1": "low"}}, "t1 must be a whole number"),
        ({"paper": 5}, "PaperSettings"),
        ({"method": ["paper"]}, "no method"),
        ({"detectors": 5}, "list of names"),
        ({"detectors": [None]}, "no detector None"),
        ({"model": 5}, "model must be a path"),
        ({"faces": 5}, "faces must be a list"),
        ({"region": "0,0,9,9"}, "x, y, width, height"),
        ({"start_seconds": "1:00"}, "number of seconds"),
        ({"start_seconds": float("nan")}, "0 or later"),
        ({"batch_size": "8"}, "whole number"),
        ({"device": 0}, "must be auto"),
        ({"sensitivty": "low"}, "no option 'sensitivty'"),
    ],
)
def test_a_wrong_call_names_what_is_wrong(options, message):
    with pytest.raises(SettingsError, match=message):
        lbp_torch.analyze(**{"source": noisy_frames(20), "detectors": "splice"} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"paths": 5}, "paths must be"),
        ({"paths": ["absent"]}, "no such file"),
        ({"workers": 0}, "workers must be"),
        ({"faces": {"absent.jpg": []}}, "which is no file"),
        ({"batch": 1}, "no option"),
    ],
)
def test_a_wrong_scan_writes_nothing(options, message, tmp_path):
    with pytest.raises(SettingsError, match=message):
        lbp_torch.scan_archive(**{"paths": tmp_path, "out": tmp_path / "out"} | options)
    with pytest.raises(InputError, match="holds no scan"):
        lbp_torch.open_scan(tmp_path / "out")
    assert not any(tmp_path.iterdir())
