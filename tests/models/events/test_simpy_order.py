"""Random models, whose very generators SimPy runs too: the same things happen in the same order."""

import numpy as np
import pytest
from process_programs import written
from simpy_twin import Twin
from timed_runs import finished

UNTIL = 15


def agree(seed, folder, backend):
    model = written(seed, folder)
    twin, run = Twin(model).run(UNTIL), finished(model, UNTIL, backend=backend)
    assert run["model.inner.notes"][0] == twin.notes > 40
    np.testing.assert_array_equal(run["model.inner.log"][0], twin.log)
    return run


@pytest.mark.parametrize("seed", range(16))
def test_uncompiled(seed, tmp_path):
    agree(seed, tmp_path, "python")


@pytest.mark.parametrize("seed", [20, 21])
def test_compiled_to_the_same_bits(seed, tmp_path):
    fast, slow = (agree(seed, tmp_path, backend) for backend in ("cpu", "python"))
    # Where compiled code has made a float of a variable that Python has as an int, it says so.
    for path in fast.layout.fields.keys() - {"model.inner._scheduler.table.types"}:
        assert fast[path].tobytes() == slow[path].tobytes(), path
