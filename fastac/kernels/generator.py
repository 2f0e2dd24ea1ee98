"""Random bits: one SFC64 stream for each replica, advanced by that replica's history alone."""

import numpy as np

from fastac.kernels.primitives import Integers, from_bits, shift_right, wrapped

Words = tuple[int, int, int, int]


def seeds(seed: int, replicas: int, first: int = 0) -> Integers:
    """[replica, 4]: SFC64 states, each a SplitMix64 hash of the seed and the replica's number."""
    keys = np.random.SeedSequence(seed).generate_state(3, np.uint64)
    numbers = np.arange(first, first + replicas, dtype=np.uint64)
    x = keys[:, None] + numbers * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    return np.column_stack([*x.view(np.int64), np.ones(replicas, np.int64)])


def sfc64(a: int, b: int, c: int, counter: int) -> tuple[int, Words]:
    """64 random bits, the same as numpy.random.SFC64 gives, and the next state."""
    bits = wrapped(a + b + counter)
    turned = (c << 24) | shift_right(c, 40)
    return bits, (
        b ^ shift_right(b, 11),
        wrapped(c + (c << 3)),
        wrapped(turned + bits),
        counter + 1,
    )


def fraction(bits: int) -> float:
    """The top 52 of 64 bits as a number in [0, 1)."""
    return from_bits(shift_right(bits, 12) | 0x3FF0000000000000) - 1.0


def scrambled(word: int) -> int:
    """SplitMix64's finaliser."""
    word = wrapped((word ^ shift_right(word, 30)) * -0x40A7B892E31B1A47)
    word = wrapped((word ^ shift_right(word, 27)) * -0x6B2FB644ECCEEE15)
    return word ^ shift_right(word, 31)


def splitmix(word: int) -> tuple[int, int]:
    """64 random bits by SplitMix64, and the next state."""
    word = wrapped(word - 0x61C8864680B583EB)
    return scrambled(word), word


def offspring(word: int, salt: int, number: int) -> int:
    """The first state of a stream that branches off from another."""
    return scrambled(wrapped((word ^ salt) + number * 0x5851F42D4C957F2D))
