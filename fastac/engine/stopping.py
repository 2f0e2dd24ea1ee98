"""Turning Ctrl-C and SIGTERM into a request that a run answers between blocks."""

import math
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from fastac.errors import Interrupted

PATIENCE = 3.0
"""How long a stop waits for users' code to come back before it gives up on the block."""
SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGBREAK")]
"""The last is Ctrl-Break, which only Windows has."""

Stopping = Callable[[], bool]
"""Asked between blocks. True stops the run as a signal would, on any thread."""


class Stop:
    """True once a stop was asked for. Signals count only inside `with`, on the main thread."""

    def __init__(self, stopping: Stopping | None) -> None:
        self._at, self._stopping = math.inf, stopping
        self._previous: dict[int, Any] = {}
        self.signalled = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.signal(number, self._note) for number in SIGNALS}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def _note(self, *_: object) -> None:
        self.signalled = True

    def __bool__(self) -> bool:
        if self._at == math.inf and (self.signalled or (self._stopping and self._stopping())):
            self._at = time.monotonic()
        return self._at < math.inf

    def give_up(self) -> None:
        if self:
            raise Interrupted("Stopped while the file was being made.")

    def lose_patience(self) -> None:
        if self and time.monotonic() > self._at + PATIENCE:
            raise Interrupted(
                "Stopped inside a step that did not return: is there an endless loop?"
            )
