"""Seconds from typing a command to its end."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import best_of

MODELS = "gosavi-1", "gridworld", "lqr", "cartpole", "admission", "cartpole --learner neural"
COMMANDS = {f"run {model}": f"run {model} --steps 1e4" for model in MODELS}
COMMANDS["simulate call_centre.py"] = "simulate call_centre.py --until 200"
DATA = Path(__file__).parents[2] / "data"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(DATA / "call_centre.py", folder)

        def seconds(words: str, repeats: int) -> float:
            command = [Path(sys.executable).with_name("fastac"), *words.split()]
            options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": folder}}
            return best_of(
                lambda: subprocess.run(command, check=True, capture_output=True, **options), repeats
            )

        print(f"fastac --help: {seconds('--help', 5):.2f}")
        for name, words in COMMANDS.items():
            words += " --replicas 32 -o run.h5 --overwrite"
            print(f"{name}: first {seconds(words, 1):.2f}, again {seconds(words, 3):.2f}")
