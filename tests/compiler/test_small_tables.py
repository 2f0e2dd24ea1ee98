"""A tiny table is a choice among registers, whichever way it is indexed."""

import numpy as np
from agreement import Probe, check, probe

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
