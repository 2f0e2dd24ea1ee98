"""The run, resume and compress commands: what they print, and how they end."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from traces import command, contents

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
        (f"{RUN} --discount 1.5", "discount = 1.5: must be at most 1"),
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
        (f"{RUN} -o results/", "does not end in a file's name"),
        (f"{RUN} -o ~no-such-user/new.h5", "folder does not exist"),
        ("resume ~no-such-user/old.h5", "No such file"),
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


def test_resuming_cannot_change_the_model_or_the_learner(folder):
    assert fastac_("run fine.csv --discount 0.5 --steps 9 --replicas 3 -o a.h5").exit_code == 0
    assert fastac_("resume a.h5 --steps 10 --model ./fine.csv --learner bounded").exit_code == 0
    Path("fine.csv").write_text(HEADER + "a,go,b,1,2\nb,go,a,1,0\n")
    for swap in ("--learner sarsa", "--model gosavi-1", "--model fine.csv"):
        assert_refused(f"resume a.h5 --steps 20 {swap}", "cannot change its", folder)


def test_a_run_that_cannot_be_judged_is_still_done(monkeypatch):
    def refusing(*arguments, **options):
        raise fastac.InputError("its values overflow.")

    monkeypatch.setattr(fastac, "inspect", refusing, raising=False)
    result = fastac_(f"{RUN} -o new.h5")
    assert result.exit_code == 0 and "1,000 steps" in result.stdout and "overflow" in result.stdout


def test_a_label_with_a_comma_is_quoted():
    Path("grid.csv").write_text(HEADER + '"0,1",go,b,1,1\nb,go,"0,1",1,0\n')
    fastac_("""run grid.csv --discount 0.5 --steps 9 --replicas 3 --record-states '"0,1"' -o a""")
    assert fastac.open("a").labels("state").tolist() == ["0,1"]


def test_any_locale_can_print_it():
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    result = subprocess.run(command("list", "lqr"), env=environment, capture_output=True)
    assert "±".encode("latin-1") in result.stdout
    result = subprocess.run(command("list", "td"), env=environment, capture_output=True)
    assert result.returncode == 0 and rb"\u03bb" in result.stdout


def test_a_full_disk_under_stdout_or_stderr():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command("list"), stdout=full, stderr=subprocess.PIPE, text=True)
        assert result.returncode == 1 and re.fullmatch("Error: .*No space.*\n", result.stderr)
        result = subprocess.run(command(*RUN.split()), stdout=subprocess.PIPE, stderr=full)
        assert result.returncode == 0 and b"1,000 steps" in result.stdout


def test_sigterm_before_the_first_step_leaves_nothing(folder):
    code = (
        "import signal, fastac.cli, fastac.engine.job;"
        f"fastac.engine.job.Job.check_room = lambda *_: signal.raise_signal({signal.SIGTERM:d});"
        "fastac.cli.main()"
    )
    before = contents(folder)
    line = [sys.executable, "-c", code, *RUN.split(), "-o", "new.h5"]
    assert subprocess.run(line, capture_output=True).returncode == 130
    assert contents(folder) == before
