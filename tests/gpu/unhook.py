"""Takes gputrace's hooks out of this process and puts them back, so that it can be compared with itself.

CUDA's libraries keep the driver's functions in global variables. This swaps those that a step calls.
"""

import contextlib
import ctypes
import itertools
import os
from pathlib import Path

import numpy

FUNCTIONS = """LaunchKernel LaunchKernelEx MemcpyAsync MemcpyHtoDAsync MemcpyDtoHAsync MemcpyDtoDAsync
    MemsetD8Async MemsetD32Async StreamSynchronize CtxSynchronize StreamWaitEvent EventRecord
    EventRecordWithFlags EventQuery EventSynchronize""".split()


def real_functions():
    """By the address of each hook. Looked up in libc itself, `dlsym` is not interposed."""
    driver, dlsym = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libc.so.6").dlsym
    dlsym.restype = ctypes.c_void_p
    real = type(driver.cuGetProcAddress_v2)(dlsym(ctypes.c_void_p(driver._handle), b"cuGetProcAddress_v2"))

    def address(look_up, name, version):
        found = ctypes.c_void_p()
        look_up(f"cu{name}".encode(), ctypes.byref(found), version, ctypes.c_uint64(0), None)
        return found.value

    cases = itertools.product(FUNCTIONS, [12000, 13000])
    pairs = [(address(driver.cuGetProcAddress_v2, *case), address(real, *case)) for case in cases]
    return {hook: function for hook, function in pairs if hook != function}


def global_variables():
    """The start and end of each library's data, and of the unnamed mapping that may have the rest of it."""
    is_after_data = False
    for line in Path("/proc/self/maps").read_text().splitlines():
        addresses, access, _, _, _, *path = line.split()
        is_data = access == "rw-p" and ".so" in "".join(path) and "libgputrace" not in line
        start, end = (int(address, 16) for address in addresses.split("-"))
        if is_data or (is_after_data and access == "rw-p" and not path):
            yield start, min(end, start + (32 << 20))
        is_after_data = is_data


def is_in_library(address):
    return ctypes.CDLL("libc.so.6").dladdr(ctypes.c_void_p(address), (ctypes.c_void_p * 4)()) != 0


class Hooks:
    def __init__(self):
        self.real, self.variables = real_functions(), []
        with open("/proc/self/mem", "rb") as memory:
            for start, end in global_variables():
                # An unnamed mapping may have gone since.
                with contextlib.suppress(OSError):
                    words = numpy.frombuffer(os.pread(memory.fileno(), end - start, start), numpy.uint64)
                    for hook in self.real:
                        for index in numpy.flatnonzero(words == hook).tolist():
                            if is_in_library(start + 8 * index):
                                self.variables.append((ctypes.c_uint64.from_address(start + 8 * index), hook))
        assert self.variables or not self.real, "no variable holds a hook"

    def set(self, are_in):
        for variable, hook in self.variables:
            if variable.value in (hook, self.real[hook]):
                variable.value = hook if are_in else self.real[hook]
