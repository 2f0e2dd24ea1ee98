"""A card that is the CPU. It runs a GPU's own LLVM code, on its own layout, a thread at a time."""

import ctypes
import mmap
import re
import threading

import llvmlite.binding as llvm

from fastac.compiler.cuda import cards

_PROTECT = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(
    ("mprotect", ctypes.CDLL(None))
)
_PLACE = """
@place_{0} = global i32 0
define i32 @{0}() {{
  %found = load i32, ptr @place_{0}
  ret i32 %found
}}"""
_THREAD = """
define void @thread_of_{0}(ptr %argument, i32 %block, i32 %thread) {{
  store i32 %block, ptr @place_ctaid
  store i32 %thread, ptr @place_tid
  %words = load {1}, ptr %argument
  call void @{0}({1} %words) noinline
  ret void
}}"""


class StandIn:
    """Its memory begins as rubbish and ends at a page that cannot be touched."""

    def __init__(self, size=1 << 30):
        self.size, self.memory, self.engines, self.codes = size, {}, [], []
        self.copied, self._one_at_a_time = 0, threading.Lock()

    def room(self):
        return self.size

    def allocate(self, size):
        length = size + -size % mmap.PAGESIZE
        pages = mmap.mmap(-1, length + mmap.PAGESIZE)
        pages[:length] = b"\x5a" * length
        end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + length
        assert _PROTECT(end, mmap.PAGESIZE, 0) == 0
        self.memory[end - size] = pages, end
        return end - size

    def free(self, address):
        del self.memory[address]

    def put(self, address, array):
        ctypes.memmove(address, array.ctypes.data, self._size(address, array))

    def get(self, address, array):
        ctypes.memmove(array.ctypes.data, address, self._size(address, array))

    def _size(self, address, array):
        spans = self.memory.copy().items()
        assert any(start <= address < address + array.nbytes <= end for start, (_, end) in spans)
        assert array.flags.c_contiguous
        self.copied += array.nbytes
        return array.nbytes

    def load(self, code, *names):
        self.codes.append(code)
        argument = re.search(r"ptx_kernel void \S+?\((\[\d+ x i64\])", code)[1]
        code = re.sub(r"(?m)^declare .*llvm\.nvvm.*|ptx_kernel", "", code)
        code = re.sub(r"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x", r"\1", code)
        code += "".join(map(_PLACE.format, ("ctaid", "tid")))
        code += "".join(_THREAD.format(name, argument) for name in names)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        features = llvm.get_host_cpu_features().flatten()
        target = llvm.Target.from_default_triple()
        machine = target.create_target_machine(features=features, opt=0, jit=True)
        self.engines.append(llvm.create_mcjit_compiler(self.prepared(code, machine), machine))
        signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_int)
        return [signature(self.engines[-1].get_function_address(f"thread_of_{n}")) for n in names]

    def prepared(self, code, machine):
        return cards.prepared(code, machine)

    def launch(self, function, blocks, threads, argument):
        assert blocks > 0
        assert argument.dtype == "i8"
        assert argument.nbytes <= 4096
        address = argument.ctypes.data
        with self._one_at_a_time:
            for index in reversed(range(blocks * threads)):  # a GPU promises no order
                function(address, *divmod(index, threads))

    def wait(self, waiting):
        pass
