import gymnasium
import numpy as np

import fastac


class Pusher(fastac.Learner):
    """Pushes left or right at random, and keeps what happened."""

    def declare(self, task):
        return {"seen": fastac.Array({"item": 10}, record=True)}

    def act(self, state, rng):
        return (10.0 if rng.random() < 0.5 else -10.0,)

    def update(self, t, rng):
        for i in range(4):
            self.seen[i], self.seen[4 + i] = t.state[i], t.next_state[i]
        self.seen[8], self.seen[9] = t.action[0], t.terminated


def test_without_friction_it_steps_like_gymnasium():
    options = {"cart_friction": 0, "pole_friction": 0, "track_limit": 0.1}
    seen = fastac.run("cartpole", Pusher, steps=2000, replicas=1, every=1, **options).seen[1:, 0]
    env = gymnasium.make("CartPole-v1").unwrapped
    env.x_threshold = 0.1
    for row in seen:
        env.reset()
        env.state = row[:4]
        terminated = env.step(int(row[8] > 0))[2]
        np.testing.assert_allclose(row[4:8], env.state, rtol=1e-12, atol=1e-14)
        assert terminated == row[9]
    failures = seen[seen[:, 9] == 1]
    assert (np.abs(failures[:, 4]) > 0.1).any() and (np.abs(failures[:, 6]) > 0.2094).any()
