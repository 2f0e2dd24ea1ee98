"""Gosavi (2014), section 4.

H(i,a) ← H(i,a) + α [r + γ J(j) − H(i,a)]
J(i)   ← J(i)   + β [r + γ J(j) − J(i)]      only if a was greedy
"""

from fastac.kernels import updates
from fastac.language.rng import Rng
from fastac.language.roles import Bounds
from fastac.learners.learner import Transition
from fastac.learners.tabular_learner import TabularLearner


class Bounded(TabularLearner):
    """Gosavi's actor-critic, whose actor cannot grow without bound.

    [Its page](learners/bounded.md) has the equations and the defaults. Subclass it and replace
    `update` to [try a variant](../tutorials/own-learner.md#change-one-rule).
    """

    name = "bounded"
    bounds = Bounds.THEOREM_2

    def update(self, t: Transition, rng: Rng) -> None:
        h, j = self.H[t.state, t.action], self.J[t.state]
        greedy = h == self.best
        alpha, beta = self.step_sizes(t, greedy)
        target = self.target(t, self.J[t.next_state])
        self.H[t.state, t.action], self.J[t.state] = updates.bounded(
            h, j, target, greedy, alpha, beta
        )
        self.learn_gain(target - h)
        self.learn_level(t, target - j, greedy)
