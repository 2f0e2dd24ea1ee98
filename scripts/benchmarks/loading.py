"""Loading a large model from each format, beside the fastest plain way to read the same file.

Those ways make a table or arrays, and no model. So most are also timed with the steps that make a
checked model. Each reader runs in a fresh process, so its time includes its imports and its
peak memory is its own. CPU time adds up all threads.
"""

import argparse
import gzip
import importlib.util
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

READERS = {
    "fastac": "from fastac.models.readers import read; read(path)",
    "pandas.read_csv": "import pandas; pandas.read_csv(path)",
    "pandas.read_csv, then a model": """
import pandas
from fastac.models.mdp import FiniteMDP
table = pandas.read_csv(path)
both, states = pandas.factorize(pandas.concat([table.pop("state"), table.pop("next_state")]))
action, actions = pandas.factorize(table.pop("action"))
FiniteMDP.from_transitions(
    states, actions, state=both[: len(table)], action=action, next_state=both[len(table) :], **table
)""",
}
FASTAC, _, PANDAS_MODEL = READERS.values()
IMPORT = "from fastac.models.readers import read; "
FRAME = "import pandas; table = pandas.read_pickle(path)"
MATLAB_MODEL = """
import numpy, scipy.io, scipy.sparse
from fastac.models.mdp import FiniteMDP
found = scipy.io.loadmat(path)
P, R = scipy.sparse.vstack(found["P"].ravel()).tocoo(), found["R"]
action, state = numpy.divmod(P.row, len(R))
FiniteMDP.from_transitions(
    *R.shape, state=state, action=action, next_state=P.col, probability=P.data,
    reward=R[state, action],
)"""
JSON_MODEL = """
import json, numpy
from fastac.models.mdp import FiniteMDP
records = json.load(open(path))
table = {name: numpy.array([record[name] for record in records]) for name in records[0]}
states = max(table["state"].max(), table["next_state"].max()) + 1
FiniteMDP.from_transitions(states, table["action"].max() + 1, **table)"""
OTHERS = {
    "model.csv.gz": {"fastac": FASTAC, "pandas.read_csv": READERS["pandas.read_csv"]},
    "two files.csv": {
        "fastac": IMPORT + "read(path, path + '.rewards')",
        "pandas.read_csv and merge": "import pandas; "
        "pandas.read_csv(path).merge(pandas.read_csv(path + '.rewards'), how='left')",
    },
    "DataFrame.pickle": {
        "fastac": f"{FRAME}; {IMPORT}read(table)",
        "pandas.factorize, then a model": PANDAS_MODEL.replace("read_csv", "read_pickle"),
    },
    "sparse cells.mat": {
        "fastac": FASTAC,
        "scipy.io.loadmat": "import scipy.io; scipy.io.loadmat(path)",
        "scipy.io.loadmat, then a model": MATLAB_MODEL,
    },
    "a tenth.json": {
        "fastac": FASTAC,
        "json.load": "import json; json.load(open(path))",
        "json.load, then a model": JSON_MODEL,
    },
    "a hundredth.xlsx": {
        "fastac": FASTAC,
        "pandas.read_excel": "import pandas; pandas.read_excel(path)",
    },
}
if importlib.util.find_spec("python_calamine"):
    OTHERS["a hundredth.xlsx"]["calamine"] = (
        "import python_calamine as c; c.load_workbook(path).get_sheet_by_index(0).to_python()"
    )
TIMER = """
import resource, sys, time
path, began = sys.argv[1], time.perf_counter()
{}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
peak *= 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - began, time.process_time(), peak)
"""
ACTIONS, BRANCHES = 10, 10
ROUNDS = 3


def write_model(path: Path, states: int, prefix: str = "") -> None:
    """A random model with 100 transitions a state, and numbers at full precision."""
    rng = np.random.default_rng(0)
    # Printing floats is slow, so pairs draw their numbers from a stock.
    stock = [
        [f"{p!r},{r!r}\n" for p, r in zip(ps.tolist(), rs.tolist(), strict=True)]
        for ps, rs in zip(
            rng.dirichlet(np.ones(BRANCHES), 10**4), rng.normal(size=(10**4, BRANCHES)), strict=True
        )
    ]
    with path.open("w") as file:
        file.write("state,action,next_state,probability,reward\n")
        for state in range(states):
            draws = rng.integers(len(stock), size=ACTIONS).tolist()
            targets = rng.integers(states, size=(ACTIONS, BRANCHES)).tolist()
            file.writelines(
                f"{prefix}{state},{action},{prefix}{target},{numbers}"
                for action in range(ACTIONS)
                for target, numbers in zip(targets[action], stock[draws[action]], strict=True)
            )


def write_others(path: Path) -> None:
    """The same model in the other formats; of the slow ones, the rows of its first states."""
    import pandas
    from scipy import io, sparse

    gzipped, moves, frame, mat, records, book = (path.with_name(name) for name in OTHERS)
    with path.open("rb") as source, gzip.open(gzipped, "wb", 1) as target:
        shutil.copyfileobj(source, target)
    with path.open() as source, moves.open("w") as target:
        target.writelines(line.rpartition(",")[0] + "\n" for line in source)
    table = pandas.read_csv(path)
    table.to_pickle(frame)
    pairs = table[::BRANCHES]
    pairs[["state", "action", "reward"]].to_csv(f"{moves}.rewards", index=False)
    table[: len(table) // 1000 * 100].to_json(records, orient="records", double_precision=15)
    table[: len(table) // 10000 * 100].to_excel(book, index=False)
    states = pandas.Index(table.state.unique())
    cells = np.empty(ACTIONS, object)
    for action, rows in table.groupby("action"):
        where = states.get_indexer(rows.state), states.get_indexer(rows.next_state)
        cells[action] = sparse.csc_array((rows.probability, where), shape=(len(states),) * 2)
    io.savemat(mat, {"P": cells, "R": pairs.reward.to_numpy().reshape(-1, ACTIONS)})


def race(readers: dict[str, str], path: Path) -> None:
    """Readers take turns, so that none alone pays for cold memory."""
    rounds = [{name: measure(readers[name], path) for name in readers} for _ in range(ROUNDS)]
    for name in readers:
        seconds, cpu, peak = min(results[name] for results in rounds)
        print(f"  {name:<32}{seconds:6.2f} s {cpu:6.2f} s of CPU {peak / 1e9:6.2f} GB")


def measure(code: str, path: Path) -> tuple[float, ...]:
    """Seconds, CPU seconds and peak bytes."""
    output = subprocess.check_output([sys.executable, "-c", TIMER.format(code), path], text=True)
    return tuple(map(float, output.split()))


def main(states: int = 10**5, prefix: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.csv"
        write_model(path, states, prefix)
        print(
            f"Loading {states:,} states and {states * ACTIONS * BRANCHES:,} transitions "
            f"from {path.stat().st_size / 1e6:.0f} MB of CSV (best of {ROUNDS})"
        )
        race(READERS, path)
        # Apart, because a new process starts with its parent's peak memory.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_others, (path,))
        for name, readers in OTHERS.items():
            print(f"{name}, {path.with_name(name).stat().st_size / 1e6:.0f} MB")
            race(readers, path.with_name(name))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=10**5)
    parser.add_argument("--prefix", default="", help="text before each state's number")
    main(**vars(parser.parse_args()))
