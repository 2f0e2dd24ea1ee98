"""rejax's PPO on gymnax's control problems, in float32, as a side of `learning`."""

import os

import jax
import jaxlib.mlir.dialects.mhlo  # noqa: F401  JAX would import it while the clock runs.
from jax.experimental.compilation_cache import compilation_cache
from rejax import PPO
from rejax.evaluate import evaluate

SETTINGS = {
    "CartPole-v1": {
        "agent_kwargs": {"hidden_layer_sizes": (32, 32), "activation": "tanh"},
        "num_envs": 8,
        "num_steps": 64,
        "num_epochs": 4,
        "num_minibatches": 4,
        "learning_rate": 0.007,
    },
    "Pendulum-v1": {
        "agent_kwargs": {"hidden_layer_sizes": (32, 32), "activation": "relu"},
        "num_envs": 16,
        "num_steps": 64,
        "num_epochs": 4,
        "num_minibatches": 8,
        "learning_rate": 0.003,
        "gamma": 0.95,
        "gae_lambda": 0.8,
        "ent_coef": 0.06,
        "clip_eps": 0.1,
        "max_grad_norm": 0.5,
    },
}


class Ppo:
    first_rung, unit, compiles_every_run = 2**11, "steps", False

    def __init__(self, env: str, episodes: int) -> None:
        ppo = PPO.create(
            env=env, normalize_observations=True, normalize_rewards=True, **SETTINGS[env]
        )

        @jax.jit
        def train(steps, seed):
            """`PPO.train` without its evaluations, and compiled once for all budgets."""
            state, rounds = ppo.init_state(jax.random.PRNGKey(seed)), steps // ppo.iteration_size
            return jax.lax.fori_loop(0, rounds, lambda _, now: ppo.train_iteration(now), state)

        @jax.jit
        def score(state):
            def likeliest(seen, _):  # `PPO.make_act` would draw its actions
                seen = ppo.normalize_obs(state.obs_rms_state, seen)[None]
                law = ppo.actor.apply(state.actor_ts.params, seen, method="_action_dist")
                return law.mode().squeeze()

            key, limit = jax.random.PRNGKey(99), ppo.env_params.max_steps_in_episode
            _, returns = evaluate(likeliest, key, ppo.env, ppo.env_params, episodes, limit)
            return returns.mean()

        self.train, self.score = train, score

    def compile(self):
        return self.learn(0, 0)

    def use_cache(self) -> None:
        compilation_cache.reset_cache()  # making `ppo` has compiled, and so found that it had none
        jax.config.update("jax_compilation_cache_dir", os.environ["NUMBA_CACHE_DIR"])
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    def learn(self, budget: int, seed: int):
        return jax.block_until_ready(self.train(budget, seed))
