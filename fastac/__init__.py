"""Fast actor-critic simulation, with iterate histories streamed to HDF5.

Each command of `fastac` is a function here. They load on first use, so that importing is instant.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "run": "engine.driver",
    "resume": "engine.driver",
    "solve": "reports.solve",
    "open": "trace.reader",
    "Trace": "trace.reader",
    "compress": "trace.compress",
    "inspect": "reports.inspection",
    "plot": "reports.plots",
    "report": "reports.page",
    "export": "reports.export",
    "sweep": "studies.sweep",
    "compare": "studies.compare",
    "results": "studies.results",
    "Study": "studies.study",
    "list": "reports.listing",
    "reproduce": "papers.reproduce",
    "evaluate": "studies.evaluate",
    "policy": "studies.policy",
    "Model": "models.model",
    "EventModel": "models.events",
    "event": "models.events",
    "Tabular": "models.tabular",
    "FiniteMDP": "models.mdp",
    "from_arrays": "models.readers.arrays",
    "Box": "language.spaces",
    "Discrete": "language.spaces",
    "MultiDiscrete": "language.spaces",
    "Learner": "learners.learner",
    "TabularLearner": "learners.tabular",
    "Bounded": "learners.bounded",
    "Classical": "learners.classical",
    "Eligibility": "learners.eligibility",
    "Array": "kernels.parts",
    **dict.fromkeys(["where", "minimum", "maximum", "sqrt", "floor"], "kernels.lanes"),
    **dict.fromkeys(["any_lane", "to_index"], "kernels.lanes"),
    **dict.fromkeys(["exp", "log", "power", "sin_cos", "clip"], "kernels.maths"),
    "Role": "language.roles",
    "Bounds": "language.roles",
    "parameter": "language.parameters",
    "schedule": "language.formula",
    "InputError": "errors",
    "RunError": "errors",
    "Interrupted": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'fastac' has no attribute '{name}'")
    return getattr(importlib.import_module(f"fastac.{_EXPORTS[name]}"), name)


def __dir__() -> Any:
    return sorted(_EXPORTS)
