"""Whose code is whose, and how a message points at a line of the user's."""

import contextlib
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from fastac.errors import InputError

_LIBRARIES = (
    str(Path(__file__).parents[1] / "_")[:-1],
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    "<frozen",
)


class Fault(Exception):
    """Raised in compiled code to stop the run at this step, with these words and no others."""


class Mistake(Exception):
    """Raised in compiled code that no run should reach: compiling it is already an error."""


class Interrupt(Exception):
    """Raised at a process's `yield`, where it may be caught, if it is interrupted or pre-empted."""

    cause: float
    """What `self.interrupt` was given; after a pre-emption, the ticket of the process behind it."""
    preempted: bool
    """Whether it lost a resource to a process of higher priority."""


def is_ours(thing: Any) -> bool:
    """Whether fastac defines this function or class."""
    return str(getattr(thing, "__module__", "")).startswith("fastac.")


def place(code: CodeType, line: int | None = None) -> str:
    """Such as "Queue.step (queue.py, line 12)"."""
    function = code.co_qualname.rpartition("<locals>.")[2]
    return f"{function} ({Path(code.co_filename).name}, line {line or code.co_firstlineno})"


def whereabouts(method: Any) -> str:
    """A method's place; for a method of ours, just its object's class."""
    own = hasattr(method, "__code__") and not is_ours(method)
    return place(method.__code__) if own else type(getattr(method, "__self__", method)).__name__


def last_line(error: BaseException) -> tuple[CodeType, int] | None:
    """The last line of users' code that an exception came through."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return next((found for found in reversed(frames) if _is_users(found[0])), None)


def _is_users(code: CodeType) -> bool:
    generated = code.co_filename == "<string>" and "__create_fn__" in code.co_qualname
    return not (generated or code.co_filename.startswith(_LIBRARIES))


def worded(kind: str | None, message: str, where: str | None) -> str:
    """An exception of this kind, or with no kind a Fault, at this place in users' code."""
    if kind is None:
        return f"{message}, in {where}" if where else message
    return f"{where or 'a library call in your code'} raised {kind}: {message}".rstrip(":. ")


def cause_of(error: BaseException) -> str:
    line = last_line(error)
    kind = None if isinstance(error, Fault) else type(error).__name__
    return worded(kind, str(error), line and place(*line))


@contextlib.contextmanager
def blaming() -> Iterator[None]:
    """Report an exception that came through users' code by its function and line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if last_line(error):
            raise InputError(f"{cause_of(error)}.") from error
        raise
