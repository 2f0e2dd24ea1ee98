"""Reading a trace: finished, killed or still being written. Nothing in a file is ever run."""

import contextlib
import json
import os
import warnings
from collections import deque
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from fastac.errors import InputError, unknown
from fastac.files import PathLike, expanded, refusing
from fastac.models.mdp import FiniteMDP, quoted
from fastac.trace.checksums import Checked, Cut, listed_rows, whole_sum
from fastac.trace.episodes import EPISODES, episode_arrays, stored_words
from fastac.trace.format import (
    FORMAT,
    RESERVED,
    Header,
    failure_text,
    is_well_formed,
    model_digest,
    seal,
    sealed_texts,
    short_names,
)
from fastac.trace.history import History, scales_of
from fastac.trace.holding import held_file
from fastac.trace.migration import brought_up_to_date, migrate
from fastac.trace.raw_io import Disk, Memory
from fastac.trace.states import StoredState, columns_of

_NOT_SERIES = ("diverged_at", *EPISODES)
_TRIES = 5
"""A live run may commit in the middle of a read, which then starts again."""
_SYMPTOMS = OSError, LookupError, RuntimeError, ValueError, TypeError, OverflowError


class StoredTrace:
    """What a file holds, as far as it was committed when this was opened.

    No file stays open between reads. Users meet it as `Trace`, which can also convert itself.
    """

    def __init__(self, source: PathLike | NDArray[np.uint8], name: str | None = None) -> None:
        """`name` is what messages call it, if not `source`."""
        self.path: Path | None = None
        if isinstance(source, np.ndarray):
            self._bytes, self.name = source, "the trace"
        elif not isinstance(source, str | os.PathLike):
            raise InputError("give one trace: what `fastac.run` returns, or the path of its file.")
        else:
            self.path = expanded(source).absolute()
            self.name = name or os.fspath(source)
        self.rows = 0
        with self.opened() as file:
            self.attributes = sealed_texts(file.attrs)
            self.settings: dict[str, Any] = json.loads(self.attributes["settings"])
            self.state_layout: dict[str, Any] = json.loads(self.attributes["state_layout"])
            self.versions: dict[str, str] = json.loads(self.attributes["versions"])
            self.stretches: list[dict[str, Any]] = json.loads(self.attributes["stretches"]) or [
                {"step": 0, "versions": self.versions}
            ]
            self._checksums = json.loads(self.attributes["checksums"])
            shapes = self._shapes(file)
            self._seal = seal(self.attributes | {"fastac_format": file.attrs["fastac_format"]})
            self._header = header = self._newest(file, self._seal)[1]
            if not is_well_formed(self.settings):
                raise self._damaged("its settings are not as fastac writes them")
            migrate(self.settings, self.state_layout)
            self.steps_done, rows = header.step, header.rows
            self.complete = self.steps_done == self.steps
            if not self.complete and self._has_damaged_header(file):
                warnings.warn(
                    f"{self.name} has a damaged checkpoint header. The other checkpoint, at step "
                    f"{header.step:,}, is sound, but may be the older.",
                    stacklevel=3,
                )
            self._last_row = int(file["step"][rows - 1])
            failure = failure_text(file["checkpoint/failure"][:].tobytes(), bool(self._checksums))
            self.failure = None if self.complete else failure
            self._axes = [
                name
                for name, shape in shapes.items()
                if len(shape) == 1 and name not in _NOT_SERIES
            ]
            # Whatever else has as many rows was added by the user.
            recordable = (
                () if self._checksums else {p.rpartition(".")[2] for p in self.state_layout}
            )
            self.names: tuple[str, ...] = tuple(
                name
                for name, shape in shapes.items()
                if len(shape) > 1 and shape[0] == shapes["step"][0]
                if name in self._checksums.get("histories", {}) or name in recordable
                if name not in RESERVED
            )
        kept = episode_arrays(self.settings["keep_episodes"], self.names)
        self.episode_arrays = kept if self._checksums else kept[:1]
        """Internal: those that the file has, by episode."""
        self.rows = rows
        self._histories: dict[str, History] = {}

    def _shapes(self, file: h5py.File) -> dict[str, tuple[int, ...]]:
        """Those at the root. HDF5 lets a dataset stand for other files, which are never read."""
        links: dict[bytes, int] = {}
        order = h5py.h5.ITER_NATIVE  # HDF5 before version 2 crashes as it sorts a damaged group
        file.id.links.visit(lambda name, of: links.update({name: of.type}), info=True, order=order)
        shapes = {}
        for name, kind in sorted(links.items()):
            if b"/" in name and not self.path:  # what is in memory is of our own making
                continue
            item = h5py.h5o.open(file.id, name) if kind == h5py.h5l.TYPE_HARD else None
            elsewhere = kind == h5py.h5l.TYPE_EXTERNAL
            if isinstance(item, h5py.h5d.DatasetID):
                if b"/" not in name:
                    shapes[name.decode()] = item.shape or ()
                elsewhere = bool(self.path) and _is_elsewhere(item.get_create_plist())
            if elsewhere:
                raise self._damaged(f"its {quoted(name.decode())} refers to another file")
        return shapes

    @contextlib.contextmanager
    def opened(self) -> Iterator[h5py.File]:
        """Internal: the HDF5 file, read-only. What goes wrong inside is reported as damage."""
        try:
            if held := held_file(self):
                yield held
                return
            with refusing(f"cannot read {self.name}"):
                medium = (
                    Disk(self.path, "r") if self.path else Memory(self._bytes, len(self._bytes))
                )
            with medium, h5py.File(medium, "r") as file:
                self._recognise(file)
                yield file
        except InputError:
            raise
        except _SYMPTOMS as error:
            if "signature not found" in str(error):
                raise InputError(f"{self.name} is not a fastac trace: it is not HDF5.") from None
            cause = "it is cut short" if "truncated file" in str(error) else str(error)
            raise self._damaged(cause) from None

    def _recognise(self, file: h5py.File) -> None:
        number = file.attrs.get("fastac_format")
        if not isinstance(number, np.integer):
            raise InputError(f"{self.name} is HDF5, but not a fastac trace.")
        if not 0 < number <= FORMAT:
            raise InputError(
                f"{self.name} has trace format {number}, and this fastac reads up to {FORMAT}. "
                "Upgrade fastac."
            )
        if self.rows and not self._is_same_run(file):
            raise InputError(f"{self.name} was replaced after it was opened. Open it again.")

    def _is_same_run(self, file: h5py.File) -> bool:
        """Whether the file still begins with this trace's rows. It may have been extended."""
        now, then = file.attrs["settings"], self.attributes["settings"]
        return (
            (now == then or json.loads(now) | {"steps": self.steps} == json.loads(then))
            and file["committed"][()] >= self.rows
            and file["step"][self.rows - 1] == self._last_row
        )

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"{self.name} is damaged: {cause}.")

    @property
    def steps(self) -> int:
        """How many steps each replica is to take. A simulation counts none, and has 2^52."""
        return int(self.settings["steps"])

    @property
    def replicas(self) -> int:
        """How many independent copies of the run there are."""
        return int(self.settings["replicas"])

    @property
    def age(self) -> int:
        """What `k` in the learner's formulas was at step 0: above 0 only with `start_from`."""
        return int(self.settings.get("start_from", {}).get("age", 0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """There is nothing to close, but `with fastac.open(...)` is a natural thing to write."""

    def __contains__(self, name: str) -> bool:
        return name in self.names or name == "step"

    def __iter__(self) -> Iterator[str]:
        return iter(("step", *self.names))

    def __getitem__(self, name: str) -> Any:
        if name in _NOT_SERIES and name not in self:
            return getattr(self, name)
        if name not in self:
            raise KeyError(str(unknown("array", name, [*self, *_NOT_SERIES])))
        if name not in self._histories:
            with self.opened() as file:
                cut = self._checksums.get("histories", {}).get(name)
                axes = cut["axes"] if cut else scales_of(file[name])
                self._histories[name] = History(self.reading, file[name], self.rows, axes)
        return self._histories[name]

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Any]:
        """Internal: a history, held open for many reads, which are checked."""
        with self.opened() as file:
            # Not those of `self`: the file may have been extended, and cut into other pieces.
            attributes = self.attributes if held_file(self) else sealed_texts(file.attrs)
            cuts = json.loads(attributes["checksums"]).get("histories", {})
            if name not in cuts:
                yield file[name]
                return
            header = self._header if attributes == self.attributes else self._newest(file)[1]

            def damaged(rows: list[int]) -> InputError:
                cause = f"in {name}, {listed_rows(rows)} not match the checksums"
                return self._damaged(f"{cause}. Other rows can be read")

            tail = header.tails[[*cuts].index(name)]
            yield Checked(file[name], Cut(**cuts[name]), header.rows, tail, damaged)

    def fixed(self, name: str) -> NDArray[Any]:
        """Internal: a dataset that never changes: an axis's labels, or a table of the model's."""
        with self.opened() as file:
            dataset = file[name]
            values: NDArray[Any] = dataset.asstr()[:] if dataset.dtype == object else dataset[:]
        if name in self._checksums.get("fixed", ()):
            self._check(name, whole_sum(values), self._checksums["fixed"][name])
        return values

    def _check(self, name: str, found: int, stored: int) -> None:
        if self._checksums and found != stored:
            raise self._damaged(f"its {name} does not match its checksum")

    def verify(self) -> None:
        """Check the whole file. If any of it is damaged, an `InputError` says what."""
        causes = []
        for pieces in (
            *(self[name].blocks() for name in self),
            *(map(self.fixed, [name]) for name in self._checksums.get("fixed", ())),
            self.episode_words(),
            (self.diverged_at for _ in [0]),
            map(self.checkpoint, [[]]),
        ):
            try:
                deque(pieces, 0)
            except InputError as error:
                causes.append(str(error))
        if causes:
            raise InputError("\n".join(causes))

    def __getattr__(self, name: str) -> Any:
        if "_histories" not in vars(self) or name not in self:
            raise AttributeError(f'the trace has no "{name}"')
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def labels(self, axis: str) -> NDArray[Any]:
        """The labels along an axis, such as "state"."""
        if axis not in self._axes:
            raise unknown("axis", axis, self._axes)
        return np.asarray(self["step"]) if axis == "step" else self.fixed(axis)

    @cached_property
    def diverged_at(self) -> NDArray[np.int64]:
        """For each replica, the step at which its numbers overflowed, or -1 if they did not."""
        with self.opened() as file:
            steps = file["diverged_at"][:]
        steps = np.where(steps > self.steps_done, -1, steps)
        self._check("diverged_at", whole_sum(steps), self._header.diverged_sum)
        return steps

    def episode_words(self) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """Internal: (first episode, words[episode, each of `episode_arrays`, replica])."""
        checksum, ended = 0, None
        if self.settings.get("revisit"):  # it may begin an episode late, so lengths do not add up
            ended = self["episodes"][-1] if self.complete else self.final("episodes")
        with self.opened() as file:
            # The file may hold episodes that ended after this trace's last commit.
            ahead = not self.complete or file.attrs["settings"] != self.attributes["settings"]
            datasets = [file[name] for name in self.episode_arrays]
            for first, words in stored_words(datasets, self.steps_done if ahead else None, ended):
                if self._checksums:
                    begun = max(self._header.episodes - first, 0)
                    words[begun:], checksum = 0, crc32(words[:begun], checksum)
                yield first, words
        self._check(" or ".join(EPISODES), checksum, self._header.episodes_sum)

    @cached_property
    def mdp(self) -> FiniteMDP | None:
        """The model's tables, or None if it is a simulator."""
        if not self.settings["model"]["tables"]:
            return None
        mdp = self.read_tables()
        if model_digest(mdp) != self.settings["model"]["tables"]:
            raise self._damaged("its model does not match its checksum")
        return mdp

    def read_tables(self) -> FiniteMDP:
        with self.opened() as file:
            arrays: dict[str, Any] = {
                name: self.fixed(f"model/{name}")
                for name in file["model"]
                if name in FiniteMDP.__dataclass_fields__
            }
            return FiniteMDP(**arrays | {"terminal": arrays["terminal"].view(bool)})

    @cached_property
    def state_paths(self) -> dict[str, str]:
        """Internal: each array's path, by name. The run's own comes first, then the learner's."""
        return short_names(self.state_layout) | {p: p for p in self.state_layout if "." not in p}

    def final(self, name: str) -> NDArray[Any]:
        """The latest values of an array such as "H", recorded or not, as [replica, ...]."""
        path = name if name in self.state_layout else self.state_paths.get(name)
        if path is None:
            raise unknown("array", name, self.state_paths)
        _, header, arrays = self.checkpoint([path])
        if self.complete and header.step != self.steps_done:
            raise InputError(f"{self.name} was extended after it was opened. Open it again.")
        return arrays[path]

    def checkpoint(self, paths: list[str]) -> tuple[int, Header, dict[str, NDArray[Any]]]:
        """Internal: the last checkpoint's slot, its header, and some arrays of its state."""
        for _ in range(_TRIES):
            with self.opened() as file:
                slot, header = self._newest(file)
                checksum, arrays = self._read_state(StoredState(file, slot), paths)
                if checksum == header.checksum:
                    return slot, header, arrays
                if self._newest(file) == (slot, header):
                    break
        raise self._damaged("its checkpoint does not match its checksum")

    def state_for(
        self, paths: Collection[str], owner: str = ""
    ) -> tuple[int, Header, dict[str, NDArray[Any]]]:
        """Internal: `checkpoint` of the arrays under `owner`, for a run that has these `paths`."""
        slot, header, arrays = self.checkpoint(
            [p for p in self.state_layout if p.startswith(owner)]
        )
        if '"role"' not in self.attributes["state_layout"]:
            arrays = brought_up_to_date(arrays, paths, self.settings)
        return slot, header, arrays

    def _read_state(self, state: StoredState, paths: list[str]) -> tuple[int, dict[str, Any]]:
        fields = {path: self.state_layout[path] for path in paths}
        arrays = {p: np.empty((self.replicas, *f["shape"]), f["dtype"]) for p, f in fields.items()}
        for group, found in state.through([*map(columns_of, fields.values())]):
            for array, words in zip(arrays.values(), found, strict=True):
                array[group] = words.reshape(len(words), *array.shape[1:]).view(array.dtype)
        return state.checksum, arrays

    def _newest(self, file: h5py.File, sealed: int | None = None) -> tuple[int, Header]:
        """The latest slot whose header is sound and agrees with the row counter."""
        sealed = seal(file.attrs) if sealed is None else sealed
        for _ in range(_TRIES):  # HDF5 reads a dataset afresh each time it is looked up
            committed, words = file["committed"][()], file["checkpoint/header"][:]
            headers = enumerate(Header.read(own, sealed) for own in words)
            found = [(slot, each) for slot, each in headers if each and 0 < each.rows == committed]
            if found:
                return max(found, key=lambda item: item[1].step)
        raise self._damaged("no checkpoint matches its settings and its row counter")

    def _has_damaged_header(self, file: h5py.File) -> bool:
        sealed = self._seal
        looks = (file["checkpoint/header"][:] for _ in range(_TRIES))
        return all(any(w.any() and not Header.read(w, sealed) for w in words) for words in looks)

    def __repr__(self) -> str:
        model, learner = self.settings["model"]["name"], self.settings["learner"]["name"]
        done = f"{self.steps_done:,}" + ("" if self.complete else f" of {self.steps:,}")
        return (
            f"<Trace of {learner} on {model}: {done} steps, {self.replicas:,} replicas, "
            f"{self.rows:,} rows of {', '.join(self.names)}>"
        )


def _is_elsewhere(storage: Any) -> bool:
    return bool(storage.get_external_count() or storage.get_layout() == h5py.h5d.VIRTUAL)
