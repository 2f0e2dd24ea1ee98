"""What depends on the whole process: where source comes from, imports, and Numba's registries."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from agreement import check, imported, outcome, probe

import fastac

MODEL = """
import warnings, fastac
class Walk(fastac.Model):
    states, actions, default_discount = fastac.Discrete(5), fastac.Discrete(2), 0.9
    def reset(self, rng): return 0
    def step(self, state, action, rng):
        if rng.random() < 0.5:
            state = min(state + action, 4)
        return state, 1.0 * state, state == 4
from running import simulation
with warnings.catch_warnings(record=True) as said:
    (run := simulation(Walk, "bounded", 4, lanes=4)).advance(50)
print(run.lanes, run["reward"].tolist(), *(each.message for each in said))
"""
CLIP = """
import numba, numpy as np
try:
    print(numba.njit(lambda x: np.clip(x, 0.0, 1.0))(2.0))
except numba.TypingError:
    print("refused")
"""


def python(*arguments, stdin=None, package=Path(fastac.__file__).parents[1]):
    paths = os.pathsep.join(map(str, [package, Path(__file__).parents[1]]))
    done = subprocess.run(
        [sys.executable, *arguments],
        input=stdin,
        text=True,
        capture_output=True,
        cwd=package,
        env=os.environ | {"PYTHONPATH": paths},
    )
    assert not done.returncode, done.stderr
    return done.stdout.splitlines()


def test_code_on_the_command_line_runs_in_lanes_and_code_on_stdin_on_one():
    (command,) = python("-c", MODEL)
    piped, clipped = python(stdin=MODEL + CLIP)
    assert command.startswith("4 [") and piped.startswith(f"1{command[1:]} Walk.")
    assert "no source" in piped
    assert [clipped] == python("-c", CLIP), "the fallback has changed Numba for others"


def test_broken_hooks_stop_neither_the_built_ins_nor_code_in_lanes():
    names = ("fallback", "pipeline", "crossing", "tracked")
    broken = "".join(f"sys.modules['fastac.compiler.hooks.{name}'] = None\n" for name in names)
    built_in = "simulation('gosavi-1', 'bounded', 1).advance(5)"
    assert python("-c", f"import sys\n{broken}{MODEL}{built_in}")[0].startswith("4 [")


def test_broken_hooks_leave_a_message_for_code_that_needs_them(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastac.compiler.hooks.fallback", None)
    with pytest.raises(fastac.InputError, match=r"(?s)version of Numba.*it calls sorted"):
        outcome(probe(lambda self, i, x: sorted([x, 0.125])[0]))


def test_a_file_that_is_edited_after_import_runs_as_it_was_imported(tmp_path):
    module = imported(file := tmp_path / "edited.py", "def case(self, i, x):\n    return x + 1\n")
    file.write_text("def case(self, i, x):\n    return x + 200\n")
    check(probe(module.case), reason="its file has changed")


def test_an_edit_to_a_function_of_ours_outside_kernels_renames_the_kernel(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(fastac.__file__).parent, tmp_path / "fastac", ignore=ignored)
    name = "from running import *; print(simulation('gosavi-1', 'bounded', 1).layout.digest)"
    before, file = python("-c", name, package=tmp_path), tmp_path / "fastac/engine/loop.py"
    assert before == python("-c", name)
    file.write_text(file.read_text().replace("self.reward += reward", "self.reward -= reward"))
    assert before != python("-c", name, package=tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_episode_lengths_that_are_not_reached_take_no_memory():
    script = (
        "from fastac.engine import job, settings\n"
        "made = job.Job(settings.configure('cartpole', replicas=10**5))\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    kilobytes = int(subprocess.check_output([sys.executable, "-c", script]))
    assert kilobytes < 10**6  # 2,000 for each replica would be 1.6 GB
