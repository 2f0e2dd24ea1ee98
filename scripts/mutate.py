"""Break each rule on purpose, in a temporary copy, and check that a test notices.

python scripts/mutate.py [WORD ...]     every mutation, or those whose name has a WORD
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from mutations import MUTATIONS, Mutation

ROOT = Path(__file__).resolve().parents[1]


def run(tests: list[str], mutation: Mutation | None = None) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        for part in ("fastac", "tests", "scripts", "data"):
            shutil.copytree(
                ROOT / part, Path(folder, part), ignore=shutil.ignore_patterns("__pycache__")
            )
        shutil.copy(ROOT / "pyproject.toml", folder)
        if mutation:
            file = Path(folder, "fastac", mutation.module)
            file.write_text(file.read_text().replace(mutation.right, mutation.wrong))
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-xq", "--tb=no", *(f"tests/{t}" for t in tests)],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": folder, "COLUMNS": "200"},
            capture_output=True,
            text=True,
        )


def main(words: list[str]) -> None:
    chosen = [m for m in MUTATIONS if not words or any(word in m.name for word in words)]
    if not chosen:
        sys.exit("No mutation has such a name.")
    for mutation in chosen:
        if (ROOT / "fastac" / mutation.module).read_text().count(mutation.right) != 1:
            sys.exit(f"{mutation.module} should have this exactly once: {mutation.right}")
    intact = run(sorted({mutation.test for mutation in chosen}))
    if intact.returncode:
        sys.exit(f"The tests fail with nothing broken:\n{intact.stdout}{intact.stderr}")

    survivors = 0
    for mutation in chosen:
        result = run([mutation.test], mutation)
        caught = result.returncode == pytest.ExitCode.TESTS_FAILED
        survivors += not caught
        print("caught  " if caught else "SURVIVED", mutation.name)
        print("        ", result.stdout.splitlines()[-3 if caught else -1], flush=True)
    sys.exit(f"{survivors} of {len(chosen)} survived." if survivors else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
