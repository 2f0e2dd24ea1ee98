"""A network of leaky rectifiers whose weights lie end to end in one array, and its optimiser."""

import itertools

import numpy as np

from fastac.kernels import networks
from fastac.kernels.primitives import Floats, sqrt
from fastac.language.compiled import Array, Fixed, Part, Solitary
from fastac.language.rng import Rng

Activity = tuple[Floats, ...]
"""[row, unit] for each layer, from the inputs to the outputs."""


class Layer(Part):
    def __init__(self, first: int, inputs: int, outputs: int) -> None:
        self.first, self.end = Fixed(first), Fixed(first + (inputs + 1) * outputs)
        self.inputs = Fixed(inputs)

    def of(self, w: Floats) -> Floats:
        """Its weights, as [input + 1, output]: the last row is the bias."""
        return w[self.first : self.end].reshape(self.inputs + 1, -1)

    def totals(self, w: Floats, inputs: Floats) -> Floats:
        """[row, output], without the bias."""
        weights, half = self.of(w)[:-1], self.inputs // 2
        if len(inputs) > 1 or half < 8:
            return inputs @ weights
        # With one row each addition waits for the last, and two halves can wait side by side.
        return inputs[:, :half] @ weights[:half] + inputs[:, half:] @ weights[half:]


class Network(Solitary):
    updates: int = Array(integer=True)
    faded: Floats = Array({"moment": 2}, initial=1.0)
    """The share of each of Adam's running means that is still its first value, 0."""

    def __init__(self, sizes: list[int]) -> None:
        self.size, layers = 0, []
        for inputs, outputs in itertools.pairwise(sizes):
            layers.append(Layer(self.size, inputs, outputs))
            self.size = int(layers[-1].end)
        self.layers = tuple(layers)
        self.spread = self._first_spread()
        self.mean: Floats = Array({"entry": self.size})
        self.square: Floats = Array({"entry": self.size})

    def _first_spread(self) -> Floats:
        """The last layer starts near 0: a policy that is nearly uniform, or a flat critic."""
        spread = np.zeros(self.size)
        for layer in self.layers[:-1]:
            layer.of(spread)[:-1] = sqrt(2.0 / layer.inputs)
        self.layers[-1].of(spread)[:-1] = 0.01
        self.layers[0].of(spread)[-1] = 0.75  # spreads the kinks over the inputs
        return spread

    def start(self, w: Floats, rng: Rng) -> None:
        for i in range(len(w)):
            w[i] = self.spread[i] * rng.standard_normal()

    def forward(self, w: Floats, inputs: Floats) -> Activity:
        activity: Activity = (inputs,)
        for layer in self.layers[:-1]:
            totals = layer.totals(w, activity[-1])
            activity = (*activity, np.vectorize(networks.leaky)(totals, layer.of(w)[-1]))
        last = self.layers[-1]
        return (*activity, last.totals(w, activity[-1]) + last.of(w)[-1])

    def backward(self, w: Floats, activity: Activity, pull: Floats, gradient: Floats) -> None:
        """Add to `gradient` that of the sum of `pull` times the outputs."""
        for depth, layer in reversed(tuple(enumerate(self.layers))):
            own = layer.of(gradient)
            own[:-1] += activity[depth].T @ pull
            own[-1] += np.ones(len(pull)) @ pull
            if depth:
                pull = pull @ layer.of(w)[:-1].T
                pull = np.vectorize(networks.through_leaky)(pull, activity[depth])

    def climb(self, w: Floats, gradient: Floats, step: float, weight_decay: float) -> None:
        """One step of Adam."""
        self.updates += 1
        self.faded[0] = networks.moment(self.faded[0], 0.0, networks.MOMENTUM)
        self.faded[1] = networks.moment(self.faded[1], 0.0, networks.MEMORY)
        unbiased = step * sqrt(1.0 - self.faded[1]) / (1.0 - self.faded[0])
        for i, slope in enumerate(gradient):
            mean = self.mean[i] = networks.moment(self.mean[i], slope, networks.MOMENTUM)
            square = self.square[i] = networks.moment(self.square[i], slope**2, networks.MEMORY)
            w[i] = networks.adam(w[i], mean, square, unbiased, 1.0 - step * weight_decay)
