"""Random programs give the same bits as Python, on one lane and on many, and in the fallback.

scripts/random_programs.py runs any number more.
"""

import programs
import pytest
from agreement import check_programs

BATCHES = [range(first, first + 4) for first in range(0, 32, 4)]


@pytest.mark.parametrize("seeds", BATCHES, ids=lambda seeds: str(seeds[0]))
def test_programs_agree(seeds, tmp_path):
    check_programs(tmp_path, seeds, fallback=seeds[0] in (0, 8, 24))


def test_a_seed_gives_one_program():
    assert programs.module([5]) == programs.module([5]) != programs.module([6])
