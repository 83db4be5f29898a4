import pytest
import torch
from gpu_cases import film
from simulated_gpu import GPU, simulated_gpu

from lbp_torch.runtime import analyzer as analysis
from lbp_torch.runtime import gpu_check


@pytest.fixture
def simulated(monkeypatch):
    """Its start-up check is skipped here, for speed, and has tests of its own."""
    monkeypatch.setattr(analysis, "fault_of", lambda _: None)
    with simulated_gpu(monkeypatch) as gpu:
        yield gpu


@pytest.fixture(params=["simulated", "cuda"])
def any_gpu(request):
    if request.param == "simulated":
        request.getfixturevalue("simulated")
    elif not torch.cuda.is_available():
        pytest.skip("no CUDA GPU")
    else:
        assert gpu_check.fault_of(GPU) is None


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return film(tmp_path_factory.mktemp("gpu") / "plain.mp4")
