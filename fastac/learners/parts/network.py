"""A network of leaky rectifiers whose weights lie end to end in one array, and its optimiser.

The weights are float64. Products may take a copy of them in float32, and are then twice as fast.
"""

import itertools
from collections.abc import Callable

import numpy as np

from fastac.kernels import networks
from fastac.kernels.primitives import Floats, Integers, halves, rarely, single_product, sqrt
from fastac.language.compiled import Array, Fixed, InVectors, Part
from fastac.language.rng import Rng

Activity = tuple[Floats, ...]
"""[row, unit] for each layer, from the inputs to the outputs."""
BIN_GAIN = 2.0
"""Multiplies a bin's bias, and so how far a step of Adam moves it."""
BLOCK = 16
"""Entries that fit in registers."""


def times(a: Floats, b: Floats) -> Floats:
    return single_product(a, b) if a.dtype == np.float32 else a @ b


def in_blocks(work: Callable[..., None], arrays: tuple[Floats, ...], *numbers: float) -> None:
    """Entrywise `work(*arrays, *numbers)` in one pass, with no array as long as these made."""
    whole = len(arrays[0]) // BLOCK * BLOCK
    for i in range(0, whole, BLOCK):
        work(*(each[i : i + BLOCK] for each in arrays), *numbers)
    if whole < len(arrays[0]):
        work(*(each[whole:] for each in arrays), *numbers)


class Layer(Part):
    """If it has `bins`, each input is followed by the number of its bin, which has a bias too."""

    def __init__(self, first: int, inputs: int, outputs: int, bins: int) -> None:
        self.first, self.end = Fixed(first), Fixed(first + (inputs + bins + 1) * outputs)
        self.inputs, self.bins = Fixed(inputs), Fixed(bins)

    def of(self, w: Floats) -> Floats:
        """Its weights, as [input + bin + 1, output]: the last row is the bias."""
        return w[self.first : self.end].reshape(self.inputs + self.bins + 1, -1)

    def totals(self, w: Floats, inputs: Floats) -> Floats:
        """[row, output], without the last row of the weights."""
        totals = self._product(inputs[:, : self.inputs], self.of(w)[: self.inputs])
        if self.bins:
            for i, row in enumerate(totals):
                for j in range(self.inputs):
                    row += BIN_GAIN * self.of(w)[self.inputs + int(inputs[i, self.inputs + j])]
        return totals

    def _product(self, inputs: Floats, weights: Floats) -> Floats:
        if len(inputs) > 1 or self.inputs % 16:
            return times(inputs, weights)
        # With one row each addition waits for the last, and four quarters can wait side by side.
        xs, ws = inputs.reshape(4, 1, -1), weights.reshape(4, -1, weights.shape[1])
        a, b, c, d = tuple(times(xs[i], ws[i]) for i in range(4))
        return (a + b) + (c + d)

    def add_gradient(self, gradient: Floats, inputs: Floats, pull: Floats) -> None:
        own = self.of(gradient)
        own[: self.inputs] += times(inputs[:, : self.inputs].T, pull)
        own[-1:] += times(np.ones((1, len(pull)), pull.dtype), pull)
        if self.bins:
            for i, row in enumerate(pull):
                for j in range(self.inputs):
                    own[self.inputs + int(inputs[i, self.inputs + j])] += BIN_GAIN * row


class Network(InVectors):
    updates: int = Array(integer=True)
    faded: Floats = Array({"moment": 2}, initial=1.0)
    """The share of each of Adam's running means that is still its first value, 0."""
    packed_at: int = Array(initial=-1, integer=True, hint=True)
    """The `updates` when the weights were last put in `packed`."""

    def __init__(self, sizes: list[int], single: bool, bins: int = 0) -> None:
        self.single = single
        self.size = 0
        layers: list[Layer] = []
        for inputs, outputs in itertools.pairwise(sizes):
            layers.append(Layer(self.size, inputs, outputs, 0 if layers else bins))
            self.size = int(layers[-1].end)
        self.layers = tuple(layers)
        self.first_mean, self.first_spread = self._first_law()
        self.mean: Floats = Array({"entry": self.size})
        self.square: Floats = Array({"entry": self.size})
        self.packed: Integers = Array({"pair": -(-self.size // 2)}, integer=True, hint=True)

    def _first_law(self) -> tuple[Floats, Floats]:
        """The mean and the deviation of each weight at the start.

        The last layer starts near 0: a policy that is nearly uniform, or a flat critic. Where the
        inputs are few, each unit of the first starts as a hinge in just one of them. Random
        directions take long to make a sharp turn in one coordinate, such as the hour of a tariff.
        """
        mean, spread = np.zeros(self.size), np.zeros(self.size)
        for layer in self.layers[:-1]:
            layer.of(spread)[: layer.inputs] = sqrt(2.0 / layer.inputs)
        self.layers[-1].of(spread)[:-1] = 0.01
        hinges, noise = self.layers[0].of(mean), self.layers[0].of(spread)
        noise[-1] = 0.75  # spreads the kinks over the inputs
        inputs, units = self.layers[0].inputs, np.arange(hinges.shape[1])
        if 4 * inputs <= len(units):
            kinks = np.linspace(-1.7, 1.7, len(units))
            slopes = np.copysign(1.5, kinks)
            hinges[units % inputs, units], hinges[-1] = slopes, -slopes * kinks
            noise *= 0.05
        return mean, spread

    def start(self, w: Floats, rng: Rng) -> None:
        for i in range(len(w)):
            w[i] = self.first_mean[i] + self.first_spread[i] * rng.standard_normal()

    def rounded(self, w: Floats) -> Floats:
        """The weights in the precision that products are to have."""
        return np.array(w, np.float32) if self.single else w

    def kept_rounded(self, w: Floats) -> Floats:
        """The same, for weights that have not changed since just after `climb`."""
        if not self.single:
            return w
        kept = halves(self.packed)[: len(w)]
        if rarely(self.packed_at != self.updates):
            kept[:], self.packed_at = w, self.updates
        return kept

    def forward(self, w: Floats, inputs: Floats) -> Activity:
        activity: Activity = (np.array(inputs, w.dtype),)
        for layer in self.layers[:-1]:
            outputs = layer.totals(w, activity[-1])
            for row in outputs:  # in place, to spare the cache
                row[:] = networks.leaky(row + layer.of(w)[-1])
            activity = (*activity, outputs)
        last = self.layers[-1]
        return (*activity, last.totals(w, activity[-1]).astype(float) + last.of(w)[-1])

    def backward(self, w: Floats, activity: Activity, pull: Floats, gradient: Floats) -> None:
        """Add to `gradient` that of the sum of `pull` times the outputs."""
        pull = np.array(np.vectorize(networks.flushed)(pull.ravel()), w.dtype).reshape(pull.shape)
        for depth, layer in reversed(tuple(enumerate(self.layers))):
            layer.add_gradient(gradient, activity[depth], pull)
            if depth:
                back = times(pull, layer.of(w)[:-1].T)
                pull = np.empty(back.shape, w.dtype)  # in place takes masked stores, slow on AVX2
                for i, row in enumerate(back):
                    pull[i] = networks.through_leaky(row, activity[depth][i])

    def climb(self, w: Floats, gradient: Floats, step: float, weight_decay: float) -> None:
        """One step of Adam."""
        self.updates += 1
        self.faded[0] = networks.moment(self.faded[0], 0.0, networks.MOMENTUM)
        self.faded[1] = networks.moment(self.faded[1], 0.0, networks.MEMORY)
        unbiased = step * sqrt(1.0 - self.faded[1]) / (1.0 - self.faded[0])
        arrays = w, gradient, self.mean, self.square
        in_blocks(_adam, arrays, unbiased, 1.0 - step * weight_decay)


def _adam(w: Floats, slope: Floats, mean: Floats, square: Floats, step: float, kept: float) -> None:
    mean[:] = np.vectorize(networks.moment)(mean, slope, networks.MOMENTUM)
    square[:] = np.vectorize(networks.second_moment)(square, slope)
    w[:] = np.vectorize(networks.adam)(w, mean, square, step, kept)
