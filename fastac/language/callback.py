"""A way out of compiled code, to a function that only Python can run."""

import contextlib
import ctypes
import operator
from collections.abc import Callable
from typing import Any

from fastac.language.blame import Fault
from fastac.language.compiled import Solitary

Function = Callable[..., Any]


def call_python(
    address: int, mender: int, form: str, misfit: str, *numbers: Any
) -> tuple[float, ...]:
    """The numbers in the tuple that the function at this address returns, end to end.

    `form` is as `PyArg_ParseTuple` takes it: a "d" for each, in brackets if the first item is a
    sequence, and then an "O" for each item that is left out. What has another form goes through the
    function at `mender`. If it still has, that is a Fault with the words `misfit`.
    """
    # Called directly, they would be given compiled code's arithmetic and rules.
    function, mend = (ctypes.cast(at, ctypes.py_object).value for at in (address, mender))
    found = operator.call(mend, operator.call(function, *numbers))
    with contextlib.suppress(TypeError, ValueError):
        flat = [*found[0], *found[1:]] if form.startswith("(") else found
        if len(flat) == sum(map(str.isalpha, form)):
            return tuple(map(float, flat[: form.count("d")]))
    raise Fault(misfit)


class Callback(Solitary):
    """Replicas take turns at it, on one thread. What it raises stops the run."""

    def __init__(self, function: Function, mend: Function, form: str, misfit: str) -> None:
        """`mend` raises nothing, and leaves the numbers of a good result as they are."""
        self._kept_alive, self.address, self.mender = (function, mend), id(function), id(mend)
        self.form, self.misfit = form, misfit

    def __call__(self, *numbers: Any) -> tuple[float, ...]:
        return call_python(self.address, self.mender, self.form, self.misfit, *numbers)
