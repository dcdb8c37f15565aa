"""Makes tensors with allocator.cpp, which is built in ./lib. The arguments name what it does, in order."""

import ctypes
import os
import signal
import sys

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
driver = ctypes.CDLL("libcuda.so.1")
driver.cuInit(0)
# As when another library has started the driver first.
allocator = ctypes.CDLL(os.path.abspath("lib/libc10_cuda.so"))
allocator.new_tensor.restype = allocator.checksum.restype = ctypes.c_uint64
allocator.new_tensor.argtypes = [ctypes.c_uint64]
allocator.delete_tensor.argtypes = [ctypes.c_uint64] * 2
KEPT = []


class Tensor:
    def __init__(self, size, address):
        self.size, self.address, self.delete = size, address, allocator.delete_tensor
        if not address:
            raise MemoryError

    def __del__(self):
        if self.address:
            self.delete(self.address, self.size)


def loop(kept_bytes, steps):
    for _ in range(steps):
        activation = Tensor(64 * MIB, allocator.new_tensor(64 * MIB))  # line: activation
        allocator.work()
        if kept_bytes:
            KEPT.append(Tensor(kept_bytes, allocator.new_tensor(kept_bytes)))  # line: leak
        del activation


def weights():
    KEPT.append(Tensor(256 * MIB, allocator.new_tensor(256 * MIB)))  # line: weights


def too_large():
    if allocator.new_tensor(20 * GIB):  # line: too_large
        sys.exit("it was to fail")


def flush():
    """Two that fit only one at a time."""
    for size in (9 * GIB, 10 * GIB):
        Tensor(size, allocator.new_tensor(size))


def in_child():
    if not os.fork():
        KEPT.clear()
        os._exit(0)
    os.wait()


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def killed_when_full():
    try:
        loop(512 * MIB, 100)
    except MemoryError:
        kill()


ACTIONS = {
    "healthy": lambda: loop(0, 50),
    "leak": lambda: loop(4 * MIB, 50),
    "small-leak": lambda: loop(768 * KIB, 200),
    "fill": lambda: loop(512 * MIB, 100),
    "start": driver.cuProfilerStart,
    "stop": driver.cuProfilerStop,
    "clear": KEPT.clear,
    "checksum": lambda: print(allocator.checksum()),
}
for action in sys.argv[1:]:
    (ACTIONS.get(action) or globals()[action])()
