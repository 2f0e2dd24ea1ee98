"""The settings of a study that has `until`, and so simulates where another would learn."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from fastac.engine.settings import Settings
from fastac.engine.timeline.scenario import settable
from fastac.language.loading import is_reference
from fastac.models.heuristics import rule_from
from fastac.models.model import Model
from fastac.studies.scenarios import compose, rule_among
from fastac.studies.setting import Setting

ARGUMENTS = "model", "policy", "learner", "until", "warm_up", "replicas", "seed"


class SimulatedSetting(Setting):
    """Its `learner` is the policy."""

    def configured(self) -> Settings:
        own = {name: value for name, value in self.options.items() if name in ARGUMENTS}
        changes = {name: value for name, value in self.options.items() if name not in own}
        return compose(self.model, self.learner, set=changes, **own)


def policy_for(
    model: Model, given: Mapping[str, Any], locate: Callable[[Any], Any]
) -> tuple[Any, dict[str, None]]:
    """With any file found, and any rule loaded; and the names that may then be set."""
    policy = given.get("policy")
    if isinstance(policy, str) and re.search(r"\.(py|csv|h5|hdf5)(:\w+)?$", policy, re.IGNORECASE):
        policy = locate(policy)
    policy = rule_from(policy) if is_reference(policy) else policy
    owners = settable(model, rule_among(model, policy))
    names = (key for owner, own in owners.items() for n in own for key in (n, f"{owner}.{n}"))
    return policy, dict.fromkeys([*ARGUMENTS, *names])
