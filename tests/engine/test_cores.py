"""The default number of threads keeps to what the process is allowed."""

import math
import os

import pytest

from fastac import memory
from fastac.engine import shares


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("listing", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 0.5),
        ("3:cpu,cpuacct:/docker/1", v1("cpu,cpuacct", "300000"), 3),
        ("3:cpuacct,cpu:/job", v1("cpu/job", "200000") | v1("cpu", "-1"), 2),
        ("4:cpuset:/job\n3:cpu:/", v1("cpu/job", "200000") | v1("cpu", "-1"), math.inf),
    ],
)
def test_a_control_groups_quota_is_found(tmp_path, listing, files, quota):
    texts = {"proc/self/cgroup": listing} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.cpu_quota(tmp_path) == quota


@pytest.mark.parametrize(
    ("quota", "asked", "threads"),
    [(math.inf, "", 8), (0.5, "", 1), (2.5, "6", 3), (4, "2", 2), (99, "99", 8), (99, "0", 8)],
)
def test_threads_are_the_least_that_anything_allows(monkeypatch, quota, asked, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    monkeypatch.setattr(shares, "cpu_quota", lambda: quota)
    monkeypatch.setenv("NUMBA_NUM_THREADS", asked)
    assert shares.cores() == threads
