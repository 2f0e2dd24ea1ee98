"""What recording costs: whole runs to a file, beside the bare kernel and a plain synced write.

Files go in the system's temporary folder; set TMPDIR to try another disk.
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastac
from fastac.engine.job import Job
from fastac.engine.settings import configure

DEFAULTS: list[tuple[str, dict[str, Any]]] = [
    ("gosavi-1", {"steps": 4e6, "replicas": 256}),
    ("garnet", {"steps": 2e7, "replicas": 16}),
    ("cartpole", {"steps": 5e6, "replicas": 100}),
]
WIDE = {"steps": 1000, "replicas": 100_000}
TINY = {"steps": 1000, "replicas": 16}
EVERY_STEP = {"steps": 3 * 10**5, "replicas": 128}


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def kernel(model: str, **options: Any) -> float:
    """The same steps in one block, with nothing recorded, copied or written."""
    settings = configure(model, **options)
    simulation = Job(settings).simulation
    simulation.advance(0)
    return timed(lambda: simulation.advance(settings.steps))


def to_file(path: Path, model: str, **options: Any) -> float:
    path.unlink(missing_ok=True)
    return timed(lambda: fastac.run(model, out=path, **options))


def plain_write(path: Path, size: int) -> float:
    piece = np.random.default_rng(0).bytes(1 << 22)

    def write() -> None:
        with path.open("wb", buffering=0) as file:
            for at in range(0, size, len(piece)):
                file.write(piece[: size - at])
            os.fsync(file.fileno())

    path.unlink(missing_ok=True)
    return timed(write)


def compare(path: Path, model: str, options: dict[str, Any], turns: int) -> None:
    pairs = [(kernel(model, **options), to_file(path, model, **options)) for _ in range(turns)]
    bare, whole = np.min(pairs, axis=0)
    print(
        f"  {model:9} {options['replicas']:7,} × {options['steps']:10,.0f}: "
        f"kernel {bare * 1e3:7.1f} ms, run {whole * 1e3:7.1f} ms, "
        f"{(whole - bare) * 1e3:+.0f} ms or {whole / bare - 1:+.1%}, "
        f"{path.stat().st_size / 1e6:.2f} MB"
    )


def every_step(path: Path) -> None:
    marks: list[tuple[int, float]] = []
    bare = kernel("gosavi-1", **EVERY_STEP)
    options = EVERY_STEP | {"progress": lambda done, _: marks.append((done, time.perf_counter()))}
    whole = plain = np.inf
    for _ in range(2):  # whichever goes first also pays for memory that the system has not used yet
        marks.clear()
        whole = min(whole, to_file(path, "gosavi-1", every=1, **options))
        size = path.stat().st_size
        plain = min(plain, plain_write(path, size))
    print(
        f"  {size / 1e9:.2f} GB: kernel {bare:.2f} s, plain write {plain:.2f} s, run {whole:.2f} s,"
        f" which is the kernel and {(whole - bare) / plain:.2f} plain writes"
    )
    steps, seconds = np.transpose(marks)
    eighths = np.diff(np.interp(np.linspace(0, steps[-1], 9), steps, seconds))
    print(f"  seconds for each eighth (one also blanks the rest): {np.round(eighths, 2)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.h5"
        print("Default recording, best of 3")
        for model, options in DEFAULTS:
            compare(path, model, options, 3)
        print("Short runs, where the fixed costs show")
        compare(path, "gosavi-1", TINY, 30)
        compare(path, "gosavi-1", WIDE, 3)
        print("--every 1, best of 2")
        every_step(path)


if __name__ == "__main__":
    main()
