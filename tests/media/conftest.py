import subprocess

import pytest


@pytest.fixture(scope="session")
def field(shared, ffmpeg, tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    script, source = shared / "tools/make_field_files.sh", shared / "data/authentic/vtest.avi"
    subprocess.run(["bash", script, source, folder], check=True, capture_output=True)
    return folder
