import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from clips import noisy_frames, write_video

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
def awkward(shared, ffmpeg, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    script, source = shared / "tools/make_awkward.sh", shared / "data/authentic/vtest.avi"
    subprocess.run(["bash", script, source, folder], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def plain_video(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "plain.mp4"
    return write_video(path, noisy_frames(60), crf="8", g="15")
