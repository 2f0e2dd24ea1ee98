"""In a table of tuples such as (2, 0.5), an int stays an int however long the table is."""

from agreement import check, probe

MOVES = [[((s + a) % 6, 0.25 * s, s > a) for a in range(3)] for s in range(20)]


def test_an_int_beside_a_float_is_still_an_index():
    def case(self, i, x):
        to, reward, is_down = self.moves[3 * i][i % 3]
        total = self.w[to] + reward + (to << 1) + (is_down & (x > 0.5))
        for to, chance, _ in MOVES[i]:
            total += chance * self.w[to]
        return total + self.w[self.moves[i][-1][0]] + self.moves[i][0][i % 2]

    check(probe(case, moves=MOVES))
