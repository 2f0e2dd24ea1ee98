"""The calls to NVIDIA's driver, through its bindings, to a library that stands in for it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import mock_driver as driver
import pytest

pytest.importorskip("cuda.bindings")
SCRIPT = """
import gc, sys, fastac, mock_driver as driver
from fastac.compiler.cuda import cards
from traces import assert_same, small

def refusal(function, *arguments):
    try:
        function(*arguments)
    except (fastac.InputError, fastac.RunError) as error:
        return error

driver.install(sys.argv[1])
driver.contexts().append(5)  # another library's
assert_same(small(backend="cuda", out=sys.argv[1] + "/a.h5", play=False), small(play=False))
gc.collect()
print(driver.contexts(), driver.CARD.copied > 0, len(driver.CARD.memory))
print(refusal(cards.first().allocate, 2**40))
for attribute in reversed(driver.ATTRIBUTES):
    driver.ATTRIBUTES[attribute] = 0
    print(refusal(cards.Card))
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="it needs a C compiler")
def test_a_run_gives_the_cpus_trace_and_leaves_the_driver_as_it_was(tmp_path):
    driver.build(tmp_path)
    paths = os.pathsep.join([str(Path(driver.__file__).parent), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr
    left, full, shared, old = done.stdout.splitlines()
    assert left == "[5] True 0"
    assert "OUT_OF_MEMORY. Try fewer --replicas" in full
    assert "no memory pools" in shared and "compute capability 0, and needs 7" in old
