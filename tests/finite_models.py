"""Random finite models, and plain ways to compare and solve them, for the readers' tests."""

import numpy as np

from fastac.errors import InputError
from fastac.models.readers import read


def rows(mdp):
    """(state, action, next state, probability, reward, terminal) for each transition, sorted."""
    state, action = np.divmod(
        np.repeat(np.arange(mdp.available.size), np.diff(mdp.first)), mdp.shape[1]
    )
    names = mdp.states[state], mdp.actions[action], mdp.states[mdp.next_state]
    columns = *names, mdp.probability.round(12), mdp.reward, mdp.terminal
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


def random_arrays(seed):
    """P and R, both [action, state, next state], with zeros in P and rewards of every size."""
    rng = np.random.default_rng(seed)
    actions, states = rng.integers(1, 5), rng.integers(2, 7)
    shape = actions, states, states
    P = rng.random(shape) * (rng.random(shape) < 0.5)
    P[:, np.arange(states), rng.permutation(states)] += 0.1
    R = rng.normal(size=shape) * 10.0 ** rng.integers(-8, 9, shape)
    return P / P.sum(axis=2, keepdims=True), R


def array_rows(P, R):
    return sorted(
        (s, a, t, float(P[a, s, t].round(12)), float(R[a, s, t]), False)
        for a, s, t in np.argwhere(P).tolist()
    )


def optimal_values(mdp, discount):
    """Dense policy iteration."""
    states, actions = mdp.shape
    P, R = np.zeros((states, actions, states)), np.zeros((states, actions))
    for pair in range(states * actions):
        s, a = divmod(pair, actions)
        for k in range(mdp.first[pair], mdp.first[pair + 1]):
            R[s, a] += mdp.probability[k] * mdp.reward[k]
            if not mdp.terminal[k]:
                time = 1 if mdp.time is None else mdp.time[k]
                P[s, a, mdp.next_state[k]] += mdp.probability[k] * discount**time
    every, policy = np.arange(states), mdp.available.argmax(axis=1)
    while True:
        value = np.linalg.solve(np.eye(states) - P[every, policy], R[every, policy])
        q = np.where(mdp.available, R + P @ value, -np.inf)
        better = q.max(axis=1) > value + 1e-9
        if not better.any():
            return value
        policy = np.where(better, q.argmax(axis=1), policy)


def mangled(data, seed, count):
    """Copies of some bytes, each with a few cut, swapped or put in."""
    rng = np.random.default_rng(seed)
    scraps = [bytes([byte]) for byte in b',;:"\n\r\t #*-./0159e\0\xff']
    scraps += [b"", b"nan", b"1e999", b"9" * 30, b"/0", "é²".encode()]
    for _ in range(count):
        copy = bytearray(data)
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(copy) + 1)
            cut = rng.choice([0, 0, 1, 1, 5, len(copy)])
            copy[at : at + cut] = scraps[rng.integers(len(scraps))]
        yield bytes(copy)


def outcome(path):
    """A sound model's rows, or a one-line message that names the file."""
    try:
        mdp = read(path)
    except InputError as error:
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)
        return str(error)
    assert np.allclose(mdp.expected(1.0), mdp.available)
    assert np.isfinite(mdp.reward).all()
    return rows(mdp)
