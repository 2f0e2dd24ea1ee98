"""Gosavi (2014), section 4.

H(i,a) ← H(i,a) + α [r + γ J(j) − H(i,a)]
J(i)   ← J(i)   + β [r + γ J(j) − J(i)]      only if a was greedy
"""

from fastac.kernels import tabular
from fastac.language.roles import Bounds
from fastac.learners.tabular import TabularLearner


class Bounded(TabularLearner):
    """Gosavi's actor-critic, whose actor cannot grow without bound."""

    name = "bounded"
    bounds = Bounds.THEOREM_2
    update = tabular.bounded_update
