"""Time exact solutions beside QuantEcon's DiscreteDP.

Both sides start from the same table of transitions, so QuantEcon's time includes the expected
rewards and the DiscreteDP that it needs; "solve only" leaves those out. Its time is that of its
fastest method that matches fastac's error bound, or comes as close as its stopping rule can in
float64. Each time is the least of several, after a warm-up.

Then a simulator is solved from its code, beside DynaPlex, each in a process of its own. The clock
starts once the imports are done, and takes in all compiling, finding the states, and solving.
"""

import math
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from fastac.analysis.exact import optimum
from fastac.models.mdp import FiniteMDP


def table(successors: np.ndarray, chance: np.ndarray, reward: np.ndarray) -> FiniteMDP:
    """A model from arrays that broadcast to [state, action, successor]."""
    state, action, _ = np.indices(successors.shape).reshape(3, -1)
    chance = chance / chance.sum(axis=-1, keepdims=True)
    return FiniteMDP.from_transitions(
        *successors.shape[:2],
        state=state,
        action=action,
        next_state=successors.ravel(),
        probability=np.broadcast_to(chance, successors.shape).ravel(),
        reward=np.broadcast_to(reward, successors.shape).ravel(),
    )


def random_model(*shape: int) -> FiniteMDP:
    rng = np.random.default_rng(0)
    return table(rng.integers(shape[0], size=shape), rng.random(shape), rng.random((*shape[:2], 1)))


def queue(room: int) -> FiniteMDP:
    """Serve slowly, or pay to serve faster. It mixes slowly."""
    length = np.arange(room)[:, None, None]
    successors = np.clip(length + np.array([[-1, 0, 1]] * 2), 0, room - 1)
    chance = np.array([[0.41, 0.19, 0.4], [0.6, 0.0, 0.4]])
    return table(successors, chance, -0.01 * length - np.array([[0], [3]]))


def grid(side: int) -> FiniteMDP:
    """A slippery walk to the middle of a square."""
    cells = np.indices((side, side)).reshape(2, -1).T
    moves = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
    successors = np.clip(cells[:, None] + moves, 0, side - 1) @ [side, 1]
    reward = (cells == side // 2).all(axis=1)[:, None, None] - 1.0
    return table(np.repeat(successors[:, None], 4, axis=1), np.eye(4) + 0.1, reward)


def stock(room: int) -> FiniteMDP:
    """Order up to nine lots of 20, and sell what a binomial demand asks for."""
    held, order, demand = np.ogrid[:room, :200:20, :100:4]
    chance = np.array([math.comb(24, k) for k in range(25)], float)
    level = np.minimum(held + order, room - 1)
    reward = 3 * np.minimum(level, demand) - order - 40 * (order > 0) - 0.02 * level
    return table(np.maximum(level - demand, 0), chance, reward)


def wear(levels: int) -> FiniteMDP:
    """A machine wears by random steps. Run it on, repair it by half, or replace it."""
    worn = np.arange(levels)[:, None, None]
    after = np.concatenate([worn, worn // 2, 0 * worn], axis=1)
    successors = np.minimum(after + np.array([0, 7, 60, 400]), levels - 1)
    return table(successors, np.array([4.0, 3, 2, 1]), -after / 500 - np.array([[0], [60], [200]]))


def cases() -> Iterator[tuple[str, FiniteMDP, float, bool]]:
    """Name, model, discount, and whether QuantEcon's LU can run without filling in."""
    stated = random_model(10_000, 8, 16)
    yield "random 10,000 × 8 × 16", stated, 0.95, False
    yield "random 10,000 × 8 × 16", stated, 0.9999, False
    yield "random 100 × 4 × 8", random_model(100, 4, 8), 0.95, True
    yield "random 2,000 × 64 × 16", random_model(2_000, 64, 16), 0.99, False
    yield "random 100,000 × 4 × 3", random_model(100_000, 4, 3), 0.99, False
    yield "queue of 10,000", queue(10_000), 0.9999, True
    yield "grid 60 × 60", grid(60), 0.99, True
    yield "stock of 2,000", stock(2_000), 0.99, True
    yield "wear of 20,000", wear(20_000), 0.995, True


def peer(mdp: FiniteMDP, discount: float) -> object:
    from quantecon.markov import DiscreteDP
    from scipy.sparse import csr_matrix

    states, actions = mdp.shape
    matrix = csr_matrix((mdp.probability, mdp.next_state, mdp.first), (states * actions, states))
    # A sparse product is the fastest way that SciPy or NumPy has to the expected rewards.
    each = mdp.probability, np.arange(len(mdp.reward), dtype=np.int32), matrix.indptr
    rewards = csr_matrix(each, (states * actions, len(mdp.reward))) @ mdp.reward
    pairs = np.divmod(np.arange(states * actions), actions)
    return DiscreteDP(rewards, matrix, discount, *pairs)


def seconds(work: Callable[[], object]) -> float:
    once = timeit.timeit(work, number=1)
    return min([once, *timeit.repeat(work, number=1, repeat=min(int(0.2 / once), 50))])


def from_code(side: str) -> None:
    """Print the optimal cost and the seconds of CPU time that it took."""
    if side == "dynaplex":
        from dynaplex_peer import optimal_cost as cost
    else:
        import scipy.sparse.linalg  # noqa: F401
        from problems import tuning

        import fastac.engine.following.tabulation
        import fastac.reports.solve

        def cost() -> float:
            return -fastac.solve(getattr(tuning, side)).gain

    began = time.process_time()
    found, ended = cost(), time.process_time()
    print(f"{found:10.6f}{ended - began:10.2f}{ended:14.2f}")


def simulators() -> None:
    print(f"{'from its code':24}{'cost':>10}{'seconds':>10}  with imports")
    sides = {"LostSales": "lost sales", "dynaplex": "  DynaPlex", "CrissCross": "criss-cross"}
    for side, name in sides.items():
        if side == "dynaplex" and not find_spec(side):
            print(f"{name:24}not installed")
            continue
        script = f"import sys, solving; sys.path.append('..'); solving.from_code({side!r})"
        found = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent)
        print(f"{name:24}{found.decode()}", end="")


def first_solve(side: str) -> None:
    """Print the seconds of a process's first solution, with all that it has to load."""
    mdp, began = random_model(10_000, 8, 16), time.perf_counter()
    optimum(mdp, 0.95) if side == "fastac" else peer(mdp, 0.95).solve("mpi", epsilon=1e-12, k=5)
    print(f"{side} {time.perf_counter() - began:.2f} s")


def main() -> None:
    tables()
    print("\nThe first of them in a new process, whose compiled code is in the cache:", flush=True)
    for side in ("fastac", "QuantEcon"):
        script = f"import solving; solving.first_solve({side!r})"
        subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)
    print()
    simulators()


def tables() -> None:
    print(f"{'model':24}discount   fastac ms  QuantEcon ms  ratio  solve only  its best method")
    for name, mdp, discount, can_factorise in cases():
        exact = optimum(mdp, discount)
        finest = 2 * np.spacing(np.abs(exact.value).max()) / (1 - discount)
        accuracy = max(exact.error_bound, finest)
        problem = peer(mdp, discount)
        methods = {
            f"modified policy iteration, k = {k}": partial(
                problem.solve, "mpi", epsilon=2 * accuracy, k=k, max_iter=10_000 // k
            )
            for k in (5, 10, 20, 100)
        }
        if can_factorise:
            methods["policy iteration"] = partial(problem.solve, "pi")
        solving, method = min(
            (seconds(solve), method)
            for method, solve in methods.items()
            if np.abs(solve().v - exact.value).max() <= 2 * accuracy
        )
        theirs = solving + seconds(partial(peer, mdp, discount))
        ours = seconds(partial(optimum, mdp, discount))
        print(
            f"{name:24}{discount:<8}{1e3 * ours:12.2f}{1e3 * theirs:14.2f}{theirs / ours:7.2f}"
            f"{1e3 * solving:12.2f}  {method}"
        )


if __name__ == "__main__":
    main()
