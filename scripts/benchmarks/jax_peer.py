"""The baseline's workloads in JAX, `vmap` over `scan`, in float64. Compiling is not timed."""

import functools
import os

import numpy as np

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def _ensemble(begin, step, replicas, steps):
    def one(key):
        def scanned(carry, k):
            return step(carry, k, jax.random.fold_in(key, k)), None

        return jax.lax.scan(scanned, begin(key), jnp.arange(1, steps + 1))[0][0]

    keys = jax.random.split(jax.random.key(0), replicas)
    compiled = jax.jit(jax.vmap(one)).lower(keys).compile()
    return lambda: np.asarray(compiled(keys))


def bounded(tables, replicas, steps, decay):
    cdf, following, reward = map(jnp.asarray, tables)
    states, actions, branches = cdf.shape

    def step(carry, k, key):
        J, H, i = carry
        u, row = jax.random.uniform(key, (4,)), H[i]
        ties = jnp.cumsum(row == row.max())
        greedy = jnp.sum(ties <= u[0] * ties[-1])
        other = (u[1] * (actions - 1)).astype(int)
        explores = u[2] < (actions - 1) / actions * decay ** (k - 1.0)
        a = jnp.where(explores, other + (other >= greedy), greedy)
        edge = jnp.minimum(jnp.sum(cdf[i, a] <= u[3]), branches - 1)
        j = following[i, a, edge].astype(int)
        target = reward[i, a, edge] + 0.8 * J[j]
        H = H.at[i, a].add(jnp.log(k + 1.0) / (k + 1) * (target - row[a]))
        return J.at[i].add((row[a] == row.max()) * 150 / (300 + k) * (target - J[i])), H, j

    def begin(key):
        return jnp.zeros(states), jnp.zeros((states, actions)), jnp.zeros((), int)

    return _ensemble(begin, step, replicas, steps)


def _lqr(state, action, noise):
    x, a = state[0], jnp.clip(action, -4, 4)
    return jnp.clip(x + a + 0.5 * noise[1], -4, 4)[None], -x * x - a * a, False


def _cartpole(state, action, noise):
    _, speed, angle, spin = state
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    push = (jnp.clip(action, -20, 20) + 0.05 * spin**2 * sin - 0.0005 * jnp.sign(speed)) / 1.1
    angular = (9.8 * sin - cos * push - 4e-5 * spin) / (0.5 * (4 / 3 - cos**2 / 11))
    state += 0.02 * jnp.stack([speed, push - 0.05 * angular * cos / 1.1, spin, angular])
    failed = (abs(state[0]) > 2.4) | (abs(state[2]) > np.radians(12))
    return state, -1.0 * failed, failed


def eligibility(model, replicas, steps):
    pole = model == "cartpole"
    extent = jnp.array([2.4, 2, np.radians(12), 1.5] if pole else [4.0])
    move, boxes, scale, floor = (_cartpole, 3, 1 / extent, 0.1) if pole else (_lqr, 10, 1.0, 0.0)
    discount, actor_step, critic_step = (0.95, 0.1, 0.5) if pole else (0.9, 0.001, 0.2)
    size, zeros = len(extent), functools.partial(jnp.zeros, dtype=float)

    def box(state):
        along = jnp.clip((state / extent + 1) / 2 * boxes, 0, boxes - 1).astype(int)
        return along @ boxes ** jnp.arange(size)

    def step(carry, k, key):
        w, D, V, state = carry
        noise, x = jax.random.normal(key, (1 if pole else 2,)), state * scale
        squashed = jax.nn.sigmoid(w[-1])
        sigma = floor + squashed
        z = sigma * noise[0]
        D = jnp.append(z * x, (z * z - sigma * sigma) * (1 - squashed)) + discount * D
        following, reward, failed = move(state, w[:-1] @ x + z, noise)
        error = reward + jnp.where(failed, 0, discount * V[box(following)]) - V[box(state)]
        w, V = w + actor_step * error * D, V.at[box(state)].add(critic_step * error)
        return w, jnp.where(failed, 0, D), V, jnp.where(failed, 0, following)

    def begin(key):
        first = 0.0 if pole else jax.random.uniform(key, minval=-0.5, maxval=-0.2)
        return zeros(size + 1).at[0].set(first), zeros(size + 1), zeros(boxes**size), zeros(size)

    return _ensemble(begin, step, replicas, steps)
