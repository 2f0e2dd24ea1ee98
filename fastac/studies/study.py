"""A study: fixed settings, and lists of settings to cross."""

import difflib
import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any, Literal

from fastac.analysis.own_measures import OwnMeasure, Wanted
from fastac.engine.constants import ARGUMENTS, mentioned
from fastac.engine.heritage.origin import AGE
from fastac.engine.settings import default_learner
from fastac.errors import InputError, unknown
from fastac.files import PathLike, expanded, located, refusing
from fastac.language.parameters import meanings
from fastac.learners import roster as learners
from fastac.learners.learner import Learner
from fastac.models import catalog as models
from fastac.models.heuristics import Rule
from fastac.models.model import Model
from fastac.models.readers.lines import opened
from fastac.models.task import Task
from fastac.reports.text import brief
from fastac.studies import simulated_study
from fastac.studies.setting import Setting
from fastac.trace import reader
from fastac.trace.recording import Recording

MAX_RUNS = 10**5
MAX_BYTES = 10**7
_OWN_KEYS = "set", "sweep", "measure", "better"


class Study:
    """A set of runs for `sweep`: fixed settings, and lists of settings to cross.

    It takes what `run` takes. With `until` it takes what `simulate` takes instead, and simulates.

    - `sweep`: for each name, the values to try. A value that is a dictionary stands for several
      settings that go together. A parameter is given to the models and learners that have it.
    - `measure`, `better`: what `compare` then ranks by, and in which direction.
    """

    def __init__(
        self,
        /,
        model: Any = None,
        learner: Any = None,
        *,
        set: Mapping[str, Any] | None = None,
        sweep: Mapping[str, Any] | None = None,
        measure: Wanted | None = None,
        better: Literal["higher", "lower"] | None = None,
        **options: Any,
    ) -> None:
        self.folder = Path()
        """Where its relative paths start."""
        self.origin = ""  # what its messages begin with
        if measure is None and better is not None:
            raise InputError("better says which way a measure goes. Name the measure too.")
        self.measure = None if measure is None else OwnMeasure(measure, better=better)
        given = {"model": model, "learner": learner} | options
        fixed = _merged({k: v for k, v in given.items() if v is not None}, _table("set", set))
        plain = *ARGUMENTS, *["policy", "warm_up"] * ("until" in fixed)
        lists = {k: v for k, v in fixed.items() if k in plain and isinstance(v, list | range)}
        swept = _merged(lists, _table("sweep", sweep))
        self.fixed = {name: value for name, value in fixed.items() if name not in lists}
        self.axes = [_axis(name, values) for name, values in swept.items()]
        if (runs := math.prod(map(len, self.axes))) > MAX_RUNS:
            raise InputError(f"{runs:,} runs is above the limit of {MAX_RUNS:,} for one study.")
        _merged(self.fixed, swept)
        self.names = list(_merged(*({k: 0 for step in axis for k in step} for axis in self.axes)))
        """The names that are swept."""

    @classmethod
    def read(cls, path: PathLike) -> "Study":
        """The study in a TOML file. Paths in it are relative to the file."""
        file = expanded(path)
        with refusing(f"cannot read {file}"), opened(file, MAX_BYTES) as text:
            content = text.read()
        try:
            with located(f"{file}: "):
                study = cls(**tomllib.loads(content))
        except tomllib.TOMLDecodeError as error:
            hint = ' Names and formulas take quotes, as in "1/k"; one half is written 0.5.'
            about_value = str(error).startswith(("Invalid value", "Expected newline", "Unclosed"))
            raise InputError(f"{file} is not TOML: {error}.{hint * about_value}") from None
        study.folder, study.origin = file.parent, f"{file}: "
        return study

    def __repr__(self) -> str:
        sizes = " × ".join(str(len(axis)) for axis in self.axes) or "1"
        return f"<Study of {sizes} settings: {', '.join(self.names) or 'nothing swept'}>"

    def settings(self) -> list[Setting]:
        """Internal: every combination, the last list varying fastest. Each file is read once."""
        found, known = self._simulations() if self._simulates() else self._runs()
        for name in (*self.fixed, *self.names):
            if name not in known:
                keys = (k for k in (*known, *_OWN_KEYS) if "." not in k or "." in name)
                raise unknown("key", name, (k for k in keys if k != name))
        return found

    def _simulates(self) -> bool:
        first = self.fixed | _merged(*(axis[0] for axis in self.axes))
        if "until" not in first or first.get("model") is None:
            return False
        return "until" not in meanings(self._model({}, first, ())[1])

    def _simulations(self) -> tuple[list[Setting], dict[str, None]]:
        found, known = list[Setting](), dict[str, None]()
        problems, policies = dict[Any, Model](), dict[Any, Any]()
        for steps in itertools.product(*self.axes):
            given = self.fixed | (swept := _merged(*steps))
            read, model = self._model(problems, given, ())
            if (key := (id(model), _key(given.get("policy")))) not in policies:
                policies[key] = simulated_study.policy_for(model, given, self._located)
            policy, offered = policies[key]
            known |= (offered := offered | dict.fromkeys(read))
            given |= {"learner": self._located(given.get("learner"))}
            given |= dict.fromkeys(["model", "policy", *read])
            options = {k: v for k, v in given.items() if k in offered and v is not None}
            shown = {k: _shown(v) for k, v in swept.items() if k in offered}
            found.append(simulated_study.SimulatedSetting(model, policy, options, shown))
        return found, known

    def _model(self, problems: dict[Any, Model], given: Any, taken: Any) -> tuple[Any, Model]:
        """What was used in reading it, and the model. `problems` are those that have been read."""
        if (source := given.get("model")) is None:
            raise _no_model(given)
        read = models.reading(source, given, taken)
        if (key := tuple(map(_key, (source, *read.values())))) not in problems:
            how = {k: self._located(v) if "rewards" in k else v for k, v in read.items()}
            problems[key] = models.find(self._located(source), how)
        return read, problems[key]

    def _runs(self) -> tuple[list[Setting], dict[str, None]]:
        """With the names that some of them takes."""
        found, known = [], dict.fromkeys(ARGUMENTS)
        for swept, read, model, learner, offered in self._combinations():
            given = self.fixed | swept | dict.fromkeys(["model", "learner", *read])
            offered = offered | dict.fromkeys(read)
            offered = offered | dict.fromkeys(mentioned(given, model, learner))
            known |= offered
            given["start_from"] = self._beside(given.get("start_from"))
            options = {k: v for k, v in given.items() if k in offered and v is not None}
            shown = {k: _shown(v) for k, v in swept.items() if k in offered}
            found.append(Setting(model, learner, options, shown))
        return found, known

    def _combinations(self) -> Iterator[tuple[Any, Any, Model, Learner, dict[str, None]]]:
        """What is swept, what was used in reading the model, and the names that may be set."""
        problems: dict[Any, Model] = {}
        named: dict[Any, Learner] = {}
        agents: dict[Any, tuple[Learner, dict[str, None]]] = {}
        for steps in itertools.product(*self.axes):
            swept = _merged(*steps)
            given = self.fixed | swept
            if (who := given.get("learner")) is not None and _key(who) not in named:
                named[_key(who)] = learners.find(self._located(who))
            taken = () if who is None else meanings(named[_key(who)])
            (read, model), source = self._model(problems, given, taken), who
            start = given.get("start_from") if source is None else None
            if (key := (id(model), _key(source), _key(start))) not in agents:
                if source is None:
                    old = None if start is None else reader.open(self._beside(start))
                    learner = default_learner(model, self.fixed, bool(given.get("preset")), old)
                else:
                    learner = named[_key(source)]
                agents[key] = learner, _offered(model, learner)
            yield swept, read, model, *agents[key]

    def _beside(self, trace: Any) -> Any:
        return (self.folder / expanded(trace)).absolute() if isinstance(trace, str) else trace

    def _located(self, source: Any) -> Any:
        if isinstance(source, str) and "." in source and not source.startswith(("gym:", "~")):
            return str(self.folder / source)
        return source


def _key(source: Any) -> Any:
    return source if isinstance(source, str | Path) else id(source)


def _offered(model: Model, learner: Learner) -> dict[str, None]:
    owners: dict[str, Any] = {"learner": learner, "model": model, "task": Task}
    names = [*ARGUMENTS, AGE, *meanings(Recording)]
    for prefix, owner in owners.items():
        names += [key for name in meanings(owner) for key in (name, f"{prefix}.{name}")]
    return dict.fromkeys(names)


def _no_model(given: Mapping[str, Any]) -> InputError:
    """The cause may be a mistyped "model", or a mistyped table that holds it."""
    tables = [name for name, value in given.items() if isinstance(value, Mapping)]
    for name in difflib.get_close_matches("model", given) + tables:
        return unknown("key", name, [*ARGUMENTS, "set", "sweep"])
    return InputError('the study names no model. Add a line such as model = "lqr".')


def _table(name: str, table: Any) -> dict[str, Any]:
    """TOML reads `model.noise = 1` as a table inside this one; here it is a name with a dot."""
    if not isinstance(table, Mapping | None):
        raise InputError(f"{name} must be a table: [{name}], then a line for each name.")
    flat: dict[str, Any] = {}
    for key, value in (table or {}).items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            flat[key] = value
    return flat


def _axis(name: str, values: Any) -> list[dict[str, Any]]:
    """The settings that each step along one list makes."""
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        raise InputError(f"{name} under [sweep] must be a list. A single value goes under [set].")
    steps = [
        _table(name, value) if isinstance(value, Mapping) else {name: value}
        for value in itertools.islice(values, MAX_RUNS + 1)
    ]
    if not steps:
        raise InputError(f"{name} under [sweep] has no values.")
    return steps


def _merged(*tables: Mapping[str, Any]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    for table in tables:
        for name in sorted(whole.keys() & table.keys()):
            raise InputError(f"{name} is given twice. Either fix it or sweep it, in one place.")
        whole |= table
    return whole


def _shown(value: Any) -> Any:
    """A swept value as JSON can hold it."""
    match value:
        case Model() | Learner() | Rule() | reader.Trace():
            return value.name
        case type() | FunctionType():
            return getattr(value, "name", value.__name__)
        case list() | tuple():
            return brief([_shown(item) for item in value])
        case None | bool() | int() | float() | str():
            return value
    return brief(value.tolist()) if hasattr(value, "tolist") else str(value)
