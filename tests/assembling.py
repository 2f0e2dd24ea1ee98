"""Compiling for a GPU with none at hand: to PTX, and then through NVIDIA's assembler."""

import importlib.metadata
import re
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import fastac
from fastac.compiler.cuda import cards

DATA = Path(__file__).parents[1] / "data"
INEXACT = re.compile(
    r"\b(?:(?:add|sub|mul|mad)\.f\d+|abs\.f64|\S*\.(?:approx|ftz|full|f32|f16)\b\S*)"
)
"""Arithmetic that names no rounding may be fused, and `abs` leaves a NaN its sign. The rest is not
float64's."""
OF_NETWORKS = {"add.rn.f32", "mul.rn.f32", "fma.rn.f32", "cvt.rn.f32.f64", "cvt.f64.f32"}
OF_NETWORKS |= {"setp.gt.f32", "selp.f32", "cvt.rzi.s64.f32"}
"""A network's float32, which is rounded as the processor's is."""


def ptxas():
    """Its path, or None."""
    try:
        files = importlib.metadata.files("nvidia-cuda-nvcc")
    except importlib.metadata.PackageNotFoundError:
        return None
    return next(file.locate() for file in files if file.name == "ptxas")


def assembled(code):
    """What a thread needs on an H100: registers, and bytes of stack and of spills."""
    ptx = cards.ptx(code)
    assert {*INEXACT.findall(ptx)} <= (OF_NETWORKS if "fma.rn.f32" in ptx else set())
    assert ".extern" not in ptx
    assert all(abs(int(offset)) < 2**31 for offset in re.findall(r"\+(-?\d+)\]", ptx))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        command = [ptxas(), "-v", "-arch=sm_90", "kernel.ptx"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = done.stderr.partition("function 'advance'")[2]
    patterns = {"registers": "registers", "stack": "bytes stack", "spills": "bytes spill stores"}
    needs = {name: int(re.search(rf"(\d+) {words}", report)[1]) for name, words in patterns.items()}
    assert needs["stack"] <= 8192, "the driver sets this much aside for some 270,000 threads"
    return needs


class _Intercepted(BaseException):
    pass


class _Intercepting:
    def load(self, code, *names):
        raise _Intercepted(code)


def code_of(command, *arguments, **options):
    """The LLVM code that one of fastac's functions would first give a GPU."""
    try:
        with mock.patch.object(cards, "first", _Intercepting):
            command(*arguments, **options, backend="cuda")
    except _Intercepted as intercepted:
        return intercepted.args[0]
    raise AssertionError("it asked for no GPU")


def examples():
    """For each model and learner in data/ that a GPU takes: a function, its arguments, options."""
    short = {"steps": 300, "replicas": 4}
    return {
        "call_centre.py": (fastac.simulate, [DATA / "call_centre.py"], {"until": 200}),
        "gosavi-timed.csv": (fastac.run, [DATA / "gosavi-timed.csv"], short | {"average": True}),
        "hotel.py": (fastac.run, [f"{DATA}/hotel.py:Hotel"], short | {"discount": 1}),
        "machine.csv": (fastac.run, [DATA / "machine.csv"], short | {"discount": 0.9}),
        "gpu_car.py": (fastac.run, [DATA / "gpu_car.py"], short),
        "natural_actor_critic.py": (
            fastac.run,
            ["riverswim", f"{DATA}/natural_actor_critic.py:Natural"],
            short | {"features": "fourier"},
        ),
        "robot.mdp": (fastac.run, [DATA / "robot.mdp"], short),
        "sales.py": (
            fastac.run,
            [f"{DATA}/sales.py:Sales", "eligibility"],
            short | {"discount": 0.99},
        ),
        "wider_gap.py": (fastac.run, ["gosavi-2", DATA / "wider_gap.py"], short),
    }
