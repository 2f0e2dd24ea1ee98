"""Running the papers' experiments, and writing their traces, figures and claims."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from matplotlib.figure import Figure

from fastac.engine.commands import run
from fastac.engine.driver import Progress
from fastac.engine.simulation import checked_seed
from fastac.errors import Interrupted, RunError
from fastac.files import Destination, PathLike, expanded, refusing, writing
from fastac.language.parameters import checked, choice
from fastac.papers import claims_table, contents
from fastac.papers.experiment import Claim
from fastac.reports import style
from fastac.trace.compress import compress
from fastac.trace.reader import Trace


@dataclass(frozen=True, repr=False)
class Reproduction:
    """The papers' claims beside what was measured. Print it for a table."""

    claims: dict[str, list[Claim]]
    """The claims of each experiment."""
    traces: dict[str, Trace]
    """The trace of each run, by its name."""

    @property
    def in_range(self) -> bool:
        """Whether every result is where a correct engine lands. A paper's claim may still fail."""
        return all(claim.in_range for each in self.claims.values() for claim in each)

    def check(self) -> None:
        """Raise `RunError` if a result is outside its reference range."""
        strays = [f"{r['experiment']}: {r['claim']}" for r in self.records() if not r["in_range"]]
        if strays:
            raise RunError("\n  ".join(["these results left their reference range:", *strays]))

    def figure(self, name: str) -> Figure:
        """One experiment's figure, drawn afresh."""
        return contents.EXPERIMENTS[checked("name", choice(*self.claims), name)].figure(self.traces)

    def records(self) -> list[dict[str, Any]]:
        """A dictionary for each claim, as in claims.csv."""
        return claims_table.records(self.claims)

    def __repr__(self) -> str:
        return claims_table.text(self.claims)


def reproduce(
    names: str | Iterable[str] = (),
    out: PathLike | None = None,
    *,
    seed: int | str = 0,
    format: Literal["png", "svg", "pdf"] = "png",
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Rerun the papers' experiments, and judge their claims.

    - `names`: experiments, or `"gosavi"`, `"kimura"` or `"sutton"` for all of one. By default, all.
    - `out`: the folder for claims.md, claims.csv, a figure for each experiment, and traces/.
      Without it, nothing is written.
    - `format`: that of the figures: `"png"`, `"svg"` or `"pdf"`.
    """
    experiments = contents.find([names] if isinstance(names, str) else names)
    key = checked_seed(seed)
    kind = checked("format", choice(*style.FORMATS), format)
    runs = {name: given for each in experiments.values() for name, given in each.RUNS.items()}

    def carry_out() -> Reproduction:
        traces: dict[str, Trace] = {}
        try:
            for name, given in runs.items():
                traces[name] = run(**given, seed=key, threads=threads)
                if progress:
                    progress(len(traces), len(runs))
        except Interrupted:  # its message is about one run
            raise Interrupted("Stopped. Nothing was written.") from None
        return Reproduction({name: [*e.claims(traces)] for name, e in experiments.items()}, traces)

    if out is None:
        return carry_out()
    folder = expanded(out)
    figures = {name: f"{name}.{kind}" for name in experiments}
    files = {name: folder / "traces" / f"{name}.h5" for name in runs}
    others = [folder / "claims.csv", *(folder / file for file in figures.values()), *files.values()]
    # Every refusal comes before the work, and holding claims.md keeps a second writer out.
    with _folders(others), writing(folder / "claims.md", overwrite) as page:
        for path in others:
            Destination(path, overwrite).check()
        found = carry_out()
        for name, path in files.items():
            found.traces[name] = compress(found.traces[name], path, overwrite=overwrite)
        for name, file in figures.items():
            style.save(found.figure(name), folder / file, overwrite)
        with writing(folder / "claims.csv", overwrite) as table:
            claims_table.write_csv(found.claims, table)
        page.write_text(claims_table.markdown(found.claims, figures, key), "utf-8")
    return found


@contextlib.contextmanager
def _folders(files: list[Path]) -> Iterator[None]:
    """Make the folders that `files` need, and take away again those that stay empty."""
    with contextlib.ExitStack() as undo:
        for folder in sorted({parent for file in files for parent in file.parents}):
            with refusing(f"cannot make the folder {folder}", if_taken="it is a file"):
                if not folder.is_dir():
                    folder.mkdir()
                    undo.callback(_remove_if_empty, folder)
        yield


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
