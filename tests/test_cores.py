import os

import pytest

from stream.cores import usable_cores
from stream.settings import load_settings


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "250000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "12800000 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
    ],
)
def test_a_quota_counts_before_the_hosts_cores(files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path) == cores


def test_the_model_gets_no_more_threads_than_can_run():
    assert load_settings(threads=10_000).threads == usable_cores() < 10_000
