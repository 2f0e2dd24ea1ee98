"""Running the papers' experiments, and writing their traces, figures and claims."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from fastac.analysis import style
from fastac.driver import Progress, run
from fastac.errors import InputError, Interrupted, RunError
from fastac.files import Destination, PathLike
from fastac.parameters import checked, choice, count
from fastac.studies.papers import catalog, tables
from fastac.studies.papers.experiment import Claim
from fastac.trace.reader import Trace


@dataclass(frozen=True, repr=False)
class Reproduction:
    claims: dict[str, list[Claim]]
    """By experiment."""
    traces: dict[str, Trace]
    """By run."""

    @property
    def in_range(self) -> bool:
        """Whether every result is where a correct engine lands. A paper's claim may still fail."""
        return all(claim.in_range for each in self.claims.values() for claim in each)

    def check(self) -> None:
        """Raise RunError if a result is outside its reference range."""
        strays = [f"{r['experiment']}: {r['claim']}" for r in self.records() if not r["in_range"]]
        if strays:
            raise RunError("\n  ".join(["these results left their reference range:", *strays]))

    def figure(self, name: str) -> Figure:
        """One experiment's figure, drawn afresh."""
        return catalog.EXPERIMENTS[checked("name", choice(*self.claims), name)].figure(self.traces)

    def records(self) -> list[dict[str, Any]]:
        """The rows of claims.csv."""
        return tables.records(self.claims)

    def __repr__(self) -> str:
        return tables.text(self.claims)


def reproduce(
    names: str | Iterable[str] = (),
    out: PathLike | None = None,
    *,
    seed: int | str = 0,
    format: str = "png",
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Run the papers' experiments and judge their claims. With no `out`, all stays in memory.

    names      experiments, or "gosavi" or "kimura" for all of one paper; by default, all
    out        the folder for claims.md, claims.csv, a figure for each experiment, and traces/
    format     of the figures: "png", "svg" or "pdf"
    progress   told the runs done and their total
    """
    experiments = catalog.find([names] if isinstance(names, str) else names)
    key, kind = checked("seed", count(0, 2**128), seed), checked("format", _FORMAT, format)
    runs = {name: given for experiment in experiments for name, given in experiment.runs.items()}
    figures = {experiment.name: f"{experiment.name}.{kind}" for experiment in experiments}
    files = {name: f"traces/{name}.h5" for name in runs}

    def carry_out(folder: Path | None) -> Reproduction:
        traces: dict[str, Trace] = {}
        for name, given in runs.items():
            traces[name] = run(
                **given, seed=key, out=folder and folder / files[name], threads=threads
            )
            if progress:
                progress(len(traces), len(runs))
        return Reproduction({e.name: list(e.claims(traces)) for e in experiments}, traces)

    if out is None:
        return carry_out(None)
    folder = Path(out).expanduser()
    outputs = [*files.values(), *figures.values(), "claims.csv", "claims.md"]
    with _writing_all(folder, outputs, overwrite) as draft:
        found = carry_out(draft)
        for name, file in figures.items():
            style.render(found.figure(name), draft / file, kind)
        # Spreadsheets need the mark to read the Greek letters.
        (draft / "claims.csv").write_text(tables.as_csv(found.claims), "utf-8-sig")
        (draft / "claims.md").write_text(tables.markdown(found.claims, figures, key), "utf-8")
    return Reproduction(found.claims, {name: Trace(folder / file) for name, file in files.items()})


_FORMAT = choice(*style.FORMATS)


@contextlib.contextmanager
def _writing_all(folder: Path, files: list[str], overwrite: bool) -> Iterator[Path]:
    """A folder to write `files` in. They move to `folder` only once all of them are there."""
    places = sorted({(folder / file).parent for file in files})
    new = [p for p in (*reversed(folder.parents), *places) if not os.path.lexists(p)]
    try:
        for place in places:
            place.mkdir(parents=True, exist_ok=True)
        for file in reversed(files):
            Destination(folder / file, overwrite).check()
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as name:
            (Path(name) / "traces").mkdir()
            yield Path(name)
            for file in files:
                with Destination(folder / file, overwrite) as destination:
                    shutil.move(Path(name) / file, destination.draft)
                    destination.publish()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot write in {folder}: {cause}.") from None
    except Interrupted:  # its advice is to resume a draft that is gone
        raise Interrupted("Stopped. Nothing was written.") from None
    finally:
        for place in reversed(new):
            with contextlib.suppress(OSError):  # it stays unless it is empty
                place.rmdir()
