"""Machine code for this processor: made from LLVM's text, kept on disk, and loaded."""

import contextlib
import functools
import os
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from fastac.compiler.fingerprints import digest

_NO_TARGET = 'target triple = "unknown-unknown-unknown"\ntarget datalayout = ""\n'
_OR_ZERO = re.compile(
    r"%(\S+) = select (i1|<\d+ x i1>) (%\S+),(?=.* double.*(?:\b0\.0+e\+00|zeroinitializer))"
)
_ENGINES: list[Any] = []
"""Each holds a function's code for as long as the process lasts."""


@functools.cache
def model() -> tuple[str, str]:
    """Its name and its features, which are set as they are for Numba."""
    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = ""
    if name.lower() != "generic":
        with contextlib.suppress(RuntimeError):  # LLVM cannot ask every system
            features = llvm.get_host_cpu_features().flatten()
    if "+avx" in features and os.environ.get("NUMBA_ENABLE_AVX") == "0":
        features = features.replace("+avx", "-avx") + ",-avx"  # or "+fma" would bring it back
    return name, os.environ.get("NUMBA_CPU_FEATURES", features)


def register(features: str | None = None) -> int:
    """How many numbers one of its vectors holds, or one of a processor with these features."""
    has = (model()[1] if features is None else features).split(",")
    return 8 if "+avx512f" in has else 4 if "+avx2" in has else 2


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    reloc = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")  # as Numba has it
    placing = {"reloc": "pic", "codemodel": "small"} if _is_near() else {"reloc": reloc}
    return target.create_target_machine(*model(), opt=3, jit=True, **placing)


def _is_near() -> bool:
    """Whether code and constants share one allocation, so that reading one takes no register."""
    return sys.platform == "linux" and llvm.get_process_triple().startswith("x86_64")


def optimised(code: str, machine: Any, level: int, vectorise: bool, unroll: bool) -> Any:
    """LLVM's text as a module that is ready for this machine, which may be a GPU."""
    # Alignments are settled as the text is read, so the target has to be named in it.
    target = f'target triple = "{machine.triple}"\ntarget datalayout = "{machine.target_data}"\n'
    module = llvm.parse_assembly(target + code.replace(_NO_TARGET, "", 1), llvm.create_context())
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_vectorization, tuning.loop_unrolling = vectorise, unroll
    tuning.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, tuning)
    (builder.getModulePassManager() if level else _tidying()).run(module, builder)
    if machine.triple.startswith("x86"):
        return module
    # For Arm and NVIDIA, LLVM would make `x if x < 0.0 else 0.0` a minimum that keeps the sign of
    # -0.0. It does not look through a `freeze`.
    frozen = _OR_ZERO.sub(r"%test.\1 = freeze \2 \3\n%\1 = select \2 %test.\1,", str(module))
    return llvm.parse_assembly(frozen, llvm.create_context())


def _tidying() -> Any:
    """For level 0: the few passes that put variables in registers, and reshape no loop."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_sroa_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    return passes


def machine_code(code: str, unroll: bool = True, level: int = 3) -> bytes:
    machine = _machine()
    # With no variable at all, the loader sets no page aside for the addresses of C's functions.
    module = optimised(code + "\n@spare = global i64 1", machine, level, True, unroll)
    return bytes(machine.emit_object(module))


def loaded(code: bytes, name: str) -> int:
    """The address of the function of this name."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(), _is_near() or None)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _ENGINES.append((engine, code))
    return int(engine.get_function_address(name))


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this name on this processor. Trouble with the disk is only a miss."""
    key = digest((name, sys.version, llvmlite.__version__, llvm.get_process_triple(), model()))
    files = [folder / f"{key}.kernel" for folder in _folders()]
    for file in files:
        with contextlib.suppress(OSError, zlib.error):  # zlib has a checksum
            return zlib.decompress(file.read_bytes())
    made = make()
    for file in files:
        # On Windows, `tempfile` would try name after name in a folder that refuses them all.
        draft = file.with_suffix(f".{os.urandom(8).hex()}")
        with contextlib.suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(zlib.compress(made, 1))
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)
            break
    return made


def _folders() -> list[Path]:
    """Where Numba keeps its own: beside the package, or else among the user's caches."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "fastac")]
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    both = Path(__file__).with_name("__pycache__"), Path(users, "fastac")
    return [*filter(Path.is_absolute, both)]  # with no home, "~" would be in the working folder
