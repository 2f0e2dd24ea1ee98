"""What a measure is: a name, a direction, and a number for each replica at some rows of a run."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fastac.analysis.learning_run import LearningRun
from fastac.analysis.sampler import Rows
from fastac.errors import InputError
from fastac.kernels.primitives import Floats


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    higher_is_better: bool | None
    """None where neither direction is better in itself."""
    worst: float
    """A diverged replica's value; NaN where there is no worst."""
    array: str
    """What it is worked out from, if that is one array."""
    compute: Callable[[Rows | None, int], Floats] = field(repr=False, compare=False)
    """[row, replica], for the first so many replicas. With no rows it is one, for the end."""
    exact: float | None = None
    """What it comes to at the optimum, if that is known."""
    is_share: bool = False
    """Whether each value is 0 or 1."""
    history: int | None = None
    """For how many replicas it is known at each row, if not for those that `array` is."""
    curve: "Measure | None" = None
    """The one whose history it sums up, if any."""
    again: "Callable[[LearningRun], Measure] | None" = field(default=None, compare=False)
    """The same measure of another run, where its name would not find it."""

    @property
    def direction(self) -> str:
        """To follow its title."""
        better = {True: "; higher is better", False: "; lower is better", None: ""}
        return better[self.higher_is_better]

    def recorded(self, run: LearningRun) -> int:
        return run.recorded(self.array) if self.history is None else self.history

    def values(self, run: LearningRun, rows: Rows | None, replicas: int) -> Floats:
        """A diverged replica is never left out: from that step on it has the `worst` value."""
        with np.errstate(all="ignore"):
            values = self.compute(rows, replicas).astype(float)
        at = run.trace.diverged_at[:replicas]
        if at.max() >= 0:
            values[(at >= 0) & (at <= run.steps(rows)[:, None])] = self.worst
        return values

    def directed(self, better: str | None) -> "Measure":
        """With the user's word on whether "higher" or "lower" is better."""
        higher = better == "higher"
        if better is None or higher == self.higher_is_better:
            return self
        if self.higher_is_better is not None:
            other = "lower" if higher else "higher"
            raise InputError(f"for {self.name}, {other} is better. Leave out --better.")
        worst = float(not higher) if self.is_share else -math.inf if higher else math.inf
        return dataclasses.replace(self, higher_is_better=higher, worst=worst)


def require_replicas(name: str, held: int, wanted: int) -> None:
    if held < wanted:
        raise InputError(
            f"{name} needs the history of all {wanted:,} replicas, and the trace has that of "
            f"{held:,}. Run it without --record-replicas."
        )
