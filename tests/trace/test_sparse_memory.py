"""A medium that skips what it already holds is written as any other is."""

import numpy as np

from fastac.trace.raw_io import Memory, SparseMemory


def test_it_holds_what_was_last_written():
    rng, size = np.random.default_rng(0), 10**6
    media = SparseMemory(size), Memory(np.zeros(size, np.uint8))
    for length in (0, 5, 512, 600_001, 300_000, 600_001):
        offset, data = rng.integers(size - length), rng.random(length) < 0.001
        for medium in media:
            medium.write_at(offset, data.astype(np.uint8))
        assert np.array_equal(*(medium.bytes for medium in media))
