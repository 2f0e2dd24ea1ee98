"""A natural actor-critic with linear features.

fastac run riverswim --learner data/natural_actor_critic.py:Natural -o natural.h5 \\
    --set features=fourier:3 --set restart=0.1 --steps 5e5
"""

import numpy as np

import fastac
from fastac import Array, Role


class Natural(fastac.LinearLearner):
    """Fitted to the critic's errors, the advantage's weights are the natural gradient."""

    critic_step: fastac.Formula = fastac.schedule("of v and advantage", "0.02/(1+k/1e5)**0.6")
    actor_step: fastac.Formula = fastac.schedule("of theta", "0.0002/(1+k/1e5)**0.8")

    def declare(self, task):
        self.phi, self.barred = self.basis(task), np.where(task.mdp.available, 0.0, -np.inf)
        rows, columns = {"feature": len(self.phi)}, {"action": task.model.actions.labels}
        self.v = Array(rows, record=True, peak=True, linear=True, role=Role.POLICY_VALUE)
        self.theta = Array(rows | columns, record=True, peak=True, linear=True, role=Role.LOGITS)
        self.advantage = Array(rows | columns, record=True)

    def chances(self, state):
        logits = self.phi(state) @ self.theta + self.barred[state]
        weights = np.vectorize(fastac.exp)(logits - logits.max())  # np.exp cannot run on a GPU
        return weights / weights.sum()

    def act(self, state, rng):
        return rng.choice(self.theta.shape[1], p=self.chances(state))

    def update(self, t, rng):
        phi, gradient = self.phi(t.state), -self.chances(t.state)
        gradient[t.action] += 1
        score = np.outer(phi, gradient)
        error = t.reward + (t.discount * self.phi(t.next_state) - phi) @ self.v
        self.v += self.critic_step() * error * phi
        self.advantage += self.critic_step() * (error - (score * self.advantage).sum()) * score
        self.theta += self.actor_step() * self.advantage / (1 + np.abs(self.advantage).max())
