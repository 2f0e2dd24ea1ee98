"""What `solve` returns: exact answers under the model's own labels, as text and as JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.kernels.primitives import Floats
from fastac.models.mdp import quoted
from fastac.reports.text import aligned, counted, criterion, plain

SHOWN_STATES, SHOWN_ACTIONS = 30, 4


@dataclass(frozen=True, eq=False, repr=False)
class _Answer:
    """A field that is None does not apply, and JSON leaves it out."""

    model: str
    """The model's name."""
    discount: float | None
    """The discount, or None under average reward."""

    def as_json(self) -> dict[str, Any]:
        """The fields that apply, as plain lists and numbers, with None for an infinity."""
        return {name: plain(value) for name, value in vars(self).items() if value is not None}

    def _criterion(self) -> str:
        return "long-run " * (self.discount is None) + criterion(self.discount)

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, eq=False, repr=False)
class Solved(_Answer):
    """A finite model's optimum, or the value of a given policy. Printing it gives a table.

    Its arrays are in the order of `states` and `actions`. A field that does not apply is None.
    """

    states: NDArray[Any]
    """The labels of the states. Of a simulator, they are those that can be reached."""
    actions: NDArray[Any]
    """The labels of the actions."""
    policy: NDArray[Any]
    """[state]: the action's label, or None in a terminal state. Under a horizon it is
    [period, state]."""
    value: Floats | None = None
    """[state]: the value. Under average reward it is relative to the first state's, and is None
    if the gain depends on the first state."""
    q: Floats | None = None
    """[state, action]: the value of taking an action first; -inf where it is unavailable."""
    optimal: NDArray[np.bool_] | None = None
    """[state, action]: every best action, ties included. It is None for a given policy."""
    error_bound: float | None = None
    """No value, or under average reward the gain, is further than this from exact."""
    start_value: float | None = None
    """The mean value over the start distribution, without its terminal states."""
    gain: float | None = None
    """Under average reward, the long-run reward per unit time."""
    gains: Floats | None = None
    """[state]: a given policy's long-run reward per unit time, starting there."""
    loss: float | None = None
    """How far a given policy falls short of the optimum, in the state where that is most."""
    is_optimal: bool | None = None
    """Whether a given policy is optimal in every state. Under average reward it must have the best
    gain, and also earn the most on the way."""
    resolved: bool = True
    """False if rounding hides which actions are best."""
    horizon: int | None = None
    """The number of periods, if finite. Then `value`, `q` and `optimal` are the first period's."""
    values: Floats | None = None
    """[period, state]: the values under a horizon."""
    coordinates: dict[str, NDArray[np.intp]] | None = None
    """If the states are a `MultiDiscrete`, each coordinate by its name, as [state]."""
    positions: NDArray[np.intp] | None = None
    """Of a simulator, where its reachable `states` stand among all of its states."""
    tail: float | None = None
    """The greatest chance that was left out of a simulator's step, whose outcomes had no end."""
    time_limit: int | None = None
    """A simulator's time limit, if it would cut the total reward short in a run. It is ignored."""

    def _criterion(self) -> str:
        return criterion(self.discount, self.horizon) if self.horizon else super()._criterion()

    def __str__(self) -> str:
        states = counted(len(self.states), "state" if self.positions is None else "reachable state")
        size = f"{states}, {counted(len(self.actions), 'action')}"
        whose = "the given policy" if self.optimal is None else "the optimum"
        lines = [f"{_shown(self.model)}: {whose} under {self._criterion()} ({size})", ""]
        lines += [*self._table(), ""]
        if self.gain is not None:
            lines.append(f"Gain: {self.gain:.10g} per unit time, within {self.error_bound:.1e}.")
        elif self.value is None:
            lines.append("This policy has no single gain: it depends on the first state.")
        else:
            lines.append(f"Value from the start: {self.start_value:.10g}.")
            lines.append(f"Every value is within {self.error_bound:.1e} of exact.")
            lines += self._remarks(self.value)
        if self.tail:
            lines.append(
                f"That allows for cut outcomes, with a chance of up to {self.tail:.1e} a step."
            )
        if self.time_limit:
            lines.append(f"The model's time limit is left out: --horizon {self.time_limit} has it.")
        if not self.resolved:
            lines.append("Rounding hides which of the actions that seem to tie are really best.")
        elif self.loss == 0 and not self.is_optimal:
            lines.append("It has the best gain, but from some state it earns less on the way.")
        elif self.loss is not None:
            where = " in its worst state" + " and period" * bool(self.horizon)
            lines.append(_verdict(self.loss, where if self.gain is None else ""))
        return "\n".join(lines)

    def _remarks(self, value: Floats) -> Iterator[str]:
        if self.horizon and (self.policy != self.policy[0]).any():
            since = int((self.policy != self.policy[0]).any(axis=1).argmax())
            yield (
                f"This is period 0 of 0 to {self.horizon - 1:,}. The policy first differs in "
                f"period {since:,}; --json lists every period."
            )
        elif self.horizon and self.horizon > 1:
            yield "These values are the first period's. The policy is the same in every period."
        if endless := int(np.sum(~np.isfinite(value))):
            who = (
                "this policy may never end" if self.optimal is None else "no policy is sure to end"
            )
            yield f"From {counted(endless, 'state')} {who}, and there is no finite total."

    def _table(self) -> list[str]:
        count = len(self.states)
        rows = np.arange(count) if count <= SHOWN_STATES else np.r_[:10, count - 5 : count]
        axes = self.coordinates or {"state": self.states}
        columns = [[_shown(name), *map(_shown, axis[rows])] for name, axis in axes.items()]
        columns.append(["action", *map(self._choice, rows.tolist())])
        numbers = [("value" if self.discount is not None else "relative value", self.value)]
        numbers.append(("gain", self.gains if self.value is None else None))
        if self.q is not None and len(self.actions) <= SHOWN_ACTIONS:
            numbers += [(f"Q({_shown(a)})", q) for a, q in zip(self.actions, self.q.T, strict=True)]
        for name, values in numbers:
            if values is not None:
                columns.append([name, *self._figures(values[rows], name == "value")])
        lines = aligned(zip(*columns, strict=True), left=len(axes) + 1)
        if count > SHOWN_STATES:
            lines.insert(11, f"... {count - 15:,} more states (--json lists all)")
        return lines

    def _choice(self, state: int) -> str:
        if (action := (self.policy[0] if self.horizon else self.policy)[state]) is None:
            return "(terminal)"
        tied = [] if self.optimal is None else self.actions[self.optimal[state]]
        others = [_shown(other) for other in tied if other != action]
        if len(others) > 3:
            others = [f"{len(others):,} others"]
        return _shown(action) + (f" (or {', '.join(others)})" if others else "")

    def _figures(self, values: Floats, infinities: bool) -> list[str]:
        """Six decimals, unless the scale of the model calls for exponents."""
        size = np.abs(values[np.isfinite(values)]).max(initial=0)
        form = "z.6f" if size == 0 or 1e-2 <= size < 1e10 else "z.6e"
        shown = ~np.isnan(values) if infinities else np.isfinite(values)
        return [format(x, form) if fit else "-" for x, fit in zip(values, shown, strict=True)]


@dataclass(frozen=True, eq=False, repr=False)
class SolvedRegulator(_Answer):
    """The policy a ~ Normal(w1 x, σ²) on `lqr`, and its value, ignoring truncation."""

    w1: float
    """The feedback gain: the mean action in state x is w1 x."""
    sigma: float
    """The standard deviation of the action."""
    curvature: float
    """The c of V(x) = V(0) - c x². It is infinite if the policy is unstable."""
    start: float
    """The first state."""
    value: float | None
    """Under a discount, the value of the first state; -inf if the state runs away."""
    gain: float | None
    """Under average reward, the long-run reward a step."""
    loss: float | None
    """How far a given policy falls short of the optimum."""

    def __str__(self) -> str:
        whose = "the optimum" if self.loss is None else "the given policy"
        lines = [
            f"{self.model}: {whose} under {self._criterion()}, ignoring truncation",
            "",
            f"Policy: w1 = {self.w1:z.10g}, σ = {self.sigma:.10g}.",
        ]
        if np.isinf(self.curvature):
            return "\n".join([*lines, "It is unstable: only truncation keeps its cost finite."])
        if self.value is None:
            lines.append(f"Gain: {self.gain:z.10g} per step.")
        else:
            lines.append(f"Value from x = {self.start:g}: {self.value:z.10g}.")
            lines.append(f"V(x) = V(0) - {self.curvature:.10g} x².")
        return "\n".join(lines if self.loss is None else [*lines, _verdict(self.loss)])


def _verdict(loss: float, where: str = "") -> str:
    return f"It falls short of the optimum by {loss:.7g}{where}." if loss else "It is optimal."


def _shown(label: object) -> str:
    return quoted(label)[1:-1]
