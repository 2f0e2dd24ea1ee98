"""Kernels are written differently for each size of vector register. Any machine can check all."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from agreement import Probe, assert_same, outcome, probe
from llvmlite import binding as llvm
from llvmlite import ir
from running import simulation

from fastac.compiler import cpu, processor, python
from fastac.compiler.lanes.code import Build, Code
from fastac.compiler.lanes.values import I32
from fastac.compiler.layout import Layout
from fastac.language.compiled import Array

TARGETS = {
    "skylake-avx512": ("x86_64-unknown-linux-gnu", "+avx2,+avx512f"),
    "sapphirerapids": ("x86_64-pc-windows-msvc", "+avx2,+avx512f"),
    "znver4": ("x86_64-unknown-linux-gnu", "+avx2,+avx512f"),
    "znver5": ("x86_64-unknown-linux-gnu", "+avx2,+avx512f"),
    "haswell": ("x86_64-apple-darwin", "+avx2"),
    "neoverse-n1": ("aarch64-unknown-linux-gnu", ""),
    "apple-m1": ("arm64-apple-darwin", ""),
}
_declare = Code.declare


def plainly_declared(code, name, result, *arguments):
    """VPERMPD and VPERMQ are spelt out. They look at the lowest three bits of each index."""
    if not name.startswith("llvm.x86.avx512.permvar."):
        return _declare(code, name, result, *arguments)
    function = _declare(code, name.removeprefix("llvm."), result, *arguments)
    if not function.blocks:
        builder = ir.IRBuilder(function.append_basic_block())
        (table, indices), found, function.linkage = function.args, result(None), "internal"
        for lane in map(I32, range(8)):
            index = builder.extract_element(indices, lane)
            entry = builder.extract_element(table, builder.and_(index, index.type(7)))
            found = builder.insert_element(found, entry, lane)
        builder.ret(found)
    return function


@pytest.fixture(params=[2, 4, 8])
def register(request, monkeypatch):
    """Kernels are written for registers of this size, and LLVM fits them to the real ones."""
    size, cached = request.param, processor.cached
    if size == 4 > processor.register():
        pytest.skip("it names the registers of AVX")
    if size > processor.register():
        monkeypatch.setattr(Code, "declare", plainly_declared)
    monkeypatch.setattr(processor, "register", lambda features=None: size)
    monkeypatch.setattr(processor, "cached", lambda name, make: cached(f"{name} {size}", make))
    monkeypatch.setattr(cpu, "_KERNELS", {})


def machine_for(name):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple, features = TARGETS[name]
    try:
        target = llvm.Target.from_triple(triple)
    except RuntimeError:
        pytest.skip("this LLVM was built without that target")
    return target.create_target_machine(name, features, opt=3, jit=True)


class Tables(Probe):
    three, flags = np.array([0.5, -0.0, 7.0]), np.array([True, False, False, True, True, False])
    whole, eight = np.array([5, 3, -9, 4, 2**62, 7]), np.arange(8.0) ** 3
    grid, cube = np.arange(15.0).reshape(5, 3) ** 2, np.arange(16.0).reshape(2, 2, 4) ** 2
    pairs, fours, long_rows = (np.sqrt(np.arange(20.0 * n)).reshape(20, n) for n in (2, 3, 11))
    seen = Array({"a": 30})
    high = Array(peak=True)

    def case(self, i, x):
        a, b, c = i % 2, i % 3, int(8 * x)
        self.seen[0], self.seen[1], self.seen[2] = self.three[b], self.flags[i], self.whole[i] % 99
        self.seen[3], self.seen[4] = self.eight[::-1][c], self.eight[2:][i]
        self.seen[5], self.seen[6] = self.grid[2:, 1][b], self.grid[3, b]
        self.seen[7] = self.cube[a, 1, -1 - b] + self.cube[1, a, 2]
        if c < 3:  # in the other lanes it is out of range
            self.seen[8] += self.three[c]
        self.seen[9:12] = self.grid[i % 5].copy()
        self.seen[12:14], self.seen[14:17] = self.pairs[i + c].copy(), self.fours[i + c].copy()
        self.seen[17:28] = self.long_rows[i + c].copy()
        self.high = np.nan if c == 0 else -np.inf if c == 1 else x - i
        self.u[i] -= x
        return self.seen.sum() + self.m[i].copy()[b]


@pytest.mark.parametrize("lanes", [4, 16])
def test_every_size_of_register_gives_the_same_bits(register, lanes):
    found, reason = outcome(Tables(), cpu, lanes)
    assert not reason
    assert_same(found, outcome(Tables(), python)[0], "in lanes")


@pytest.mark.parametrize("lanes", [1, 16])
def test_every_size_of_register_learns_the_same(register, lanes):
    ways = {"lanes": lanes}, {"backend": "python"}
    runs = [simulation("gosavi-1", "bounded", 16, **way) for way in ways]
    for run in runs:
        run["learner.J"][3] = np.inf
        run.advance(30)
    assert np.flatnonzero(runs[0]["diverged_at"] >= 0).tolist() == [3]
    np.testing.assert_array_equal(runs[0]["diverged_at"], runs[1]["diverged_at"])
    paths = [path for path, field in runs[0].layout.fields.items() if not field.array.hint]
    found, wanted = ({path: np.delete(run[path], 3, axis=0) for path in paths} for run in runs)
    assert_same(found, wanted, f"on {lanes} lanes")


def test_llvm_means_by_a_permutation_what_is_spelt_out_here():
    """Given constants, it works the instruction out."""

    def vector(numbers):
        return f"<8 x i64> <{', '.join(f'i64 {n}' for n in numbers)}>"

    table, indices = range(10, 18), (7, 0, 2, 2, 9, -1, 2**40 + 3, 5)
    code = f"""declare <8 x i64> @llvm.x86.avx512.permvar.di.512(<8 x i64>, <8 x i64>)
define <8 x i64> @f() {{
%found = call <8 x i64> @llvm.x86.avx512.permvar.di.512({vector(table)}, {vector(indices)})
ret <8 x i64> %found
}}"""
    module = processor.optimised(code, machine_for("skylake-avx512"), 3, True, True)
    assert f"ret {vector(table[i & 7] for i in indices)}" in str(module)


def assembly_for(machine, monkeypatch):
    def assembly(code, unroll):
        return machine.emit_assembly(processor.optimised(code, machine, 3, True, unroll))

    monkeypatch.setattr(processor, "machine_code", assembly)
    return cpu._without_numba(Build(Layout(Tables(), ("start", "step")), 8, ""))


@pytest.mark.parametrize("name", TARGETS)
def test_it_compiles_for_other_processors(name, monkeypatch):
    machine, features = machine_for(name), TARGETS[name][1]
    monkeypatch.setattr(processor, "model", lambda: (name, features))
    text = assembly_for(machine, monkeypatch)
    assert "advance" in text
    assert bool(re.search(r"vperm(pd|q)\s.*zmm", text)) == ("+avx512f" in features)


LARGE = np.arange(200_000.0)


def with_a_large_table(self, i, x):
    return LARGE[i] + self.whole[i] + self.three[i % 3]


def check_in_numba():
    processor.model = lambda: ("skylake-avx512", "+avx2,+avx512f")
    root = probe(with_a_large_table, Tables)
    found, reason = outcome(root, cpu, 8)
    assert not reason and "numba" in sys.modules
    assert_same(found, outcome(root, python)[0], "in Numba")


def test_a_kernel_in_numba_has_only_numbas_instructions():
    """Numba turns AVX off on some virtual machines that have AVX-512."""
    script = "import test_processors; test_processors.check_in_numba()"
    more = {"NUMBA_ENABLE_AVX": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | more, capture_output=True
    )
    assert not done.returncode, done.stderr.decode()


@pytest.mark.skipif(processor.register() < 4, reason="this processor has no AVX2")
@pytest.mark.parametrize("allowed", "01")
def test_avx_can_be_turned_off_as_for_numba(allowed, monkeypatch):
    monkeypatch.setenv("NUMBA_ENABLE_AVX", allowed)
    monkeypatch.delenv("NUMBA_CPU_FEATURES", raising=False)
    monkeypatch.setattr(processor, "model", processor.model.__wrapped__)
    text = assembly_for(processor._machine(), monkeypatch)
    assert bool(re.search(r"\bv\w+\s.*[xyz]mm", text)) == (allowed == "1")
