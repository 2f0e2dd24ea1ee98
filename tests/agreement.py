"""Running a Part with `start` and `step` in every way there is, and comparing the whole state."""

import copy
import importlib.util
import sys

import numpy as np
import programs
import pytest

from fastac.compiler import cpu, python
from fastac.compiler.blocks import Block
from fastac.compiler.layout import Layout
from fastac.errors import RunError
from fastac.kernels import generator
from fastac.language.compiled import Array, Part
from fastac.language.component import attributes
from fastac.language.rng import Rng

REPLICAS, STEPS = 19, 4


def imported(file, text):
    file.write_text(text)
    spec = importlib.util.spec_from_file_location(file.stem, file)
    sys.modules[file.stem] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def outcome(root, backend=cpu, lanes=1, steps=STEPS):
    """Each Array by its path, and the reason if the code does not run in lanes."""
    layout = Layout(root, ("start", "step"))
    state, none = layout.initial_state(REPLICAS), np.zeros((0, 6), np.int64)
    arrays = {path: field.view(state) for path, field in layout.fields.items()}
    arrays["rng.words"][:] = generator.seeds(1, REPLICAS)
    block = Block(state.ravel().view(int), layout.width, -1, np.array([steps]), none.ravel(), none)
    kernel = backend.kernel(layout, lanes)
    if stopped := kernel(layout, 0, REPLICAS, block):
        raise RunError(stopped.cause) from stopped.error
    return arrays, kernel.one_lane


def _plain(part, path, parts):
    """A copy whose Arrays are ordinary numbers and ndarrays."""
    parts[path] = twin = copy.copy(part)
    for name, member in attributes(part).items():
        if isinstance(member, Array):
            values = np.full(member.shape, member.initial, int if member.integer else float)
            setattr(twin, name, values if member.shape else values.item())
        elif isinstance(member, Part):
            setattr(twin, name, _plain(member, name, parts))
    return twin


def plainly(root):
    """As `outcome`, but with no back end: the methods are simply called."""
    found = {}
    for words in generator.seeds(1, REPLICAS):
        twin = _plain(root, "", parts := {})
        twin.rng.words = words.astype(np.int64).tolist()
        for k in range(1, STEPS + 1):
            for part in parts.values():
                part.k = k
            twin.step()
        for path, part in parts.items():
            for name, value in vars(part).items():
                if isinstance(getattr(type(part), name, None), Array):
                    found.setdefault(f"{path}.{name}".lstrip("."), []).append(value)
    return {path: np.array(values) for path, values in found.items()}


def assert_same(found, wanted, way):
    wrong = [path for path in found if found[path].tobytes() != wanted[path].tobytes()]
    assert not wrong, f"{way}, {wrong[0]} is {found[wrong[0]]} and not {wanted[wrong[0]]}"


def check_programs(folder, seeds, fallback=True):
    module = imported(folder / f"programs_{seeds[0]}_{len(seeds)}.py", programs.module(seeds))
    wanted, _ = outcome(module.Together(), python)
    for path, values in plainly(module.Together()).items():
        source = "" if path.startswith("rng") else path[1:].partition(".")[0]
        source = source and programs.Writer(int(source)).source("P")
        if any(word in source for word in programs.REORDERED):
            # A sine of a long sum can make the last bit 150 times larger at each step.
            np.testing.assert_allclose(values, wanted[path], 1e-4, 1e-4, err_msg=f"plainly, {path}")
        else:
            assert_same({path: values}, wanted, "plainly")
    for lanes in (1, 4, 16):
        found, reason = outcome(module.Together(), cpu, lanes)
        assert not reason, reason
        assert_same(found, wanted, f"on {lanes} lanes")
    if fallback:
        found, reason = outcome(module.Alone())
        assert "digits" in reason
        assert_same(found, wanted, "in the fallback")


class Probe(Part):
    """It adds up what `case(i, x)` returns, for i from 0 to 5 and x from 0 to 1."""

    rng = Rng()
    n, rate = 3, 0.375
    result = Array()
    w = Array({"a": 6}, initial=[3.0, 1.0, 4.0, 1.5, 9.0, 2.5])
    u = Array({"a": 6}, initial=0.5, peak=True)
    long = Array({"a": 300}, initial=np.arange(300) / 8)
    m = Array({"a": 6, "b": 4}, initial=np.arange(24).reshape(6, 4) / 4)

    def start(self):
        pass

    def step(self):
        self.result += self.case(self.rng.integers(6), self.rng.random())


def probe(case, base=Probe, **members):
    return type("Case", (base,), {"case": case, **members})()


def check(root, reason="", plain=True):
    """That all ways agree, and that it runs in lanes unless a `reason` is expected."""
    wanted, _ = outcome(root, python)
    if plain:
        assert_same(plainly(root), wanted, "plainly")
    found, said = outcome(root)
    assert_same(found, wanted, "on one lane")
    assert reason in said and bool(said) == bool(reason), said
    if not reason:
        found, said = outcome(root, cpu, 8)
        assert not said, said
        assert_same(found, wanted, "in lanes")


def cases(holder):
    """The functions of a class, for `pytest.mark.parametrize`."""
    return [pytest.param(f, id=name) for name, f in vars(holder).items() if name[0] != "_"]
