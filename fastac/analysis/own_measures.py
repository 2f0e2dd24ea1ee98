"""A measure as a user asks for it, before there is a run to take it of."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np

from fastac.analysis.array_measures import ENTRY, of_array, of_table
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measuring import Measure
from fastac.analysis.sampler import PIECE
from fastac.analysis.summaries import SUMMARIES
from fastac.errors import InputError, unknown
from fastac.files import expanded
from fastac.language.blame import blaming
from fastac.language.loading import accepts, is_reference, load
from fastac.language.parameters import checked, choice, real
from fastac.trace.reader import Trace

Offered = Callable[[LearningRun], Mapping[str, Measure]]
_CALL = re.compile(r"(\w+)\((.*?)((?:,[^,\[\]()]*)*)\)", re.DOTALL)
_FORMS = "area(M), first_within(M, EPSILON[, TARGET]) or rate(M[, TARGET])"


@dataclass(frozen=True, eq=False)
class OwnMeasure:
    """A measure with your own direction, name or title.

    Give it wherever a `measure` is taken. See [measures](../how-to/measures.md).

    - `of`: a function of the trace that returns [row, replica] or [replica], or a measure as text,
      such as `"loss"`, `"H[worn,repair]"`, `"file.py:name"` or `"area(loss)"`.
    - `better`: `"higher"` or `"lower"`.
    - `name`: what columns call it.
    - `title`: what axes and captions call it.
    - `summary`, `is_read`: fastac sets these itself, so leave them out.
    """

    of: Any
    _: KW_ONLY
    better: Literal["higher", "lower"] | None = None
    name: str | None = None
    title: str | None = None
    summary: tuple[Any, ...] = field(default=(), repr=False)
    """Internal: the name of one of the `SUMMARIES`, and its numbers."""
    is_read: bool = field(default=False, repr=False)
    """Internal: whether any text left in it is only a name, as after `asked`."""
    _tables: WeakKeyDictionary[Trace, Any] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )

    def __post_init__(self) -> None:
        if self.better is not None:
            checked("better", choice("higher", "lower"), self.better)
        is_function = callable(self.of) and accepts(self.of, 1)
        if not (is_function or isinstance(self.of, str | OwnMeasure)):
            raise InputError(
                'a measure must be one name, such as "reward_rate", or a function of the trace.'
            )
        if not all(isinstance(text, str | None) for text in (self.name, self.title)):
            raise InputError("a measure's name and title must be text.")

    def area(self) -> "OwnMeasure":
        """The area under its curve, divided by the steps."""
        return OwnMeasure(self, summary=("area",))

    def first_within(self, epsilon: float, target: float | None = None) -> "OwnMeasure":
        """The first recorded step at which it is within `epsilon` of `target`.

        By default the target is its value at the optimum, or 0 if lower is better.
        """
        epsilon = checked("epsilon", real(0), epsilon)
        return OwnMeasure(self, summary=("first_within", epsilon, *_target(target)))

    def rate(self, target: float | None = None) -> "OwnMeasure":
        """The p with which its distance from `target` goes like k^p, over the last decade."""
        return OwnMeasure(self, summary=("rate", *_target(target)))

    @property
    def label(self) -> str:
        """The name that it has in results."""
        inner = self.of.label if isinstance(self.of, OwnMeasure) else self.of
        if callable(inner):
            inner = getattr(inner, "__name__", "measure").replace("<lambda>", "measure")
        if self.summary:
            numbers = "".join(f", {number:.12g}" for number in self.summary[1:])
            inner = f"{self.summary[0]}({inner}{numbers})"
        return self.name or inner

    @property
    def root(self) -> "OwnMeasure":
        """Internal: the one inside it that is a name or a function."""
        return self.of.root if isinstance(self.of, OwnMeasure) else self

    def on(self, run: LearningRun, offered: Offered) -> Measure:
        """Internal: of one run, once it `is_read`."""
        if isinstance(self.of, OwnMeasure):
            found = self.of.on(run, offered)
        elif callable(self.of):
            found = of_table(run, self.label, self.table(run.trace))
        else:
            known = {} if ENTRY.fullmatch(self.of) else offered(run)
            found = known.get(self.of) or of_array(run, self.of, known)
        if self.summary:
            found = SUMMARIES[self.summary[0]](run, found, *self.summary[1:])
        own: Any = {"name": self.label, "again": partial(self.on, offered=offered)}
        is_untitled = found.title == found.name
        own["title"] = self.title or (self.label if is_untitled else found.title)
        return dataclasses.replace(found, **own).directed(self.better)

    def table(self, trace: Trace) -> Any:
        """Internal: what its function returns. One that is small is not asked for twice."""
        if (found := self._tables.get(trace)) is None:
            with blaming(), np.errstate(all="ignore"):
                found = self.of(trace)
            if isinstance(found, np.ndarray) and found.size < PIECE // 8:
                self._tables[trace] = found
        return found


Wanted = str | Callable[[Trace], Any] | OwnMeasure


def asked(
    given: Any, folder: Path = Path(), known: Mapping[str, OwnMeasure] | None = None
) -> OwnMeasure:
    """With all of its text read, and its files, which lie in `folder`, loaded."""
    again = partial(asked, folder=folder, known=known)
    if isinstance(given, OwnMeasure):
        if given.is_read:
            return given
        inner = given.of if callable(given.of) else again(given.of)
        return dataclasses.replace(given, of=inner, is_read=True)
    if not isinstance(given, str):
        return OwnMeasure(given, is_read=True)
    if (text := given.strip()) in (known or {}):
        return (known or {})[text]
    if call := _CALL.fullmatch(text):
        if call[1] not in SUMMARIES:
            raise unknown("summary of a curve", call[1], SUMMARIES)
        method, numbers = getattr(again(call[2]), call[1]), call[3].split(",")[1:]
        if not accepts(method, len(numbers)):
            raise InputError(f"{text} must be written as {_FORMS}.")
        return again(method(*map(str.strip, numbers)))
    if not is_reference(text):
        return OwnMeasure(text, is_read=True)
    file, _, name = text.rpartition(".py")
    if not (name := name.removeprefix(":")):
        raise InputError(f"say which function of {file}.py is the measure, as {file}.py:NAME.")
    loaded = load(folder / expanded(text), OwnMeasure)
    if not (callable(loaded) or isinstance(loaded, OwnMeasure)):
        raise InputError(f"{text} must be a function of the trace, or a fastac.OwnMeasure.")
    found = again(loaded)
    return dataclasses.replace(found, name=found.name or name)


def several(given: Any, known: Mapping[str, OwnMeasure] | None = None) -> list[OwnMeasure]:
    """From none, one or a list. They must differ in name."""
    items = [] if given is None else given if isinstance(given, list | tuple) else [given]
    found = [asked(item, known=known) for i, item in enumerate(items) if item not in items[:i]]
    labels = [each.label for each in found]
    for label in (label for label in labels if labels.count(label) > 1):
        raise InputError(
            f"two measures are named {label}. Name one with fastac.OwnMeasure(..., name=...)."
        )
    return found


def _target(given: float | None) -> tuple[float, ...]:
    return () if given is None else (checked("target", real(), given),)
