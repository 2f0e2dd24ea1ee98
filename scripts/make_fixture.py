"""Make tests/data/format-1.h5, a stopped run, and the result that resuming it must give.

Every later fastac must open and resume the file as it stands, so once a format is released its
fixture is never made again.
"""

from pathlib import Path

import numpy as np

import fastac
from fastac.engine import commands
from fastac.engine.settings import configure

FOLDER = Path(__file__).parents[1] / "tests" / "data"


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    settings = configure("gosavi-1", steps=3e6, replicas=3, seed=1, per_decade=2, keep_episodes=5)
    whole = commands.start(settings)
    arrays = {name: whole[name][:] for name in ("step", "episode_length", *whole.names)}
    np.savez_compressed(FOLDER / "format-1.npz", **arrays)
    try:
        commands.start(settings, FOLDER / "format-1.h5", overwrite=True, stopping=lambda: True)
    except fastac.Interrupted as stopped:
        print(stopped)
    assert not fastac.open(FOLDER / "format-1.h5").complete


if __name__ == "__main__":
    main()
