"""A tiny table is a choice among registers, whichever way it is indexed."""

from unittest.mock import Mock

import numpy as np
import pytest
from agreement import Probe, check, probe
from running import simulation

from fastac.compiler import cpu, processor
from fastac.compiler.lanes.code import Build
from fastac.language.compiled import Array


class Tiny(Probe):
    own = Array({"a": 2, "b": 3}, initial=np.arange(6).reshape(2, 3), peak=True)
    cube = Array({"a": 2, "b": 2, "c": 2}, integer=True)
    shared = np.arange(16.0).reshape(2, 2, 4) ** 2
    whole = np.array([5, 3, 9, 4, 1, 7])


def test_each_entry_is_reached_by_its_own_indices():
    def case(self, i, x):
        a, b, c = i % 2, i // 2, int(x < 0.5)
        self.own[a, b] += x
        self.own.T[b, c] *= 1.5
        self.own[::-1, 1:][c, a] -= 0.25
        if x > 0.3:
            self.cube[a, self.k % 2, c] += i
        self.cube[c][a] += 1
        row = self.shared[a, c].copy()
        flat = self.own.reshape(6)[i] + self.own[a][b] + self.cube[c, a, 1 - c] + self.whole[i]
        return flat + row[b] + self.shared[c, a, -1] + self.shared[1, :, 1:][a, b]

    check(probe(case, Tiny))


def test_avx512_reads_a_tiny_shared_table_by_permuting(monkeypatch):
    """It is only compiled, so that any x86 processor can check it."""
    if not processor.llvm.get_process_triple().startswith("x86_64"):
        pytest.skip("LLVM may have no x86 target here")
    machine_code = Mock(wraps=processor.machine_code)
    monkeypatch.setattr(processor, "model", lambda: ("skylake-avx512", "+avx512f,+avx2,+fma"))
    monkeypatch.setattr(processor, "machine_code", machine_code)
    assert cpu._without_numba(Build(simulation("gosavi-1", "bounded", 16).layout, 16, ""))
    assert "permvar.df" in machine_code.call_args.args[0]
