"""Finished traces side by side: what tells them apart, and their measures as one table."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.array_measures import Lacking
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.measures import history, measures, newest
from fastac.analysis.measuring import Measure
from fastac.analysis.own_measures import OwnMeasure, Wanted, several
from fastac.analysis.statistic_measures import usual_measure
from fastac.errors import InputError, require
from fastac.files import PathLike, expanded
from fastac.kernels.primitives import Floats
from fastac.language.parameters import checked, choice
from fastac.reports.ranking import levels
from fastac.reports.simulated import Simulated
from fastac.reports.text import label
from fastac.reports.typesetting import Sheet
from fastac.studies import frozen_results, given, index, overview, study_measure
from fastac.studies.frozen_results import offered
from fastac.studies.runs import found
from fastac.studies.setting_names import flattened, telling
from fastac.trace.reader import Trace

POOLED = ("seed", "replicas", "recording")
"""Traces that differ only in these sample the same thing."""
MAX_VALUES = 10**9
_OWN_COLUMNS = ("step", "replica", "diverged_at", "file")

Sources = PathLike | Trace | Simulated | Iterable["Sources"]
"""A study's folder, a trace or its file, or a list of those."""


class Result(NamedTuple):
    """One run among some `Results`."""

    values: dict[str, Any]
    """Its setting for each of `Results.names`; None where it has no such parameter."""
    trace: Trace
    """Its trace."""


class Results:
    """Finished runs side by side, from `fastac.results`. Iterate over it for each `Result`.

    Its tables take the measures to show, each as `compare` takes its `measure`.
    """

    def __init__(self, *sources: Sources) -> None:
        self.left_out: list[str] = []
        """A line on each run that failed, is unfinished or cannot be read."""
        self._swept: list[str] = []
        self._loose = 0
        self._own: dict[str, OwnMeasure] = {}
        traces = [trace for source in _each(sources) for trace in self._traces(source)]
        if not traces:
            raise InputError(
                "\n  ".join(["there is no finished run to read.", *self.left_out[:10]])
            )
        if len({trace.is_simulation for trace in traces}) > 1:
            raise InputError(
                "some of these are simulations, and some are learners' runs. To set a learned "
                "policy beside a rule, simulate it too, with its trace as the policy."
            )
        traces = _without_repeats(traces)
        flats = [flattened(trace.settings) for trace in traces]
        self.names = telling(traces, flats, self._swept, only_swept=self._loose == 1)
        """The settings that tell the runs apart."""
        self.runs = [
            Result({name: flat.get(name) for name in self.names}, trace)
            for flat, trace in zip(flats, traces, strict=True)
        ]
        """Each run, with its settings and its trace."""

    def _traces(self, source: PathLike | Trace) -> Iterator[Trace]:
        self._loose += 1
        if isinstance(source, Trace):
            traces = [source]
        elif not os.path.isdir(path := expanded(source)):  # noqa: PTH112 (Path's can raise)
            traces = [Trace(source)]
        elif (path / index.NAME).exists():
            yield from self._of_study(path)
            return
        else:
            traces = [Trace(file) for file in sorted(path.iterdir()) if _is_named_hdf5(file)]
        self._loose += 1
        for trace in traces:
            if trace.complete:
                yield trace
            else:
                self.left_out.append(f"{trace.name}: {_unfinished(trace)}")

    def _of_study(self, folder: Path) -> Iterator[Trace]:
        swept, runs, about = index.read(folder)
        try:
            self._own |= {repr(about): study_measure.restored(about)} if about else {}
        except (ValueError, TypeError, LookupError):
            raise InputError(f"the measure in {folder / index.NAME} is damaged.") from None
        self._swept += swept
        for run in runs:
            try:
                trace = found(folder / run["file"])
                cause = _unfinished(trace) if trace else run.get("error", "it has not been run.")
            except InputError as error:
                trace, cause = None, str(error)
            if trace and trace.complete:
                yield trace
            else:
                self.left_out.append(f"{label(run['values']) or run['file']}: {cause}")

    def __len__(self) -> int:
        return len(self.runs)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.runs)

    def __repr__(self) -> str:
        return (
            f"<Results of {len(self):,} runs that differ in {', '.join(self.names) or 'nothing'}>"
        )

    def pools(self) -> list[list[Result]]:
        """The runs grouped by setting. A group has one run for each seed."""
        pools: dict[str, list[Result]] = {}
        for run in self:
            pools.setdefault(index.identity(run.trace.settings, *POOLED), []).append(run)
        return list(pools.values())

    @property
    def measures(self) -> dict[str, OwnMeasure]:
        """Internal: the measures that the studies name, and those that they are made from."""
        found: dict[str, OwnMeasure] = {}
        for own in self._own.values():
            while isinstance(own, OwnMeasure):
                found.setdefault(own.label, own)
                own = own.of
        return found

    def own_measure(self) -> OwnMeasure | None:
        """Internal: the measure that the studies name or, for simulations, the usual one."""
        if not self._own and self.runs[0].trace.is_simulation:
            return OwnMeasure(usual_measure(run.trace for run in self))
        if len(self._own) > 1:
            raise InputError("these studies name different measures. Choose one with --measure.")
        return next(iter(self._own.values()), None)

    def text(self, *names: Wanted, statistic: str = "mean") -> str:
        """A row for each setting, with its seeds pooled, and a column for each measure."""
        return self._sheet(names, statistic).text()

    def to_markdown(self, *names: Wanted, statistic: str = "mean") -> str:
        """The table of `text`, in Markdown."""
        return self._sheet(names, statistic).markdown()

    def to_latex(self, *names: Wanted, statistic: str = "mean") -> str:
        """The table of `text`, in LaTeX. It needs booktabs and graphicx."""
        return self._sheet(names, statistic).latex()

    def _sheet(self, names: tuple[Wanted, ...], statistic: str) -> Sheet:
        statistic = checked("statistic", choice("mean", "median"), statistic)
        names = names or (self.own_measure() or next(iter(measures(self.runs[0].trace))),)
        blocks, shown = self._blocks(names, curves=False)
        ends = dict(zip((run.trace for run in self), blocks, strict=True))
        lines: list[overview.Line] = []
        for pool in self.pools():
            own = [ends[run.trace] for run in pool]
            at = np.concatenate([block.diverged_at for block in own])
            had = [name for name in shown if all(name in block.values for block in own)]
            values = {n: np.concatenate([block.values[n][-1] for block in own]) for n in had}
            for name in (name for name in had if may_lack(pool, shown[name])):
                values[name] = observed(values[name])
            lines.append((pool[0].values, len(at), int((at >= 0).sum()), values))
        settings = [name for name in self.names if name != "seed"]
        return overview.sheet(settings, [*shown.values()], lines, statistic)

    def to_pandas(self, *names: Wanted, curves: bool = False) -> Any:
        """A row for each replica of each run, at its end or, with `curves`, at each step.

        The columns are the settings, `seed`, `replica`, `step`, `diverged_at`, the measures
        that are named (by default all) and `file`.
        """
        pandas = require("pandas", "xarray")
        blocks, held = self._blocks(names, curves)
        sizes = [len(block.steps) * len(block.diverged_at) for block in blocks]
        about = pandas.DataFrame(
            {_column(name, held): value for name, value in run.values.items()}
            | {"seed": run.trace.settings["seed"], "file": run.trace.name}
            for run in self
        )
        table = about.take(np.repeat(np.arange(len(sizes)), sizes)).reset_index(drop=True)
        columns = [block.columns(held) for block in blocks]
        whole = {name: np.concatenate([part[name] for part in columns]) for name in columns[0]}
        files = table.pop("file")
        return table.assign(**whole, file=files)

    def to_xarray(self, *names: Wanted, curves: bool = True) -> Any:
        """The measures over each setting that varies, `step` (with `curves`) and `replica`.

        NaN marks what was not run or not recorded. A run fills the whole axis of a parameter
        that it does not have.
        """
        xarray = require("xarray", "xarray")
        blocks, held = self._blocks(names, curves)
        axes = {name: levels(run.values[name] for run in self) for name in self.names}
        steps = np.unique(np.concatenate([block.steps for block in blocks]))
        replicas = max(len(block.diverged_at) for block in blocks)
        grid = [len(axis) for axis in axes.values()]
        shape = (*grid, len(steps) if curves else 1, replicas)
        if (size := math.prod(shape) * len(held)) > MAX_VALUES:
            raise InputError(
                f"the dataset would hold {size:,} values, above the limit of {MAX_VALUES:,}. "
                "Name fewer measures, pass curves=False, or use to_pandas."
            )
        arrays = {name: np.full(shape, np.nan) for name in held}
        diverged_at = np.full((*grid, replicas), -1)
        for run, block in zip(self, blocks, strict=True):
            cell = [slice(None) if v is None else axes[n][v] for n, v in run.values.items()]
            rows = np.searchsorted(steps, block.steps) if curves else [0]
            own = slice(len(block.diverged_at))
            diverged_at[(*cell, own)] = block.diverged_at
            for name, values in block.values.items():
                arrays[name][tuple(cell)][..., rows, own] = values
        dims = [_column(name, held) for name in axes]
        dataset = xarray.Dataset(
            {name: ((*dims, "step", "replica"), values) for name, values in arrays.items()}
            | {"diverged_at": ((*dims, "replica"), diverged_at)},
            {dim: np.array(list(axis)) for dim, axis in zip(dims, axes.values(), strict=True)}
            | {"replica": np.arange(replicas)},
        )
        return dataset.assign_coords(step=steps) if curves else dataset.squeeze("step")

    def _blocks(
        self, names: tuple[Wanted, ...], curves: bool
    ) -> tuple[list["_Measured"], dict[str, Measure]]:
        """Each run's values, and the measures that any has."""
        if any(isinstance(name, list | tuple) for name in names):
            raise InputError('name measures one by one, as in to_pandas("loss", "reward_rate").')
        wanted = several(names, self.measures)
        for name in {own.label for own in wanted} & {*_OWN_COLUMNS, "seed"}:
            raise InputError(f"{name} is a column already. Give the measure another name.")
        blocks, held, refusals = {}, dict[str, Measure](), dict[str, InputError]()
        # Model by model, since only the last exact solution is kept.
        for i in sorted(range(len(self)), key=lambda i: problem(self.runs[i].trace)):
            run = LearningRun(self.runs[i].trace)
            own = {} if wanted else _without_play(run)
            for each in wanted or self._own.values():
                try:
                    own[each.label] = each.on(run, offered)
                except Lacking as error:
                    refusals[each.label] = error
            blocks[i], held = _block(run, own, curves), own | held
        for name in sorted(refusals.keys() - held.keys() if wanted else ()):
            raise refusals[name]
        order = [own.label for own in wanted] or [
            n for i in sorted(blocks) for n in blocks[i].values
        ]
        return [blocks[i] for i in range(len(self))], {name: held[name] for name in order}


def may_lack(pool: list[Result], measure: Measure) -> bool:
    """Whether NaN means only that a tally got nothing, which is neither good nor bad."""
    is_played = measure.array == frozen_results.NAME != measure.name
    is_sound = all(run.trace.diverged_at.max() < 0 for run in pool)
    return is_sound and (is_played or pool[0].trace.is_simulation)


def observed(values: Floats) -> Floats:
    """Without the replicas that have no value, unless that is all."""
    return values if (lacking := np.isnan(values)).all() else values[~lacking]


def _without_play(run: LearningRun) -> dict[str, Measure]:
    """Playing takes time, so it is done only when asked for by name."""
    return offered(run) if frozen_results.kept(run.trace) else measures(run)


def results(*sources: Sources) -> Results:
    """Gather finished runs, to tabulate their measures or take them to pandas or xarray.

    - `sources`: study folders, trace files or traces. It warns of any run that it leaves out.
    """
    loaded = Results(*sources)
    if loaded.left_out:
        head = f"{len(loaded.left_out):,} of the runs are left out:"
        warnings.warn("\n  ".join([head, *loaded.left_out[:10]]), stacklevel=2)
    return loaded


class _Measured(NamedTuple):
    steps: NDArray[np.int64]
    diverged_at: NDArray[np.int64]
    values: dict[str, Floats]
    """[step, replica]"""

    def columns(self, names: Iterable[str]) -> dict[str, NDArray[Any]]:
        replica, step = np.meshgrid(np.arange(len(self.diverged_at)), self.steps)
        own = {"replica": replica, "step": step, "diverged_at": self.diverged_at[replica]}
        measured = {name: self.values.get(name, np.full(step.shape, np.nan)) for name in names}
        return {name: values.ravel() for name, values in (own | measured).items()}


def _block(run: LearningRun, own: dict[str, Measure], curves: bool) -> _Measured:
    trace = run.trace
    histories = {name: history(run, m) for name, m in own.items() if curves and m.recorded(run)}
    end = 0 if trace.is_simulation else trace.steps
    steps = np.unique(np.concatenate([[end], *(at for at, _ in histories.values())]))
    values = {name: np.full((len(steps), trace.replicas), np.nan) for name in own}
    for name, (at, curve) in histories.items():
        values[name][np.searchsorted(steps, at), : curve.shape[1]] = curve
    for name, measure in own.items():
        if measure.array != frozen_results.NAME:
            values[name][-1] = newest(run, measure)
        elif not (earned := _earned(trace)).error:
            values[name][-1] = earned.of(measure)
    return _Measured(steps, trace.diverged_at, values)


def _earned(trace: Trace) -> frozen_results.Earned:
    return frozen_results.kept(trace) or frozen_results.earned(trace, frozen_results.Supplied())


def _column(name: str, measured: Iterable[str]) -> str:
    return f"set.{name}" if name in (*_OWN_COLUMNS, *measured) else name


def problem(trace: Trace) -> tuple[str, float]:
    """The model with its horizon, and the discount, which is infinite for average reward."""
    model, discount = trace.settings["model"], trace.settings["discount"]
    same = [model[key] for key in ("name", "parameters", "code", "tables")]
    return repr([*same, trace.settings.get("horizon")]), np.inf if discount is None else discount


def _each(sources: Iterable[Any]) -> Iterator[Any]:
    for source in sources:
        if given.is_model(source):
            raise InputError(
                "this is a model, not a run of one. Use `fastac run` or `fastac sweep` first."
            )
        if isinstance(source, str | os.PathLike | Trace):
            if str(source).lower().endswith(".toml"):
                raise InputError(f"{source} is a study. Give the folder that its sweep wrote.")
            yield source
        elif isinstance(source, Result | Simulated):
            yield source.trace
        elif isinstance(source, Mapping):
            raise InputError("give runs in a list, not in a dictionary: their settings name them.")
        elif (
            isinstance(source, Iterable)
            and not isinstance(source, type)
            and getattr(source, "shape", None) != ()
        ):
            yield from _each(source)
        else:
            raise InputError(
                "give the folder of a finished sweep, trace files, or what `fastac.run` returns."
            )


def _is_named_hdf5(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf5") and not path.name.startswith(".")


def _unfinished(trace: Trace) -> str:
    if trace.is_simulation:
        return trace.failure or "it has not reached its end."
    return trace.failure or f"it is at step {trace.steps_done:,} of {trace.steps:,}."


def _without_repeats(traces: list[Trace]) -> list[Trace]:
    """Under equal settings and seed, the smaller run's replicas are the larger's first ones."""
    kept: dict[str, Trace] = {}
    for trace in traces:
        key = index.identity(trace.settings, "replicas", "recording")
        if trace.replicas > kept.setdefault(key, trace).replicas:
            kept[key] = trace
    return list(kept.values())
