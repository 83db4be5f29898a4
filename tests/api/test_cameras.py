from pathlib import Path

import pytest
from stand_in import write

import lbp_torch


def sensitivities(records):
    return [record["provenance"]["settings"]["sensitivity"] for record in records.values()]


def test_each_file_gets_its_cameras_options_and_only_those_are_redone(archive):
    archive.scan()
    typed = '["*.mp4"]\r\nsensitivity = "low"\r\n[\'in\\DEEP\\\']\r\nSensitivity = "high"\r\n'
    write({"cameras.toml": typed.encode("utf-8-sig")})
    assert sensitivities(archive.scan(cameras="cameras.toml")) == ["low", "low", "high"]
    write({"cameras.toml": f'["{Path("in/deep").absolute()}"]\nsensitivity = "high"\n'})
    assert sensitivities(archive.scan(cameras="cameras.toml")) == ["normal", "normal", "high"]
    assert archive.analysed == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no camera"),
        ("[deep", "line 1|end of document"),
        ('sensitivity = "low"', "under no camera"),
        ('[a.mp4]\nsensitivity = "low"', "in quotes"),
        ('[deep]\nignoremask = "m.png"', "no option 'ignoremask'"),
        ('[deep]\nsensitivity = "max"', "camera 'deep'.*max"),
        ('[deep]\nignore-mask = "absent.png"', "absent.png"),
    ],
)
def test_a_wrong_file_stops_the_scan_before_it_starts(archive, text, cause):
    write({"cameras.toml": text})
    with pytest.raises(lbp_torch.SettingsError, match=cause):
        archive.scan(cameras="cameras.toml")
    assert not Path("out").exists()
