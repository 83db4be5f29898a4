import os

import pytest

from lbp_torch.archive import resources


@pytest.mark.parametrize(
    ("files", "membership", "expected"),
    [
        ({"cpu.max": "max 100000", "memory.max": "max"}, "0::/", 16),
        ({"job/cpu.max": "250000 100000"}, "0::/job/step", 3),
        ({"job/memory.max": str(9 * 2**30)}, "0::/job", 4),
        ({"cpu/cpu.cfs_quota_us": "500000", "cpu/cpu.cfs_period_us": "100000"}, "3:cpu:/", 5),
        ({"memory/memory.limit_in_bytes": "1000"}, "4:memory:/", 1),
    ],
)
def test_default_workers_keep_within_control_groups(
    files, membership, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(
        resources.psutil, "virtual_memory", lambda: type("", (), {"available": 2**40})
    )
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert resources.default_workers(tmp_path, tmp_path / "membership") == expected
