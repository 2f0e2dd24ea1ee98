"""Seconds from typing a command to its end."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import best_of


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def seconds(words: str, repeats: int) -> float:
            command = [Path(sys.executable).with_name("fastac"), *words.split()]
            options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": folder}}
            return best_of(
                lambda: subprocess.run(command, check=True, capture_output=True, **options), repeats
            )

        print(f"fastac --help: {seconds('--help', 5):.2f}")
        for model in ("gosavi-1", "gridworld", "lqr", "cartpole", "admission"):
            words = f"run {model} --steps 1e4 --replicas 32 -o run.h5 --overwrite"
            print(f"run {model}: first {seconds(words, 1):.2f}, again {seconds(words, 3):.2f}")
