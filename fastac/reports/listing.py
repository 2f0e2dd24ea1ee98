"""The built-in models and learners, with every parameter and its default."""

from dataclasses import dataclass
from typing import Any

from fastac.errors import unknown
from fastac.language.component import Component
from fastac.language.parameters import meanings, values_of
from fastac.learners import roster as learners
from fastac.models import catalog as models
from fastac.models.heuristics import rules_of
from fastac.models.task import Task


@dataclass(frozen=True, repr=False)
class Listing:
    """What is built in. Printing it gives each parameter with its default and its meaning."""

    models: dict[str, dict[str, Any]]
    """By name. Each has the keys "about", "parameters", "variants" and "rules"."""
    learners: dict[str, dict[str, Any]]
    """By name. Each has the keys "about", "parameters" and "variants"."""
    episodes: dict[str, str]
    """The meaning of each parameter that every run has."""

    def __repr__(self) -> str:
        lines = []
        for title, entries in (("Models", self.models), ("Learners", self.learners)):
            lines += [title] if entries else []
            for name, entry in entries.items():
                lines += [f"  {name}: {entry['about']}", *_describe(entry)]
            lines += [""] if entries else []
        lines += ["Every run", *(f"    {name}: {about}" for name, about in self.episodes.items())]
        return "\n".join(lines)


def list(name: str | None = None) -> Listing:
    """List the built-in models and learners, with their parameters. Print the result to read it.

    - `name`: list only the model or learner of this name.
    """
    if name is not None and name not in models.BUILT_IN | learners.BUILT_IN:
        raise unknown("model or learner", name, [*models.BUILT_IN, *learners.BUILT_IN])
    problems = {n: _model(n) for n in models.BUILT_IN if name in (None, n)}
    agents = {n: _learner(n) for n in learners.BUILT_IN if name in (None, n)}
    return Listing(problems, agents, meanings(Task))


def _entry(component: Component, defaults: dict[str, Any]) -> dict[str, Any]:
    values = values_of(component) | defaults
    parameters = {n: {"default": values[n], "about": a} for n, a in meanings(component).items()}
    return {"about": (component.__doc__ or "").splitlines()[0], "parameters": parameters}


def _model(name: str) -> dict[str, Any]:
    model = models.built_in(name)
    criterion = {"average": True} if model.default_average else {"discount": model.default_discount}
    limit = {"time_limit": model.default_time_limit} if model.default_time_limit else {}
    variants = {"runs with": criterion | limit}
    for learner in learners.BUILT_IN:
        usual, paper = model.tuning(learner, False), model.tuning(learner, True)
        variants[f"sets for {learner}"] = usual
        variants[f"and for {learner} under --preset paper"] = dict(paper.items() - usual.items())
    return _entry(model, {}) | {"variants": variants, "rules": rules_of(model)}


def _learner(name: str) -> dict[str, Any]:
    learner = learners.built_in(name)
    variants = {"under --preset paper": learner.paper, "under --average": learner.average_defaults}
    variants["under --discount 1"] = learner.total_defaults
    return _entry(learner, learner.defaults) | {"variants": variants}


def _setting(name: str, value: Any) -> str:
    """As `--set` takes it."""
    return f"{name}={_typed(value)}"


def _typed(value: Any) -> str:
    if isinstance(value, tuple):
        return (";" if value and isinstance(value[0], tuple) else ",").join(map(_typed, value))
    return "auto" if value is None else str(value).lower() if type(value) is bool else str(value)


def _describe(entry: dict[str, Any]) -> Any:
    for name, parameter in entry["parameters"].items():
        yield f"    {_setting(name, parameter['default']):<36}  {parameter['about']}"
    for title, settings in entry["variants"].items():
        if settings:
            yield f"    {title}: {' '.join(_setting(*item) for item in sorted(settings.items()))}"
    if rules := entry.get("rules"):
        yield f"    rules: {', '.join(rules)}"
