"""Make tests/data/released.tar.xz: each run of released.py, stopped and unbroken.

Run it from another folder, with Python 3.11 and with fastac 0.1.0 first on PYTHONPATH. Every later
fastac must open and resume these files as they stand, and format-1.h5 too, which is never made
again.
"""

import contextlib
import importlib
import io
import runpy
import tarfile
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import fastac

FOLDER = Path(__file__).parents[1] / "tests" / "data"


def stop(done: int, total: int) -> None:
    if done:
        raise fastac.Interrupted("stopped")


def main() -> None:
    job = importlib.import_module("fastac.job").Job  # only 0.1.0 has this module
    released, advance = runpy.run_path(str(FOLDER / "released.py")), job.advance

    def up_to_the_stop(self: Any, until: int, waiting: Any) -> None:
        advance(self, released["STOP"], waiting)

    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(FOLDER / "released.tar.xz", "w:xz") as archive,
    ):
        for name, (model, learner, own) in released["RUNS"].items():
            options = own | {"steps": released["STEPS"], "replicas": 2, "seed": 7, "threads": 1}
            options |= {"every": 100, "keep_episodes": 5}
            whole, stopped = (Path(folder, f"{name}.{end}.h5") for end in ("whole", "stopped"))
            fastac.run(model, learner, out=whole, **options)
            with (
                mock.patch.object(job, "advance", up_to_the_stop),
                contextlib.suppress(fastac.Interrupted),
            ):
                fastac.run(model, learner, out=stopped, progress=stop, **options)
            assert fastac.open(stopped).steps_done == released["STOP"]
            for path in (whole, stopped):
                entry = tarfile.TarInfo(path.name)  # with no owner and no date
                entry.size = path.stat().st_size
                archive.addfile(entry, io.BytesIO(path.read_bytes()))


if __name__ == "__main__":
    main()
