"""A seed's trajectory changes only when the changelog says so."""

import json

import pinned
import pytest

HASHES = json.loads(pinned.FILE.read_text())


@pytest.mark.parametrize("name", pinned.RUNS)
def test_the_whole_final_state_keeps_its_bits(name):
    assert pinned.hashes(pinned.run(name, threads=1)) == HASHES[name]
