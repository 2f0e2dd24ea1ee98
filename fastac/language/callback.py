"""A way out of compiled code, to a function that only Python can run."""

import contextlib
import ctypes
import operator
from collections.abc import Callable
from typing import Any

from fastac.language.blame import Fault
from fastac.language.compiled import Solitary


def call_python(address: int, form: str, misfit: str, *numbers: Any) -> tuple[float, ...]:
    """The numbers in the tuple that the function at this address returns, end to end.

    `form` is as `PyArg_ParseTuple` takes it: a "d" for each, in brackets if the first item is a
    sequence. What has another form is a Fault, with the words `misfit`.
    """
    # Called directly, it would be given compiled code's arithmetic and rules.
    found = operator.call(ctypes.cast(address, ctypes.py_object).value, *numbers)
    with contextlib.suppress(TypeError, ValueError):
        flat = [*found[0], *found[1:]] if form.startswith("(") else found
        if len(flat) == form.count("d"):
            return tuple(map(float, flat))
    raise Fault(misfit)


class Callback(Solitary):
    """Replicas take turns at it, on one thread. What it raises stops the run."""

    def __init__(self, function: Callable[..., tuple[Any, ...]], form: str, misfit: str) -> None:
        self._kept_alive, self.address = function, id(function)
        self.form, self.misfit = form, misfit

    def __call__(self, *numbers: Any) -> tuple[float, ...]:
        return call_python(self.address, self.form, self.misfit, *numbers)
