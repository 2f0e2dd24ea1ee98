"""Writing a trace that is mostly state: its rows stay in memory, and each commit is a new file.

With no spare slot, a packed state and compressed rows, the file is a quarter of the size, and takes
less time to write than one slot would.
"""

import time
from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from fastac.trace.additions import carry_over
from fastac.trace.blueprint import Blueprint, Extent, places
from fastac.trace.compress import copy_all
from fastac.trace.format import PLAYED
from fastac.trace.raw_io import Disk, Memory
from fastac.trace.states import SLOTS, pack
from fastac.trace.stored import StoredTrace
from fastac.trace.writer import Commit, Writer


class Snapshots(Writer):
    last: StoredTrace | None = None
    """The file that the next commit replaces. The user may have added to it."""

    def __init__(
        self, memory: Memory, places: Mapping[str, Extent], plan: Blueprint, draft: Path
    ) -> None:
        super().__init__(memory, places, plan)
        self._memory, self._draft = memory, draft

    def commit(self, what: Commit, *, wait: bool, draft: bool) -> None:
        """Write the whole file as the draft. The run waits, so its state need not be copied."""
        began, self.slot = time.perf_counter(), 1  # so the header goes to slot 0
        if self.output is not self._memory:
            self.output.close()
        self.output = Disk(self._draft, "x+")
        with self.output.new_hdf5() as self._copy:
            super().commit(what, wait=True, draft=True)
            begun = dict.fromkeys(self._episode_arrays, int(what.episodes.max()))
            with h5py.File(Memory(self._memory.bytes, self._memory.size), "r") as source:
                copy_all(source, self._copy, self.output, True, begun)
            if self.last:
                with self.last.opened() as source:
                    carry_over(source, self._copy, but=[SLOTS])
            self._played = places(self._copy, [PLAYED])[PLAYED]
        self.output.sync()
        self.commit_seconds = time.perf_counter() - began

    def _put_state(self, slot: int, words: NDArray[np.int64]) -> int:
        return pack(words, self._copy)
