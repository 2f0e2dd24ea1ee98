"""A trace as analysis sees it: the learner's arrays by their roles, beside the exact target.

Nothing here or above goes by what a learner or an array is called.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.bellman import DENSE_STATES
from fastac.analysis.feature_map import FeatureMap
from fastac.analysis.sampler import PIECE, Rows, Sampler
from fastac.analysis.statistics import could_be_drawn
from fastac.analysis.target import Target
from fastac.errors import InputError
from fastac.files import PathLike
from fastac.kernels.primitives import Floats
from fastac.language.formula import evaluate
from fastac.language.roles import Role
from fastac.models.mdp import FiniteMDP
from fastac.trace.extras import stored_tables, tables_key
from fastac.trace.format import model_digest
from fastac.trace.reader import Trace

_TAKEN = """
    short model learner discount horizon endless unjudged entries replicas steps complete
    failure states actions roles diverged growth clipping verdict rate stalls loss optimal w1
    sigma reward_rate episode_length episode_return returns_by_episode values error peaks policy
    restart time_limit diverging straying draws withheld played policy_values start_from revisit
    last_restart means noiseless linear predicts theory fixed_point stable eigenvalues ode
    spread
""".split()  # noqa: SIM905

CHANCES = "frozen.chances"
"""Where a checkpoint keeps how often the frozen form of a user's learner took each action."""

_RANKING = Role.LOGITS, Role.PREFERENCES, Role.OPTIMAL_Q, Role.POLICY_Q
_LINEAR: dict[object, int] = {Role.OPTIMAL_VALUE: 1, Role.POLICY_VALUE: 1}
"""The roles that weights may have, and with how many axes."""
_LINEAR |= dict.fromkeys(_RANKING, 2)

_solved: dict[tuple[str, float], Target | None] = {}
"""The last model solved. The traces of a study share theirs."""


def key_of(name: str) -> str:
    """What an array goes by among facts, measures and plots, some of which have fixed names."""
    return f"learner.{name}" if name in _TAKEN else name


@np.errstate(invalid="ignore")  # a terminal state's row is all -inf
def chances_of(logits: Floats) -> Floats:
    """The softmax of [policy, state, action]."""
    weights = np.nan_to_num(np.exp(logits - logits.max(axis=2, keepdims=True)))
    return weights / np.maximum(weights.sum(axis=2, keepdims=True), 1)


def with_roles(trace: Trace, linear: bool = False) -> Iterator[tuple[Role, str]]:
    """The role and the path of each of the learner's tables that has one, or of its weights."""
    for path, field in trace.state_layout.items():
        if path.startswith("learner.") and bool(field.get("linear")) == linear:
            shape, pairs = (*field["shape"],), _pairs(trace)
            if linear:
                actions = trace.settings["model"]["actions"]
                fits = shape[:1] and _LINEAR.get(field["role"]) == len(shape)
                fits = fits and shape[1:] in ((), (actions,))
            if fits if linear else _fits(field["role"], shape, pairs):
                yield Role(field["role"]), path


def _pairs(trace: Trace) -> tuple[int, int] | None:
    states, actions = (trace.settings["model"][space] for space in ("states", "actions"))
    return (states, actions) if isinstance(states, int) and isinstance(actions, int) else None


def _fits(role: object, shape: tuple[int, ...], pairs: tuple[int, int] | None) -> bool:
    """A file may name any role. One that is unknown, or on the wrong shape, is ignored."""
    match role:
        case Role.GAIN | Role.PACE | Role.CLIPPED:
            return shape == ()
        case Role.OPTIMAL_VALUE | Role.POLICY_VALUE | Role.WEIGHTS:
            return shape != ()
        case Role.GAUSSIAN_WEIGHTS:
            return len(shape) == 1
        case Role.UPDATES:
            return pairs is not None and shape == pairs[:1]
        case Role.LOGITS:
            return pairs is not None and shape in (pairs, (math.prod(pairs),))
        case Role.OPTIMAL_Q | Role.POLICY_Q | Role.PREFERENCES | Role.CHANCES | Role.VISITS:
            return shape == pairs
    return False


class LearningRun(Sampler):
    """`critic`, `actor`, `q` and `gain` are names of arrays, or None if there is no such array."""

    def __init__(
        self, source: PathLike | Trace, mdp: FiniteMDP | None = None, frozen: Any = ()
    ) -> None:
        """`mdp` and the `frozen` arrays are for a simulator's trace that lacks them."""
        super().__init__(source)
        self._given, self.added = mdp, dict(frozen)
        settings = self.trace.settings
        model = settings["model"]
        self.horizon: int | None = settings.get("horizon")
        altered = model["code"] or model["tabular"] or self.horizon
        self.model: str | None = None if altered else model["name"]
        """The name of a built-in simulator, as it is built in."""
        self.parameters: dict[str, Any] = settings["learner"]["parameters"]
        self.average = settings["discount"] is None
        self.reward_bound: float | None = model["reward_bound"]
        self.discount: float = 1.0 if self.average else settings["discount"]
        self.total = self.discount == 1 and not self.average
        self._tables = model_digest(mdp) if mdp else tables_key(self.trace)
        self.has_tables = bool(self._tables)
        self.pairs = _pairs(self.trace)
        """How many states and actions there are, if finitely many."""

        self.roles: dict[Role, str] = {}
        """The learner's first array in each role."""
        weights = [*with_roles(self.trace, linear=True)]
        for role, path in (*with_roles(self.trace), *weights):
            name = path.rpartition(".")[2]
            if role not in self.roles and name not in self.roles.values():
                self.roles[role], self.paths[name] = name, path
        self.linear = [n for role, n in self.roles.items() if (role, self.paths[n]) in weights]
        """Those of them that have a row for each feature."""
        self.critic = self.first(Role.OPTIMAL_VALUE, Role.POLICY_VALUE)
        self.means = [n for n in self.parameters.get("mean_of") or () if f"mean_{n}" in self.paths]
        """The arrays that have a running mean."""
        self.exploits = "exploit" in settings["learner"]
        self.is_network = "network" in settings["learner"]
        """Whether its arrays are weights that it rescales, and its numbers sizes of values."""
        ranking = self.first(*_RANKING)
        self.predicts = "target_policy" in self.parameters and not ranking
        """Whether it learns the values of a given policy, and seeks no better one."""
        ranking = ranking if self.is_table(ranking) else None
        draws, self.unjudged = self._polled()
        if self.predicts or (ranking in self.linear and self._is_borne_out(ranking, draws)):
            draws, self.unjudged = 0, np.zeros(self.trace.replicas, bool)
        self.draws = draws or 0
        # fastac 0.1.0 stored no roles, and the name of a user's table does not say how it acts.
        declared = (
            not settings["learner"]["code"] or '"role"' in self.trace.attributes["state_layout"]
        )
        self.actor = ranking if draws == 0 and declared else None
        """It ranks each state's actions, and the learner's policy follows from it."""
        self.policy = CHANCES if self.draws else self.actor
        """The array that holds the policy."""
        self.softmax = self.actor is not None and self.actor == self.first(Role.LOGITS)
        self.restart: float = settings["restart"]
        self.last_restart = self.restart
        if fading := settings.get("restart_fading"):
            steps = self.trace.age + self.trace.steps_done
            self.last_restart = 1 - (1 - self.restart) ** (1 / (1 + steps / fading))
        self.revisit: float = settings.get("revisit") or 0.0
        self.has_whole_episodes = not (self.restart or self.revisit)
        """A restart cuts one short and a revisit begins it late. The trace does not say which."""
        self.q, self.gain = self.first(Role.OPTIMAL_Q), self.first(Role.GAIN)
        self.q = self.q if self.is_table(self.q) else None
        self.has_values = self.is_table(self.critic)
        """Whether the critic gives a value for each state of a finite model."""
        self.has_critic = self.has_values and self.critic not in self.linear
        """Whether it holds them as they are."""
        self.is_regulator = self.model == "lqr" and Role.GAUSSIAN_WEIGHTS in self.roles
        self.peaks = [name for name in self.trace.names if name.startswith("peak_")]
        self.peaks.sort(key=lambda name: name != f"peak_{self.critic}")
        self.theory: Any = None
        """Kept for `theory_of`."""

    @cached_property
    def features(self) -> FeatureMap | None:
        return FeatureMap.of(self.trace) if self.linear and self.has_tables else None

    @property
    def shares_features(self) -> bool:
        """Whether learning about one state may move another's value."""
        return bool(self.linear) and not (self.features and self.features.basis.is_table)

    def is_table(self, name: str | None) -> bool:
        """Whether an array in a role is, or stands for, one with a row for each finite state."""
        if name in self.linear:
            return bool(name and self.features and self.shape(name)[0] == len(self.features.basis))
        return bool(
            name and self.pairs and (name != self.critic or self.shape(name) == self.pairs[:1])
        )

    def table(self, name: str | None, piece: Floats) -> Floats:
        """[replica, state, ...], from a piece of such an array."""
        if not (name in self.linear and self.features and self.mdp):
            return piece
        values = self.features.table(piece)
        return values if values.ndim == 2 else np.where(self.mdp.available, values, -np.inf)

    def iterate(self, name: str) -> str:
        """The array that this is the running mean of, or else itself."""
        return next((own for own in self.means if name == f"mean_{own}"), name)

    def _table_size(self, name: str) -> int:
        """What weights come to when they are spread over the states; 0 for other arrays."""
        if not (self.iterate(name) in self.linear and self.features):
            return 0
        return self.features.states * math.prod(self.shape(name)[1:])

    def pieces(self, name: str, rows: Rows | None, replicas: int) -> Iterator[NDArray[Any]]:
        count = max(PIECE // (self._table_size(name) or 1), 1)
        for piece in super().pieces(name, rows, replicas):
            yield from (piece[first : first + count] for first in range(0, len(piece), count))

    def sample(self, name: str, most_rows: int, cost: float = 0.0) -> tuple[Rows, int]:
        if (size := self._table_size(name)) and self.features:
            cost += size * (1 + self.features.basis.active / 4) + math.prod(self.shape(name))
        return super().sample(name, most_rows, cost)

    def _is_borne_out(self, ranking: Any, draws: int | None) -> bool:
        """Whether the policy is the one that some weights stand for, which then gives its history.

        That of a learner of ours is. Another's must have answered so as the run ended.
        """
        if draws == 0 or not self.trace.settings["learner"]["code"]:
            return True
        if not draws or self.unjudged.any():
            return False
        count = min(max(PIECE // self._table_size(ranking), 1), self.trace.replicas)
        sound = self.trace.diverged_at[:count] < 0
        h = self.table(ranking, self.read(ranking, None, count)[0][sound])
        shares = self.read(CHANCES, None, count)[0][sound]
        if ranking == self.first(Role.LOGITS):
            fits = sound.any() and could_be_drawn(shares * draws, chances_of(h))
            return bool(fits and not self.exploits)
        best = h.max(axis=2, keepdims=True)
        return bool(sound.any() and np.isclose(h, best, 1e-12, 0)[shares > 0].all())

    def _polled(self) -> tuple[int | None, NDArray[np.bool_]]:
        """How many calls in each state the kept chances come from, and [replica] where there are
        none to judge. It is 0 if a role gives the policy, and None if nothing does."""
        layout, paths = self.trace.state_layout, (CHANCES, "frozen.step", "frozen.draws")
        if not all(path in layout or path in self.added for path in paths):
            return None if self.exploits else 0, np.zeros(self.trace.replicas, bool)
        self.paths |= {path: path for path in paths}
        step, draws = (self.read(path, None)[0] for path in paths[1:])
        current = (step == self.trace.steps_done) & (self.shape(CHANCES) == self.pairs)
        if not current.any():
            return None, current
        return int(draws[current].min()), ~current & (self.trace.diverged_at < 0)

    @property
    def key(self) -> str:
        """What tells it from other runs, however often it is opened."""
        return self.trace.attributes["settings"]

    def first(self, *roles: Role) -> str | None:
        """The array in the first of these roles that the learner fills."""
        return next((self.roles[role] for role in roles if role in self.roles), None)

    def schedule(self, name: str, ahead: float = 1.0, **counts: Any) -> Any:
        """A parameter's formula, by default at the last step, once each count is `ahead` times
        what it is. None if the learner has no such formula."""
        if self.parameters.get(name) is None:
            return None
        counts = {"k": float(self.trace.age + self.trace.steps_done)} | counts
        later = {key: value if key == "A" else ahead * value for key, value in counts.items()}
        try:
            value = evaluate(str(self.parameters[name]), **later, discount=self.discount)
        except ValueError:  # a user's parameter of this name need not be a formula
            return None
        return value if isinstance(value, float | np.ndarray) else None

    @property
    def has_optimum(self) -> bool:
        """Whether the trace holds a policy, and enough of the model to judge it exactly.

        A simulator's tables do not count, as its policies are played in any case.
        """
        is_table = self.trace.settings["model"]["tables"]
        return bool(is_table and self.policy) or (self.is_regulator and not self.exploits)

    @cached_property
    def mdp(self) -> FiniteMDP | None:
        return self._given or stored_tables(self.trace)

    def column(self, name: str) -> NDArray[Any]:
        """One of the tables' arrays. All of them would be slow to read."""
        return getattr(self._given, name) if self._given else self.trace.fixed(f"model/{name}")

    @cached_property
    def target(self) -> Target | None:
        """None if the model has no tables, no single gain, or values that overflow."""
        if not self._tables:
            return None
        key = self._tables, self.discount
        if key in _solved:
            return _solved[key]
        _solved.clear()
        mdp, found = self.mdp, None
        if mdp and mdp.shape == self.pairs:
            with suppress(InputError):
                found = Target(mdp, self.discount, self.horizon)
        _solved[key] = found
        return found

    @cached_property
    def lookahead(self) -> float:
        """Roughly how many steps' rewards a value adds up; 1 under average reward."""
        if self.average:
            return 1.0
        steps = max(self.trace.steps_done, 1)
        if self.total:
            return self.horizon or steps / max(float(np.median(self.last("episodes"))), 1)
        time = np.median(self.last("time")) / steps if "time" in self.trace else 1.0
        return float(1 / max(1 - self.discount**time, 1 / (self.horizon or 1e300)))

    @cached_property
    def transitions(self) -> int:
        """How many the model's tables have."""
        if self._given:
            return len(self._given.next_state)
        with self.trace.opened() as file:
            return len(file["model/next_state"])

    @property
    def policy_cost(self) -> float:
        """Roughly what the exact value of one policy costs, as so many numbers read."""
        assert self.pairs
        states, actions = self.pairs
        if self.horizon:
            return 2 * self.transitions + 5 * states * actions
        sparse = 20 * self.transitions / actions + 40 * states
        return 2 * states**2 if states <= DENSE_STATES and not self.total else sparse

    def preferences(self, piece: Floats) -> Floats:
        """[replica, state, action], from a piece of the actor."""
        assert self.pairs
        return self.table(self.actor, piece).reshape(len(piece), *self.pairs)

    def chances(self, piece: Floats) -> Floats:
        """[replica, state, action], from a piece of a policy that may be random."""
        return piece if self.draws else chances_of(self.preferences(piece).astype(float))

    def usual(self, piece: Floats) -> NDArray[Any]:
        """[replica, state]: the greedy or likeliest actions, on a model with an exact solution."""
        assert self.target
        return self.target.greedy(self.preferences(piece))

    def played(self, piece: Floats) -> NDArray[Any]:
        """The policies that `evaluate` would play, as `Target` takes them."""
        return self.chances(piece) if self.draws or self.softmax else self.usual(piece)

    def judged(self, piece: Floats) -> NDArray[Any]:
        """Those that may be called optimal. No softmax is, so its likeliest actions stand in."""
        return piece if self.draws else self.usual(piece)

    def policies(self, replicas: int) -> NDArray[Any]:
        """[replica, state]: the newest `usual` actions."""
        assert self.policy
        return self.apply(self.policy, self.usual, self.latest(self.policy), replicas)[0]


Source = PathLike | Trace | LearningRun


def learning_run(source: Source) -> LearningRun:
    return source if isinstance(source, LearningRun) else LearningRun(source)
