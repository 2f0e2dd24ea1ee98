"""Playing a copy of a user's Gymnasium environment, to see that it does what its table says."""

import copy
import math
import random
from collections import Counter, defaultdict
from typing import Any

from fastac.errors import InputError
from fastac.kernels.primitives import Floats

STEPS, STARTS = 20_000, 500
LUCK = 1e-9
"""Less likely than this, a count is taken to contradict its probability."""

Seen = dict[tuple[int, int], Counter[tuple[int, float, bool]]]
"""For each state and action, how often each (next state, reward, terminated) came."""


def written(env: Any, method: str) -> int:
    """How many versions of a method the environment has, besides `gymnasium.Env`'s empty one."""
    owners = [
        cls for cls in type(env).__mro__ if cls.__module__ not in ("gymnasium.core", "gym.core")
    ]
    return sum(
        method in vars(owner) and not getattr(vars(owner)[method], "__isabstractmethod__", False)
        for owner in (env, *owners)
    )


def check_behaviour(env: Any, start: Floats, name: str) -> None:
    """Refuse it if a random walk contradicts `P` or `start`. A bare table has nothing to play."""
    if not (written(env, "step") or written(env, "reset")):
        return
    try:
        starts, seen = _walk(copy.deepcopy(env))
    except Exception as error:  # the user's code may raise anything
        raise InputError(
            f"{name} has to be checked against its table, but a copy of it could not be played "
            f"({type(error).__name__}: {error})."
        ) from None

    chances = dict(enumerate(start.tolist(), int(env.observation_space.start)))
    for state in sorted(starts.keys() | chances.keys()):
        if _contradicts(starts[state], starts.total(), chance := chances.get(state, 0.0)):
            raise InputError(
                f"{name}: reset gave state {state} in {starts[state]:,} of {starts.total():,} "
                f"tries, but initial_state_distrib gives it the probability {chance:.6g}."
            )
    for (state, action), counts in seen.items():
        listed = [(p, (to, r, bool(done))) for p, to, r, done in env.P[state][action]]
        for outcome in (*counts, *(outcome for _, outcome in listed)):
            chance = sum(p for p, other in listed if _is_same(outcome, other))
            count = sum(n for other, n in counts.items() if _is_same(outcome, other))
            if _contradicts(count, counts.total(), chance):
                raise InputError(
                    f"{name}: in state {state}, action {action} led to state {outcome[0]} with "
                    f"reward {outcome[1]:.6g}{' and ended the episode' * outcome[2]} in {count:,} "
                    f"of {counts.total():,} tries, but P gives that the probability {chance:.6g}. "
                    "Make P say what step does, or write it as a fastac.Model."
                )


def _walk(env: Any) -> tuple[Counter[int], Seen]:
    starts, rng = Counter[int](), random.Random(0)
    seen: Seen = defaultdict(Counter)
    states, actions = (
        range(s.start, s.start + s.n) for s in (env.observation_space, env.action_space)
    )
    if getattr(env, "render_mode", None):
        env.render_mode = None

    def begin() -> int:
        state = int(env.reset(seed=None if starts else 0)[0])
        starts[state] += 1
        return state

    for _ in range(STARTS):
        state = begin()
    for _ in range(STEPS if written(env, "step") else 0):
        if state not in states:  # it has been counted, and will be refused
            break
        following, reward, terminated, truncated, _ = env.step(action := rng.choice(actions))
        seen[state, action][int(following), float(reward), bool(terminated)] += 1
        state = begin() if terminated or truncated else int(following)
    return starts, seen


def _is_same(one: tuple[int, float, bool], other: tuple[int, float, bool]) -> bool:
    """A reward may have passed through float32."""
    return one[::2] == other[::2] and math.isclose(one[1], other[1], rel_tol=1e-6, abs_tol=1e-12)


def _contradicts(count: int, tries: int, chance: float) -> bool:
    from scipy.special import bdtr

    chance = min(float(chance), 1.0)
    return bool(min(bdtr(count, tries, chance), bdtr(tries - count, tries, 1 - chance)) < LUCK)
