"""What `solve` returns: exact answers under the model's own labels, as text and as JSON."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact import Solution
from fastac.models.mdp import FiniteMDP, Floats, quoted

SHOWN_STATES, SHOWN_ACTIONS = 30, 4


class _Answer:
    """A field that is None does not apply, and JSON leaves it out."""

    model: str
    discount: float | None

    def as_json(self) -> dict[str, Any]:
        """Plain lists and numbers, with null for an infinity."""
        given = ((field.name, getattr(self, field.name)) for field in fields(self))  # type: ignore[arg-type]
        return {name: _plain(value) for name, value in given if value is not None}

    def _criterion(self) -> str:
        return "long-run average reward" if self.discount is None else f"discount {self.discount}"

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solved(_Answer):
    """A finite model's optimum, or the value of a policy. Arrays follow `states` and `actions`."""

    model: str
    discount: float | None
    """None under average reward."""
    states: NDArray[Any]
    actions: NDArray[Any]
    policy: NDArray[Any]
    """Action labels; None in terminal states."""
    value: Floats | None = None
    """Under average reward, relative to the first state's; None if there is no single gain."""
    q: Floats | None = None
    """[state, action]; -inf where an action is unavailable."""
    optimal: NDArray[np.bool_] | None = None
    """[state, action]: every best action, ties included. None for a given policy."""
    error_bound: float | None = None
    """On every value, or under average reward on the gain."""
    start_value: float | None = None
    """The mean value over the start distribution."""
    gain: float | None = None
    gains: Floats | None = None
    """A given policy's long-run average reward from each state."""
    loss: float | None = None
    """How far a given policy falls short of the optimum, in the state where that is most."""

    @classmethod
    def of(cls, model: str, mdp: FiniteMDP, discount: float, found: Solution) -> Self:
        return replace(
            cls._bare(model, mdp, discount, found.policy),
            value=found.value,
            q=found.q,
            optimal=found.optimal,
            error_bound=found.error_bound,
            start_value=None if discount == 1 else float((mdp.start * found.value).sum()),
            gain=found.gain,
        )

    @classmethod
    def of_policy(
        cls,
        model: str,
        mdp: FiniteMDP,
        discount: float,
        policy: NDArray[np.intp],
        found: Solution | None,
        values: Floats,
        loss: float | None,
    ) -> Self:
        about = model, mdp, discount
        solved = cls.of(*about, found) if found else cls._bare(*about, policy)
        return replace(solved, optimal=None, gains=values if discount == 1 else None, loss=loss)

    @classmethod
    def _bare(cls, model: str, mdp: FiniteMDP, discount: float, policy: NDArray[np.intp]) -> Self:
        chosen = mdp.actions[policy]
        if policy.min() < 0:
            chosen = chosen.astype(object)
            chosen[policy < 0] = None
        given = None if discount == 1 else discount
        return cls(
            model=model, discount=given, states=mdp.states, actions=mdp.actions, policy=chosen
        )

    def __str__(self) -> str:
        size = f"{_count(len(self.states), 'state')}, {_count(len(self.actions), 'action')}"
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
        if self.loss is not None:
            lines.append(_verdict(self.loss, " in its worst state" if self.gain is None else ""))
        return "\n".join(lines)

    def _table(self) -> list[str]:
        count = len(self.states)
        rows = np.arange(count) if count <= SHOWN_STATES else np.r_[:10, count - 5 : count]
        columns = [["state", *map(_shown, self.states[rows])]]
        columns.append(["action", *map(self._choice, rows.tolist())])
        numbers = [("value" if self.discount is not None else "relative value", self.value)]
        numbers.append(("gain", self.gains if self.value is None else None))
        if self.q is not None and len(self.actions) <= SHOWN_ACTIONS:
            numbers += [(f"Q({_shown(a)})", q) for a, q in zip(self.actions, self.q.T, strict=True)]
        for name, values in numbers:
            if values is not None:
                columns.append([name, *self._figures(values[rows])])
        widths = [max(map(len, column)) for column in columns]
        pads = [str.ljust] * 2 + [str.rjust] * (len(columns) - 2)
        lines = [
            "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
            for row in zip(*columns, strict=True)
        ]
        if count > SHOWN_STATES:
            lines.insert(11, f"... {count - 15:,} more states (--json lists all)")
        return lines

    def _choice(self, state: int) -> str:
        if (action := self.policy[state]) is None:
            return "(terminal)"
        tied = [] if self.optimal is None else self.actions[self.optimal[state]]
        others = [_shown(other) for other in tied if other != action]
        if len(others) > 3:
            others = [f"{len(others):,} others"]
        return _shown(action) + (f" (or {', '.join(others)})" if others else "")

    def _figures(self, values: Floats) -> list[str]:
        """Six decimals, unless the scale of the model calls for exponents."""
        size = np.abs(values[np.isfinite(values)]).max(initial=0)
        form = "z.6f" if size == 0 or 1e-2 <= size < 1e10 else "z.6e"
        return [format(value, form) if np.isfinite(value) else "-" for value in values]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SolvedRegulator(_Answer):
    """The policy a ~ Normal(w1 x, σ²) on `lqr`, and its value, ignoring truncation."""

    model: str
    discount: float | None
    w1: float
    sigma: float
    curvature: float
    """c in V(x) = V(0) - c x²."""
    start: float
    value: float | None
    """V(start); -inf if the state runs away."""
    gain: float | None
    """The long-run average reward, not the feedback gain w1."""
    loss: float | None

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


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _shown(label: object) -> str:
    return quoted(label)[1:-1]


def _plain(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        array = array.astype(object)
        array[~finite] = None
    return array.tolist()
