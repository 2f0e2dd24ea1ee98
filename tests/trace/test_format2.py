"""Traces that fastac 0.2.0 wrote, which every later version must open and extend.

Running this file with 0.2.0 made the archive. It is never made again.
"""

import io
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import fastac

ARCHIVE = Path(__file__).parents[1] / "data" / "format-2.tar.xz"
RUNS = {
    "table": ("gosavi-1", None),
    "packed": ("gosavi-1", None),
    "features": ("random-walk", "td"),
    "network": ("cartpole", "neural"),
    "events": ("admission", None),
}
PACKS = "fastac.trace.blueprint.Blueprint.is_mostly_state"
pytestmark = pytest.mark.filterwarnings("ignore:.* was run by fastac 0.2.0")


@pytest.mark.parametrize("name", RUNS)
def test_it_opens_whole_and_extends_as_the_longer_run_went(name, tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        for file in (f"{name}.600.h5", f"{name}.1200.h5"):
            (tmp_path / file).write_bytes(archive.extractfile(file).read())
    short, longer = (fastac.open(tmp_path / f"{name}.{steps}.h5") for steps in (600, 1200))
    short.verify()
    assert short.complete and "replicas" in str(fastac.inspect(short))
    extended = fastac.resume(short, 1200, threads=1)
    for array in ("step", *longer.names):
        np.testing.assert_array_equal(extended[array][:], longer[array][:], array)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tarfile.open(ARCHIVE, "x:xz") as archive:
        for name, (model, learner) in RUNS.items():
            for steps in (600, 1200):
                path = Path(folder, f"{name}.{steps}.h5")
                with mock.patch(PACKS, name == "packed"):
                    fastac.run(model, learner, steps=steps, replicas=2, every=300, out=path)
                entry = tarfile.TarInfo(path.name)  # with no owner and no date
                entry.size = path.stat().st_size
                archive.addfile(entry, io.BytesIO(path.read_bytes()))
