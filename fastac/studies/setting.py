"""One combination of a study."""

from typing import Any, NamedTuple

from fastac.engine.settings import Settings, configure
from fastac.models.model import Model


class Setting(NamedTuple):
    """It is small, so that a study can hold all of them at once."""

    model: Model
    learner: Any
    options: dict[str, Any]
    swept: dict[str, Any]
    """The values that tell it from the others, as the user gave them."""

    def configured(self) -> Settings:
        return configure(self.model, self.learner, **self.options)
