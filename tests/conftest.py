import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from clips import noisy_frames, write_video
from filelock import FileLock
from stand_in import Archive, InProcess, write

from lbp_torch.api import scanning
from lbp_torch.detectors.removal import decision
from lbp_torch.detectors.removal.inpainting.conclusion import Inpainted

SHARED = Path(__file__).resolve().parents[2] / "shared"

# The tests' tensors are small, and on a busy machine extra threads only wait for each other.
torch.set_num_threads(1)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA GPU")
    return request.param


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the reference footage is not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def ffmpeg():
    if shutil.which("ffmpeg") is None:
        pytest.skip("ffmpeg is not installed")

    def run(*arguments):
        command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True).stdout

    return run


@pytest.fixture(scope="session")
def made_by(shared, ffmpeg, tmp_path_factory):
    """Runs a tool that writes test files, once for all the processes of a run."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def run(tool):
        script, source = shared / "tools" / f"{tool}.sh", shared / "data/authentic/vtest.avi"
        with FileLock(base / f"{tool}.lock"):
            if not (base / tool).exists():
                subprocess.run(
                    ["bash", script, source, base / tool], check=True, capture_output=True
                )
        return base / tool

    return run


@pytest.fixture(scope="session")
def awkward(made_by):
    return made_by("make_awkward")


@pytest.fixture(scope="session")
def field(made_by):
    return made_by("make_field_files")


@pytest.fixture(scope="session")
def plain_video(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "plain.mp4"
    return write_video(path, noisy_frames(60), crf="8", g="15")


@pytest.fixture
def no_inpainting(monkeypatch):
    """For tests of the removal detector's other parts."""
    nothing = Inpainted(found=[], weak=[])
    monkeypatch.setattr(decision, "inpainted", lambda *_: nothing)


@pytest.fixture
def in_process(monkeypatch):
    """For scans whose point is not the workers, each of which takes seconds to start."""
    monkeypatch.setattr(scanning, "local_workers", lambda *_: [InProcess()])


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write({"in/a.mp4": "1", "in/b.mp4": "22", "in/deep/C.MP4": "333"})
    archive = Archive()
    monkeypatch.setattr(scanning, "local_workers", lambda count, *_: [archive] * (count or 2))
    return archive
