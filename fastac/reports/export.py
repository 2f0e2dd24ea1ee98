"""`fastac export`: a trace as a tidy CSV table or as NumPy's NPZ, a piece at a time."""

import codecs
import json
import math
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.sampler import PIECE, Rows, Sampler
from fastac.errors import InputError
from fastac.files import PathLike, expanded, size_text, spare, writing
from fastac.language.parameters import checked, count
from fastac.reports.text import cell
from fastac.trace import tables
from fastac.trace.episodes import EPISODES
from fastac.trace.holding import holding
from fastac.trace.reader import Trace

if TYPE_CHECKING:
    from fastac.analysis.own_measures import Wanted

LINES = 1 << 15
"""Formatted at a time: few enough to stay in cache."""
STRETCH = 1 << 16
"""Rows whose steps are read at a time."""


class _Variable(NamedTuple):
    """An array or a measure, as it is written."""

    name: str
    axes: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    blocks: Iterable[tuple[Any, Iterable[Any]]]
    """In order: the labels of a stretch of its first axis, and that stretch in pieces."""
    meaningful: Callable[[NDArray[Any], int], Any] = lambda values, first: slice(None)


def export(
    trace: PathLike | Trace,
    out: PathLike,
    *,
    arrays: tables.Names | None = None,
    measure: "Wanted | Sequence[Wanted] | None" = None,
    rows: int | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a run's history as a tidy .csv table or as NumPy's .npz, and return the path.

    The suffix of `out` chooses the format. A simulation is written whole, slice by slice of time.

    - `arrays`: the names of the arrays to write, such as `["J", "peak_H"]`. By default it writes
      all, or none if there is a `measure`.
    - `measure`: a measure or a list of them, as `fastac.compare` takes them.
    - `rows`: write at most this many of the recorded rows, evenly spread over the logarithm of the
      step. With 1, it is the last row alone.
    """
    if (kind := expanded(out).suffix.lower()) not in (".csv", ".npz"):
        raise InputError(f"cannot write {out}: an export's name must end in .csv or .npz.")
    spare(out, trace)
    with holding((run := Sampler(trace)).trace):
        if not run.trace.is_simulation:
            _export(run, out, arrays, measure, rows, overwrite)
        elif arrays is None and not measure and rows is None:
            with writing(out, overwrite) as draft, draft.open("wb") as file:
                _write_slices(run.trace, file, kind == ".csv")
        else:
            raise InputError(
                "a simulation is exported whole: give no --arrays, --measure or --rows."
            )
    return expanded(out)


def _export(
    run: Sampler, out: PathLike, arrays: Any, measure: Any, rows: Any, overwrite: bool
) -> None:
    most = run.trace.rows if rows is None else checked("rows", count(1), rows)
    kept = None if most >= run.trace.rows else run.rows(most)[-most:]
    measured = [] if measure is None else [*_measured(run.trace, measure, kept)]
    names = [] if measured and arrays is None else tables.chosen(run.trace, arrays)
    variables = [*(_array(run, name, kept) for name in names), *measured]
    is_text = expanded(out).suffix.lower() == ".csv"
    taken = {"settings", *names, *(axis for each in variables for axis in each.axes)}
    for name in taken & {each.name for each in measured}:
        raise InputError(f"the export has another {name}. Leave that out, or rename the measure.")
    with writing(out, overwrite) as draft:
        numbers = sum(math.prod(each.shape) for each in variables if "step" in each.axes)
        least, free = numbers * (12 if is_text else 4), shutil.disk_usage(draft.parent).free
        if least > free:
            raise InputError(
                f"{out} needs over {size_text(least)}, but its disk has {size_text(free)} free. "
                "Shrink it with --arrays or --rows."
            )
        with draft.open("wb") as file:
            if is_text:
                _write_csv(run.trace, variables, file)
            else:
                steps = [_array(run, "step", kept)] * ("step" in taken)
                _write_npz(run.trace, [*steps, *variables], file)


def _write_slices(trace: Trace, file: IO[bytes], as_text: bool) -> None:
    """Each statistic's weight and total, in each slice of time and each replica."""
    from fastac.analysis.simulated_run import SimulatedRun

    run = SimulatedRun(trace)
    edges, names = np.r_[0, run.marks[: run.passed]], [*run.statistics]
    if not as_text:
        weight, total = np.stack([run.slices(name) for name in names], axis=1)
        np.savez(file, statistic=names, edges=edges, weight=weight, total=total)
        return
    file.write(codecs.BOM_UTF8 * (not "".join(names).isascii()))
    file.write(b"statistic,replica,from,to,weight,total\n")
    for name in names:
        for replica, own in enumerate(np.stack(run.slices(name), axis=1)):
            lines = zip(edges.tolist(), edges[1:].tolist(), *own.tolist(), strict=False)
            start = b"%s,%d," % (cell(name), replica)
            file.writelines(start + b"%r,%r,%r,%r\n" % line for line in lines)


def _array(run: Sampler, name: str, rows: Rows | None) -> _Variable:
    trace = run.trace
    axes, meaningful = tables.axes_of(trace, name), partial(tables.meaningful, trace, name)
    if name in trace:
        history = trace[name]
        blocks = (
            (steps, [steps] if name == "step" else run.pieces(name, some, history.shape[1]))
            for some, steps in _stretches(run, rows, STRETCH)
        )
        shape = history.shape if rows is None else (len(rows), *history.shape[1:])
        return _Variable(name, axes, shape, history.dtype, blocks, meaningful)
    labels = [trace.labels(axis) for axis in axes]
    pieces = trace.episode_blocks(name) if name in EPISODES else [trace[name]]
    dtype = np.dtype(EPISODES.get(name, "<i8"))
    return _Variable(name, axes, (*map(len, labels),), dtype, [(labels[0], pieces)], meaningful)


def _measured(trace: Trace, given: Any, rows: Rows | None) -> Iterator[_Variable]:
    # These take as long to import as a small trace takes to write.
    from fastac.analysis.learning_run import LearningRun
    from fastac.analysis.measures import find, newest
    from fastac.analysis.own_measures import several

    run, dtype = LearningRun(trace), np.dtype("<f8")

    def blocks(measure: Any, replicas: int) -> Iterator[Any]:
        for some, steps in _stretches(run, rows, max(PIECE // replicas, 1)):
            yield steps, [measure.values(run, some, replicas)]

    for measure in (find(run, each) for each in several(given)):
        if replicas := measure.recorded(run):
            axes = "step", "replica" if replicas == trace.replicas else "kept_replica"
            shape = trace.rows if rows is None else len(rows), replicas
            yield _Variable(measure.name, axes, shape, dtype, blocks(measure, replicas))
        else:
            ends = [(trace.labels("replica"), [newest(run, measure)])]
            yield _Variable(measure.name, ("replica",), (trace.replicas,), dtype, ends)


def _stretches(run: Sampler, rows: Rows | None, most: int) -> Iterator[tuple[Rows, Any]]:
    """Some rows at a time, with their steps."""
    total = run.trace.rows if rows is None else len(rows)
    for first in range(0, total, most):
        span = slice(first, min(first + most, total))
        some = np.arange(span.start, span.stop) if rows is None else rows[span]
        yield some, run.trace.step[span] if rows is None else run.steps(some)


def _write_npz(trace: Trace, variables: list[_Variable], file: IO[bytes]) -> None:
    axes = {axis for each in variables for axis in each.axes} - {"step"}
    small = {"settings": np.array(json.dumps(trace.settings))}
    small |= {axis: trace.labels(axis) for axis in axes}
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in sorted(small.items()):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                plain = values.astype(str) if values.dtype == object else values
                np.lib.format.write_array(member, plain, allow_pickle=False)
        for each in variables:
            name = re.sub(r"[/\\]", "_", each.name)  # or unzipping would take it for a path
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                about = {"descr": each.dtype.str, "shape": each.shape, "fortran_order": False}
                np.lib.format.write_array_header_1_0(member, about)
                for _, pieces in each.blocks:
                    member.writelines(np.ravel(piece).view(np.uint8).data for piece in pieces)


def _arrow(values: NDArray[Any] | list[bytes]) -> Any:
    """Numbers or texts as Arrow holds them. `pyarrow.array` would import pandas, which is slow."""
    import pyarrow as pa

    if isinstance(values, list):
        kind, buffers = pa.large_string(), [np.cumsum([0, *map(len, values)]), b"".join(values)]
    else:
        kind, buffers = pa.from_numpy_dtype(values.dtype), [np.ascontiguousarray(values)]
    return pa.Array.from_buffers(kind, len(values), [None, *map(pa.py_buffer, buffers)])


def _cells(values: NDArray[Any]) -> Any:
    """A number becomes the shortest text that reads back as it, six times as fast as by `repr`."""
    return _arrow([*map(cell, values)] if values.dtype == object else values).cast("large_string")


def _write_csv(trace: Trace, variables: list[_Variable], file: IO[bytes]) -> None:
    from pyarrow.compute import binary_join_element_wise as joined

    names, columns = [each.name for each in variables], tables.header(v.axes for v in variables)
    labels = {axis: trace.labels(axis) for each in variables for axis in each.axes[1:]}
    texts = [names, columns, *(v.tolist() for v in labels.values() if v.dtype == object)]
    if not all(text.isascii() for some in texts for text in some):
        file.write(codecs.BOM_UTF8)  # without it, Excel garbles accents
    file.write(b",".join(map(cell, columns)))
    inside = {axis: _cells(values) for axis, values in labels.items()}
    for each in variables:
        opening, blank, comma = _arrow([b"\n" + cell(each.name), b"", b","])
        for leading, pieces in each.blocks:
            axes = [_cells(leading), *(inside[axis] for axis in each.axes[1:])]
            for at, values in _kept(each, pieces):
                where = map(_arrow, np.unravel_index(at, [len(axis) for axis in axes]))
                taken = (axis.take(i) for axis, i in zip(axes, where, strict=True))
                own = dict(zip(tables.columns_of(each.axes), taken, strict=True))
                middle = (own.get(column, blank) for column in columns[1:-1])
                _, ends, text = joined(opening, *middle, _cells(values), comma).buffers()
                file.write(text[: np.frombuffer(ends, np.int64)[len(values)]])
    file.write(b"\n")


def _kept(variable: _Variable, pieces: Iterable[Any]) -> Iterator[tuple[Rows, NDArray[Any]]]:
    """The values that get a line, after their flat positions."""
    done = 0
    for piece in map(np.ravel, pieces):
        for values in np.split(piece, range(LINES, len(piece), LINES)):
            kept = variable.meaningful(values, done)
            if len(at := np.arange(done, done + len(values))[kept]):
                yield at, values[kept]
            done += len(values)
