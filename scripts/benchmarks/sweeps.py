"""Sweeps: how busy they keep the cores, what a tiny setting costs, and how often they compile.

The peers are what people write by hand: a loop over `fastac.run`, and a pool of processes.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import fastac
from fastac.compiler import processor
from fastac.engine.shares import cores


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds, and the share of the cores that this process kept busy."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall = time.perf_counter() - wall
    return wall, (time.process_time() - cpu) / wall / cores()


def study(settings: int, **options: float) -> fastac.Study:
    return fastac.Study("gosavi-1", sweep={"actor_step": step_sizes(settings)}, **options)


def step_sizes(settings: int) -> list[float]:
    return np.geomspace(0.001, 0.5, settings).tolist()


def by_hand(folder: Path, options: dict[str, float], step: float) -> None:
    fastac.run("gosavi-1", actor_step=step, out=folder / f"{step}.h5", overwrite=True, **options)


def tiny(folder: Path, settings: int = 1000) -> None:
    options = {"steps": 1000, "replicas": 16}
    fastac.sweep(study(cores(), **options), folder / "warm")
    with mock.patch.object(processor, "loaded", wraps=processor.loaded) as kernels:
        ours, _ = timed(lambda: fastac.sweep(study(settings, **options), folder / "tiny"))
    again, _ = timed(lambda: fastac.sweep(study(settings, **options), folder / "tiny"))
    comparing, _ = timed(lambda: fastac.compare(folder / "tiny"))
    some, run = step_sizes(settings // 5), partial(by_hand, folder, options)
    by_hand(folder, options, 1)
    loop, _ = timed(lambda: list(map(run, some)))
    print(f"{settings:,} settings of 1,000 steps × 16 replicas, in ms a setting")
    print(f"  sweep {1e3 * ours / settings:.1f}, a loop over run {1e3 * loop / len(some):.1f}")
    print(
        f"  finished before {1e3 * again / settings:.1f}, compare {1e3 * comparing / settings:.1f}"
    )
    print(f"  new kernels after the first setting's: {kernels.call_count}")


def one_second(folder: Path) -> None:
    probe = {"steps": 10**8, "replicas": 1}
    by_hand(folder, probe, 0.1)
    options = probe | {"steps": round(10**8 / timed(lambda: by_hand(folder, probe, 0.1))[0])}
    settings = 4 * cores()
    ours, busy = timed(lambda: fastac.sweep(study(settings, **options), folder / "long"))

    def pooled() -> None:
        with multiprocessing.get_context("spawn").Pool(cores()) as pool:
            pool.map(partial(by_hand, folder, options), step_sizes(settings), chunksize=1)

    print(f"{settings} settings of {options['steps']:,} steps × 1 replica, on {cores()} cores")
    print(f"  sweep {ours:.2f} s, {busy:.1%} busy; a pool of processes {timed(pooled)[0]:.2f} s")


def main() -> None:
    for benchmark in (tiny, one_second):
        with tempfile.TemporaryDirectory() as folder:
            benchmark(Path(folder))


if __name__ == "__main__":
    main()
