"""Streams of random numbers besides the replica's own, for common random numbers."""

import zlib

from fastac.kernels import distributions, generator
from fastac.kernels.distributions import FEET, WIDTHS
from fastac.kernels.maths import exp
from fastac.kernels.primitives import rarely
from fastac.language.blame import Mistake
from fastac.language.compiled import Array, Fixture
from fastac.language.rng import Rng


def salt_of(name: str) -> int:
    return generator.scrambled(zlib.crc32(name.encode()))


class Light(Rng):
    """Its whole state is one word, so it is cheap to make one for each customer."""

    words = spare = ahead = None  # type: ignore[assignment]

    def standard_normal(self) -> float:
        return distributions.normal_pair(self.random(), self.random())[0]

    def standard_exponential(self) -> float:
        """By the ziggurat: one replica alone would spend half its time waiting for a logarithm."""
        beyond = 0.0
        while True:
            bits = self.bits()
            layer = bits & 255
            x = (generator.fraction(bits) + 2.0**-53) * WIDTHS[layer]
            if rarely(x >= WIDTHS[layer + 1]):
                if layer == 0:  # the tail is the same law again
                    beyond += WIDTHS[1]
                    continue
                if FEET[layer] + self.random() * (FEET[layer + 1] - FEET[layer]) >= exp(-x):
                    continue
            return beyond + x


class Stream(Light, Fixture):
    """A separate `rng` for one source of chance in a model, such as its arrivals.

    Write `arrivals = fastac.Stream()` in the class, and draw with `self.arrivals.exponential(2.0)`.
    Its numbers depend only on the seed, the replica, the episode and its name. Two settings then
    meet the same arrivals, which makes the comparison sharper.
    """

    word: int = Array(integer=True)
    salt: int | None = None

    def fit(self, name: str, ledger: object) -> None:
        self.salt = salt_of(name)

    def bits(self) -> int:
        if self.salt is None:
            raise Mistake("only a model can have a Stream")
        bits, self.word = generator.splitmix(self.word)
        return bits
