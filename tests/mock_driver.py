"""A library in place of NVIDIA's driver, so that `cards.Card` and its bindings run with no GPU.

It has the C signatures of cuda.h, keeps the rules on contexts, and leaves the work to a StandIn.
"""

import ctypes
import re
import subprocess
import threading
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np
from stand_in import StandIn

from fastac.compiler.cuda import cards

SOURCE = """
void *(*find)(const char *);
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuGetProcAddress_v2(const char *name, void **found, int version, long flags, void *status) {
    *found = find(name);
    return 0;
}
"""
CONTEXT, OWN_STREAM = 77, 2
NO_MEMORY, NO_CONTEXT, NOT_READY = 2, 201, 600
ATTRIBUTES = {75: 9, 115: 1}
"""The major compute capability, and whether there are memory pools."""
CARD, FUNCTIONS, THREAD, CODES, LOADED = StandIn(), {}, threading.local(), {}, []


def build(folder):
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-olibcuda.so.1", "-xc", "-"]
    subprocess.run(command, input=SOURCE, text=True, cwd=folder, check=True)


def install(folder):
    """Before the bindings look for the driver. They take a library of its name that is loaded."""
    find = ctypes.CFUNCTYPE(c_void_p, c_char_p)(
        lambda name: ctypes.cast(FUNCTIONS.get(name.decode()), c_void_p).value
    )
    FUNCTIONS[""], library, ptx = find, ctypes.CDLL(f"{folder}/libcuda.so.1"), cards.ptx
    c_void_p.in_dll(library, "find").value = ctypes.cast(find, c_void_p).value

    def noted(code):
        CODES[text := ptx(code)] = code
        return text

    cards.ptx = noted


def contexts():
    return vars(THREAD).setdefault("contexts", [])


def exported(*kinds, needs_context=True):
    def export(function):
        def guarded(*given):
            if needs_context and contexts()[-1:] != [CONTEXT]:
                return NO_CONTEXT
            try:
                return function(*given) or 0
            except Exception:  # ctypes would print it, and go on
                return 1

        FUNCTIONS[function.__name__] = ctypes.CFUNCTYPE(c_int, *kinds)(guarded)

    return export


def _bytes(address, size):
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))


@exported(c_uint, needs_context=False)
def cuInit(flags):
    assert flags == 0


@exported(POINTER(c_int), c_int, needs_context=False)
def cuDeviceGet(device, ordinal):
    device[0] = ordinal


@exported(POINTER(c_int), c_int, c_int, needs_context=False)
def cuDeviceGetAttribute(value, attribute, device):
    value[0] = ATTRIBUTES[attribute]


@exported(POINTER(c_void_p), c_int, needs_context=False)
def cuDevicePrimaryCtxRetain(context, device):
    context[0] = CONTEXT


@exported(c_void_p, needs_context=False)
def cuCtxPushCurrent(context):
    contexts().append(context)


@exported(POINTER(c_void_p))
def cuCtxPopCurrent(context):
    context[0] = contexts().pop()


@exported(c_void_p)
def cuStreamSynchronize(stream):
    assert stream == OWN_STREAM


@exported(c_void_p)
def cuStreamQuery(stream):
    return NOT_READY * vars(THREAD).pop("busy", 0)


@exported(POINTER(c_size_t), POINTER(c_size_t))
def cuMemGetInfo(free, total):
    free[0], total[0] = CARD.size, 2 * CARD.size


@exported(POINTER(c_uint64), c_size_t, c_void_p)
def cuMemAllocAsync(address, size, stream):
    if size > CARD.size:
        return NO_MEMORY
    address[0] = CARD.allocate(size)


@exported(c_uint64, c_void_p)
def cuMemFreeAsync(address, stream):
    CARD.free(address)


@exported(c_uint64, c_void_p, c_size_t, c_void_p)
def cuMemcpyHtoDAsync(there, here, size, stream):
    CARD.put(there, _bytes(here, size))


@exported(c_void_p, c_uint64, c_size_t, c_void_p)
def cuMemcpyDtoHAsync(here, there, size, stream):
    CARD.get(there, _bytes(here, size))


@exported(POINTER(c_void_p), c_char_p)
def cuModuleLoadData(module, text):
    entries = dict(re.findall(r"\.entry (\w+)\(\s*\.param[^[]*\[(\d+)\]", text.decode()))
    functions = CARD.load(CODES[text.decode()], *entries)
    LOADED.append(dict(zip(entries, zip(functions, entries.values(), strict=True), strict=True)))
    module[0] = len(LOADED)


@exported(POINTER(c_void_p), c_void_p, c_char_p)
def cuModuleGetFunction(function, module, name):
    LOADED.append(LOADED[module - 1][name.decode()])
    function[0] = len(LOADED)


@exported(c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), c_void_p)
def cuLaunchKernel(function, blocks, y, z, threads, by, bz, shared, stream, arguments, extra):
    assert (y, z, by, bz, shared, stream, extra) == (1, 1, 1, 1, 0, OWN_STREAM, None)
    code, size = LOADED[function - 1]
    CARD.launch(code, blocks, threads, _bytes(arguments[0], int(size)).view(np.int64))
    THREAD.busy = 1
