import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from clips import tripod, write_video

import lbp_torch
from lbp_torch.detectors.registry import _FOLDERS, SPECS

ROOT = Path(__file__).parents[2]


def test_a_folder_and_one_line_add_a_detector(tmp_path):
    detectors = shutil.copytree(ROOT / "lbp_torch", tmp_path / "lbp_torch") / "detectors"
    (detectors / "flash").mkdir()
    shutil.copy(ROOT / "tests/support/toy_detector.py", detectors / "flash/spec.py")
    registry = detectors / "registry.py"
    registry.write_text(registry.read_text().replace("_FOLDERS = [", '_FOLDERS = [\n    "flash",'))
    frames = tripod(40)
    frames[30] = 255
    write_video(tmp_path / "storm.mp4", frames, crf="8", g="10", sc_threshold="0")

    def run(*arguments):
        command = [sys.executable, "-m", "lbp_torch", *arguments]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert "the brightness of a flash" in run("scan", "--help").stdout
    done = run("scan", "storm.mp4", "--detectors", "flash", "--flash-level", "230")
    assert done.returncode == 1 and "flash, 1.2-1.2 s (frames 30-30)" in done.stdout, done.stderr
    assert ",flash,1.2,1.2,0 0 128 96," in (tmp_path / "lbp-scan/summary.csv").read_text()
    assert '<option value="flash">' in (tmp_path / "lbp-scan/report/index.html").read_text()
    (page,) = (path.read_text() for path in tmp_path.glob("lbp-scan/report/files/*"))
    for words in ("blinding flash", "I frame, white True.", "Lightning.", "1 of 1 flash", "<video"):
        assert words in page
    assert "--flash-level=230" in page


def test_the_scan_s_code_names_no_detector_outside_its_folder():
    package = Path(lbp_torch.__file__).parent
    named = re.compile(rf"""["']({"|".join(SPECS)})["']""")
    # The lab has a folder for each detector, and these two commands are its front.
    exempt = (*(f"detectors/{folder}/" for folder in _FOLDERS), "lab/")
    naming = {
        name
        for path in package.rglob("*.py")
        if not (name := path.relative_to(package).as_posix()).startswith(exempt)
        and named.search(path.read_text())
    }
    assert naming == {
        "detectors/registry.py",
        "cli/train.py",
        "cli/forge.py",
    }


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_the_readme_repeats_the_spec_s_error_rates(spec):
    rates = spec.error_rates["calibrated"]
    assert f"| {rates.false_alarms} | {rates.found} |" in (ROOT / "README.md").read_text()
