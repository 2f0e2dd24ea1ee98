"""What must hold on Windows and macOS too. These tests run there as they are."""

import ast
import subprocess
import sys
from pathlib import Path
from unittest import mock

import h5py
import pytest
from traces import ENDLESS, assert_same, contents, live, small, wait_for

import fastac
from fastac import files, locks

POSIX_ONLY = {"fcntl", "resource", "pwd", "grp", "termios", "pty", "posix", "syslog"}
WITHOUT_POSIX = """
import os, sys, psutil, shutil  # on Linux, psutil is made of what is hidden next
sys.modules.update(fcntl=None, resource=None)
del psutil.RLIMIT_AS
del os.pread, os.preadv, os.pwrite, os.posix_fadvise, os.posix_fallocate
del os.O_NOFOLLOW, os.sched_getaffinity
import fastac
fastac.solve("forest", discount=0.9)
fastac.run("gosavi-1", steps=1000, replicas=3, seed=5, threads=1, out="a.h5")
fastac.export(fastac.resume("a.h5", 2000, threads=1), "a.csv")
"""


def test_no_module_that_only_posix_has_is_imported():
    for path in Path(fastac.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = {getattr(node, "module", None) or alias.name for alias in node.names}
                assert not names & POSIX_ONLY, path


@pytest.mark.skipif(sys.platform != "linux", reason="it hides what Linux has")
def test_it_runs_without_what_only_posix_has(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_POSIX], cwd=tmp_path, check=True)
    assert contents(tmp_path).keys() == {"a.h5", "a.csv"}
    assert_same(fastac.open(tmp_path / "a.h5"), small(steps=2000))


def test_a_live_file_has_readers_and_one_writer_and_outlives_a_kill(tmp_path):
    with live(path := tmp_path / "größe 流.h5", *ENDLESS, "--seed", "5"):
        first = fastac.open(path).steps_done
        wait_for(lambda: fastac.open(path).steps_done > first)
        with h5py.File(path) as file:
            assert file["committed"][()] > 0
        with pytest.raises(locks.Busy):
            fastac.resume(path)
    killed = fastac.open(path).steps_done
    with pytest.raises(fastac.Interrupted):
        fastac.resume(path, threads=1, stopping=lambda: True)
    trace = fastac.open(path)
    assert trace.steps_done > killed
    assert_same(trace, small(steps=trace.steps_done))
    assert [each.name for each in tmp_path.iterdir()] == [path.name]


def test_on_windows_a_rename_waits_for_a_reader_to_let_go(tmp_path):
    (draft := tmp_path / "draft").write_text("new")
    answers = [PermissionError, PermissionError, mock.DEFAULT]
    with (
        mock.patch("sys.platform", "win32"),
        mock.patch("pathlib.Path.replace", side_effect=answers, wraps=draft.replace),
    ):
        files._renamed(draft, tmp_path / "a")
        assert files.command_line(["resume", r"C:\my runs\a.h5"]) == r'resume "C:\my runs\a.h5"'
    assert contents(tmp_path) == {"a": b"new"}


def test_on_windows_a_later_commit_outwaits_a_slow_reader(tmp_path):
    with files.Destination(tmp_path / "a", False) as destination:
        destination.draft.write_text("old")
        destination.publish()
        destination.draft.write_text("new")
        answers = [*[PermissionError] * 100, mock.DEFAULT]
        with (
            mock.patch("sys.platform", "win32"),
            mock.patch("time.sleep"),
            mock.patch(
                "pathlib.Path.replace", side_effect=answers, wraps=destination.draft.replace
            ),
        ):
            destination.publish()
    assert contents(tmp_path) == {"a": b"new"}
