"""A run's features on a finite model, by which weights become the tables that they stand for."""

from functools import cached_property
from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.language.spaces import Discrete, MultiDiscrete
from fastac.trace.reader import Trace

MOST_WORKED_OUT = 500_000
"""States times active features, where those come from a recipe and not from a stored matrix."""


class FeatureMap:
    def __init__(self, trace: Trace, basis: Any, is_recipe: bool) -> None:
        self.basis = basis
        self.states: int = trace.settings["model"]["states"]
        self.cost: int = self.states * basis.active * (300 if is_recipe else 1)
        """Of `matrix`, as so many numbers read."""

    @classmethod
    def of(cls, trace: Trace) -> "FeatureMap | None":
        """None if the trace does not say what they are, or they are too many to work out."""
        model, learner = trace.settings["model"], trace.settings["learner"]
        if "features" not in learner["parameters"]:
            return None
        from fastac.learners.parts import features

        given = learner["parameters"]["features"]
        is_recipe = isinstance(given, str)
        # A trace may hold any text, and one that is no recipe would be opened as a file.
        if is_recipe and not (given.startswith(("tiles:", "fourier:")) and "grid" in learner):
            return None
        try:
            grid = MultiDiscrete(learner["grid"]) if is_recipe else Discrete(model["states"])
            if is_recipe and ("." in given or "/" in given or len(grid) != model["states"]):
                return None
            basis = features.basis_of(None if given is None else features.features(given), grid)
        except (InputError, ValueError, TypeError):
            return None
        is_slow = is_recipe and len(grid) * basis.active > MOST_WORKED_OUT
        return None if is_slow else cls(trace, basis, is_recipe)

    @cached_property
    def matrix(self) -> Any:
        """Φ, as a SciPy sparse array [state, feature]."""
        return self.basis.matrix(self.states)

    def table(self, weights: Floats) -> Floats:
        """[replica, state] or [replica, state, action], from [replica, feature, ...]."""
        columns = np.moveaxis(weights, 1, 0).reshape(weights.shape[1], -1)
        values = (self.matrix @ columns).reshape(self.states, len(weights), *weights.shape[2:])
        return np.moveaxis(values, 0, 1)

    def nearest(self, table: Floats, counted: Any) -> Floats:
        """The weights that best fit a [state, action] table, in the pairs that are `counted`."""
        from scipy.sparse.linalg import lsqr

        pairs = zip(table.T, counted.T, strict=True)
        fits = [
            lsqr(self.matrix[np.flatnonzero(at)], own[at], atol=1e-12, btol=1e-12)[0]
            if at.any()
            else np.zeros(len(self.basis))
            for own, at in pairs
        ]
        return np.transpose(fits)
