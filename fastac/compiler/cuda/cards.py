"""An NVIDIA card, through its driver. The tests put a stand-in in its place.

Each of Python's threads has a stream of its own, so one can copy while another's kernel runs. Only
`launch` returns before the card has done what was asked.
"""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import binding as llvm
from numpy.typing import NDArray

from fastac.compiler.processor import optimised
from fastac.errors import InputError, RunError, require

OLDEST = 7
"""Of compute capabilities. The driver compiles our PTX for that one or any later."""
_TRIPLE = "nvptx64-nvidia-cuda"


def prepared(code: str, machine: Any) -> Any:
    return optimised(code, machine, 2, vectorise=False, unroll=False)


def ptx(code: str) -> str:
    """From LLVM's text. Each operation names its rounding, which bars the driver from fusing it."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(cpu=f"sm_{OLDEST}0", opt=2)
    text = str(machine.emit_assembly(prepared(code, machine)))
    # NVIDIA's `abs` leaves a NaN its sign, and a peak, compared as an integer, would then miss it.
    return re.sub(r"\babs\.f64\b(.*);", r"and.b64\1, 0x7FFFFFFFFFFFFFFF;", text)


class Card:
    """The first that CUDA_VISIBLE_DEVICES allows."""

    def __init__(self) -> None:
        self._cuda = cuda = require("cuda.bindings.driver", "cuda")
        try:
            _checked(cuda.cuInit, 0)
            [device] = _checked(cuda.cuDeviceGet, 0)
            self._require(device)
            [self._context] = _checked(cuda.cuDevicePrimaryCtxRetain, device)
        except RunError as error:
            raise InputError(f"--backend cuda found no GPU that it can use: {error}") from None
        except RuntimeError:  # the bindings found no library
            raise InputError("--backend cuda needs NVIDIA's driver, and found none.") from None
        self._stream = cuda.CUstream(cuda.CU_STREAM_PER_THREAD)

    def _require(self, device: Any) -> None:
        def asked(name: str) -> int:
            attribute = getattr(self._cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(_checked(self._cuda.cuDeviceGetAttribute, attribute, device)[0])

        if (capability := asked("COMPUTE_CAPABILITY_MAJOR")) < OLDEST:
            raise RunError(f"the card has compute capability {capability}, and needs {OLDEST}.")
        if not asked("MEMORY_POOLS_SUPPORTED"):
            raise RunError("the card has no memory pools, as is usual for a virtual GPU.")

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        """The thread may be new, or another library may be using it for another card."""
        _checked(self._cuda.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            self._cuda.cuCtxPopCurrent()

    def _call(self, name: str, *arguments: Any) -> Any:
        with self._current():
            return _checked(getattr(self._cuda, name), *arguments)

    def _complete(self, name: str, *arguments: Any) -> Any:
        found = self._call(name, *arguments, self._stream)
        self._call("cuStreamSynchronize", self._stream)
        return found

    def room(self) -> int:
        """Free bytes, once those that this thread has freed are back."""
        self._call("cuStreamSynchronize", self._stream)
        return int(self._call("cuMemGetInfo")[0])

    def allocate(self, size: int) -> int:
        return int(self._complete("cuMemAllocAsync", size)[0])

    def free(self, address: int) -> None:
        """It never waits, not even for an endless kernel, and a card that has failed is let be."""
        with contextlib.suppress(RunError):
            self._call("cuMemFreeAsync", address, self._stream)

    def put(self, address: int, array: NDArray[Any]) -> None:
        """The array is contiguous, here and in `get`."""
        self._complete("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes)

    def get(self, address: int, array: NDArray[Any]) -> None:
        self._complete("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes)

    def load(self, code: str, *names: str) -> list[Any]:
        """The functions of these names, from LLVM's text."""
        [module] = self._call("cuModuleLoadData", ptx(code).encode() + b"\0")
        return [self._call("cuModuleGetFunction", module, name.encode())[0] for name in names]

    def launch(self, function: Any, blocks: int, threads: int, argument: NDArray[Any]) -> None:
        pointers = np.array([argument.ctypes.data], np.uint64)
        grid = blocks, 1, 1, threads, 1, 1
        self._call("cuLaunchKernel", function, *grid, 0, self._stream, pointers.ctypes.data, 0)

    def wait(self, waiting: Callable[[], None] | None) -> None:
        """For this thread's launches. It asks again and again, so that signals are heard."""
        began, busy = time.monotonic(), self._cuda.CUresult.CUDA_ERROR_NOT_READY
        with self._current():
            while self._cuda.cuStreamQuery(self._stream)[0] == busy:
                time.sleep(min((time.monotonic() - began) / 64, 0.01))
                if waiting:
                    waiting()
        self._call("cuStreamSynchronize", self._stream)


def _checked(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status:
        advice = " Try fewer --replicas." * status.name.endswith("OUT_OF_MEMORY")
        raise RunError(f"the GPU's driver answered {function.__name__} with {status.name}.{advice}")
    return results


first = functools.cache(Card)
