"""Arrays and lists in lanes: NumPy's results, Python's aliasing, and no allocation."""

import sys

import numpy as np
import pytest
from agreement import cases, check, probe

TABLE = np.arange(24.0).reshape(6, 4)
ROWS, HOLES = [[1.0, 2.0], [3.0, 4.0]], {1, 4}


def bump(v, x):
    if x > 0.5:
        v[0] += x


def halved_if(v, test):
    if test:
        return v / 2
    return v


class InLanes:
    def made_in_a_branch(self, i, x):
        if x > 0.5:
            v = np.zeros(self.n)
        elif i > 2:
            v = np.ones(3)
        else:
            return x
        v[i % 3] += x
        return v[0] + v[1]

    def rebound_in_a_loop(self, i, x):
        v = np.ones(20)
        for j in range(i):
            new = v * x
            v = new
            v[j] += 1
        v[1] += 1
        return v[0] + v[1]

    def two_rounds_are_kept(self, i, x):
        before, now = np.zeros(3), np.ones(3)
        for _ in range(i):
            before, now = now, before + now * x
            now[0] += 1
        return before[0] + now[1]

    def kept_at_a_break(self, i, x):
        found = None
        for j in range(20):
            v = np.full(3, j * x)
            if j == i * 5:
                found = v
                break
        return x if found is None else found[1]

    def begins_as_an_array_of_the_state(self, i, x):
        v, long = self.w, self.long
        for _ in range(i):
            v, long = v * x, long + 1
        return v[1] + long[299]

    def read_from_one_of_two(self, i, x):
        v = self.w if x > 0.5 else self.u
        found = v[i]
        self.w[i] += 1
        return found

    def changed_by_a_helper(self, i, x):
        v, items = np.zeros(2), [0.0, 1.0]
        bump(v, x), bump(items, x), bump(self.m[i], x)
        return v[0] + items[0] + halved_if(v, i > 2)[0]

    def a_row_is_a_view(self, i, x):
        row = self.m[i] if x > 0.5 else self.m[0]
        row += x
        row[1] = 2
        return self.m[0, 0]

    def rows_of_a_global(self, i, x):
        row = TABLE[i] if x > 0.5 else TABLE[0]
        return row[1] + ROWS[i % 2][1] + np.array(ROWS)[1, i % 2]

    def blocks(self, i, x):
        n = self.n
        self.long[i * n : (i + 1) * n] += x * self.w[:n]
        return self.long[i * n : i * n + n].max() + self.w[::-1][i] + self.w[-2:][0]

    def edges(self, i, x):
        return self.long[-2 * i - 4 : -2 * i - 2][1] + self.w[2:2] @ self.w[2:2] + max(HOLES)

    def fancy(self, i, x):
        tiles = np.array([i, 5 - i, 0])
        self.u[tiles] += x
        self.w[[0, i]] = (x, 2.0)
        self.w[self.w > 8 * x] = 1.0
        return self.u[tiles].max()

    def lists(self, i, x):
        counts, grid = [0] * self.n, [[0.0] * 2 for _ in range(2)]
        counts[i % 3] += 2
        grid[1][i % 2] = x
        more = counts.copy() + [i]  # noqa: RUF005
        return max(counts) + counts.index(2) + grid[1][0] + more[-1] + len(more[1:])

    def a_copy_of_a_global_list(self, i, x):
        a, b, c = ROWS[0][:], ROWS[0].copy(), ROWS[0] * 2
        a[0] = b[1] = c[2] = x
        return a[0] + b[1] + c[2] + c[0]

    def one_entry_as_a_test(self, i, x):
        return 1.0 if self.w[:1] > 5 * x else 2.0

    def reductions(self, i, x):
        self.m[i] *= x
        found = self.m.max(axis=1)[i] + np.argmin(self.m[i]) + np.cumsum(self.w)[i]
        return found + (self.w > i).any() + np.count_nonzero(self.w > i) + self.m.T[1, i]

    def more_functions(self, i, x):
        v = np.add(np.multiply(self.w, x), np.negative(np.subtract(self.u, np.divide(x, 2))))
        return v.clip(0, 2)[i] + v.clip(min=1)[i] + np.clip(v, a_min=0, a_max=1)[i]


@pytest.mark.parametrize("case", cases(InLanes))
def test_in_lanes(case):
    check(probe(case))


class Aliases:
    """A copy would give another result than Python's."""

    def written_through_the_new_name(self, i, x):
        a, b = np.zeros(2), np.ones(2)
        (a if x > 0.5 else b)[0] = 5
        return a[0] + 2 * b[0]

    def written_through_the_old_name(self, i, x):
        a = np.ones(2)
        b = halved_if(a, x > 0.5)
        a[0] = 5
        return b[0]

    def named_in_the_round_before(self, i, x):
        a, b = np.zeros(2), np.ones(2)
        for j in range(i):
            a[0] += 1
            x += b[0]
            b = a if j % 2 else b
        return x

    def read_in_the_round_after(self, i, x):
        a, b = np.zeros(2), np.ones(2)
        c = a if x > 0.5 else b
        for _ in range(i):
            x += c[0]
            a[0] += 1
        return x

    def one_of_two_of_the_state(self, i, x):
        v = self.w if x > 0.5 else self.m[0]
        v[0] += 1
        return x

    def gone_through_while_rebound(self, i, x):
        v = np.ones(20)
        for item in v:
            v[5] = 3.0
            x += item
            if x > 9:
                v = np.zeros(20)
        return x

    def two_names_for_one_copy(self, i, x):
        a, b = np.zeros(2), np.ones(2)
        if x > 0.5:
            a = b = a + 2
        a[0] = 7
        return b[0]


@pytest.mark.parametrize("case", cases(Aliases))
def test_a_second_name_for_a_changing_array_needs_one_lane(case):
    check(probe(case), reason="line")


def test_a_learners_algebra_allocates_nothing(monkeypatch):
    def case(self, i, x):
        v = np.zeros(self.n) + x * self.w[:3]
        self.w[:3] += np.linalg.solve(np.outer(v, v) + np.eye(3), v)
        self.long *= 0.5
        return self.long @ self.long + sum([x, i])

    monkeypatch.setitem(sys.modules, "fastac.compiler.hooks.hosting", None)  # it alone has a heap
    check(probe(case), plain=False)
