"""The three ways a command can end early, and helpers that word them."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """Something that you gave is wrong, and nothing was changed. A command exits with status 2."""


class RunError(RuntimeError):
    """Work began and could not finish. What was committed stays. A command exits with status 1."""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A subclass with other arguments would not unpickle, which hangs a process pool."""
        return RunError, self.args


class Interrupted(KeyboardInterrupt):
    """A run stopped at Ctrl-C, after saving its steps. A command exits with status 130."""


class OneLaneWarning(UserWarning):
    """A line of your code makes replicas run one at a time. It is slower, with the same results."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one if any is near."""
    names = list(choices)
    by_lower = {choice.lower(): choice for choice in names}
    near = [by_lower[word] for word in difflib.get_close_matches(str(name).lower(), by_lower, n=1)]
    hint = f' Did you mean "{near[0]}"?' if near else ""
    return InputError(f'unknown {kind} "{name}".{hint} Choose from: {", ".join(names)}.')


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {module}, which is not installed. "
            f'In the fastac checkout, run: pip install ".[{extra}]"'
        ) from error
