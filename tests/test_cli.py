"""The run, resume and compress commands: what they print, and how they end."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from traces import contents

import fastac
from fastac.cli import cli

RUN = "run gosavi-1 --steps 1e3 --replicas 3 --threads 1"
HEADER = "state,action,next_state,probability,reward\n"


def fastac_(line):
    return CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("short.csv").write_text(HEADER + "a,go,a,0.5,1\na,go,b,0.4,1\nb,go,a,1,0\n")
    Path("fine.csv").write_text(HEADER + "a,go,b,1,1\nb,go,a,1,0\n")
    Path("old.h5").write_text("a year's work")
    return tmp_path


@pytest.mark.parametrize("out", ["-o new.h5", "-o old.h5 --overwrite"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run gosavi-9", 'unknown model "gosavi-9"'),
        ("run absent.csv", "absent.csv"),
        ("run short.csv --discount 0.9", "add up to 0.9"),
        ("run fine.csv", "no discount"),
        ("run lqr --learner bounded", "needs finite states"),
        (f"{RUN} --learner bonded", 'unknown learner "bonded". Did you mean "bounded"'),
        (f"{RUN} --discount 1", "discount = 1: must be at least 0 and below 1"),
        (f"{RUN} --discount -0.1", "discount = -0.1"),
        (f"{RUN} --discount nan", "discount = nan"),
        (f"{RUN} --discount 0.5 --average", "not both"),
        (f"{RUN} --preset book", "preset = book"),
        (f"{RUN} --set actor_stp=0.1", 'unknown parameter "actor_stp"'),
        (f"{RUN} --set actor_step", "NAME=VALUE"),
        (f"{RUN} --set actor_step=1/(1+", "not a formula"),
        (f"{RUN} --set actor_step=1/t", 'unknown name "t"'),
        (f"{RUN} --set actor_step=k.real", "not allowed"),
        (f"{RUN} --set actor_step=1.5", r"actor_step = 1.5.*\[0, 1\]"),
        (f"{RUN} --set critic_step=-1/k", r"critic_step.*\[0, 1\]"),
        (f"{RUN} --set critic_step=k/500", r"critic_step.*at k = 5\d\d"),
        (f"{RUN} --steps 0", "steps = 0"),
        (f"{RUN} --steps 1.5", "whole number"),
        (f"{RUN} --steps 1e400", "steps = 1e400"),
        (f"{RUN} --replicas 1e9", "replicas = 1e9"),
        (f"{RUN} --seed -1", "seed = -1"),
        (f"{RUN} --threads 0", "threads = 0"),
        (f"{RUN} --every 0", "every = 0"),
        (f"{RUN} --record X", 'unknown array "X"'),
        (f"{RUN} --steps 1e15 --every 1", r"needs [\d,]+ TB.*free.*a larger --every"),
        (f"{RUN} --replicas 1e7 --set keep_episodes=1e9", "TB of memory.*keep_episodes"),
        ("compress short.csv", "not HDF5"),
    ],
)
def test_bad_input(line, cause, out, folder):
    assert_refused(f"{line} {out}", cause, folder)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{RUN} -o old.h5", "old.h5 exists.*--overwrite"),
        (f"{RUN} -o nowhere/new.h5", "folder does not exist"),
        (f"{RUN} -o . --overwrite", "not an ordinary file"),
        (f"{RUN} -o {'x' * 300}", "too long"),
        (f"{RUN} --steps 1e15 --every 1", "TB of memory.*-o FILE"),
        ("resume absent.h5", "No such file"),
        ("resume old.h5", "not HDF5"),
    ],
)
def test_bad_places(line, cause, folder):
    assert_refused(line, cause, folder)


def assert_refused(line, cause, folder):
    before, result = contents(folder), fastac_(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.fullmatch(rf"Error: .*{cause}.*\n", result.stderr)
    assert contents(folder) == before


def test_run_resume_extend_and_compress(folder):
    assert fastac_(f"{RUN} -o old.h5 --overwrite").exit_code == 0
    before, result = contents(folder), fastac_("resume old.h5")
    assert result.exit_code == 0 and "is finished, at 1,000 steps" in result.stdout
    assert_refused("resume old.h5 --steps 10", "cannot be less", folder)
    assert contents(folder) == before

    result = fastac_("resume old.h5 --steps 2_000 --threads 1")
    assert result.exit_code == 0 and "2,000 steps" in result.stdout
    assert_refused("compress old.h5 -o fine.csv", "exists", folder)
    assert fastac_("compress old.h5 -o small.h5").stdout.startswith("Wrote small.h5, ")
    assert fastac.open("small.h5").steps_done == 2000


def test_a_schedule_that_leaves_its_range_commits_and_fails():
    result = fastac_(f"{RUN} --set 'actor_step=0.5+max(0, k-700)*(1+0*n)' -o new.h5")
    message = result.stderr.splitlines()[-1]
    assert result.exit_code == 1 and re.match("Error: at step 701, actor_step.*1.5", message)
    trace = fastac.open("new.h5")
    assert trace.steps_done == 700 and trace.failure in message


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from fastac.cli import cli; cli(['--help'], standalone_mode=False);"
        "assert not {'numpy', 'numba', 'h5py', 'rich'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
