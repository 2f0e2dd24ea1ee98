"""A quick, seeded run of scripts/verdicts_trial.py: few false claims, and plain truths found."""

import runpy
from pathlib import Path

import pytest

trial = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "verdicts_trial.py"))
SEEDS = {1: 40, 4: 40, 16: 40, 256: 5}


@pytest.mark.parametrize("process", trial["JUDGED"], ids=lambda process: process.name)
def test_claims_are_seldom_false_and_many_replicas_find_the_truth(process):
    shares = {count: trial["shares"](process, count, seeds) for count, seeds in SEEDS.items()}
    assert sum(false * SEEDS[count] for count, (false, _) in shares.items()) <= 6  # 5% of 125
    # That a rising peak has a limit is more than most data can show.
    assert process.truth == "bounded" or shares[256][1] >= 0.6
