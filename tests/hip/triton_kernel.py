"""Launches a Triton kernel on HIP three times, with no PyTorch. TRITON_LIBHIP_PATH names the runtime."""

import ctypes
import os
import types

import triton
import triton.language as tl
from triton.backends.amd import driver as amd
from triton.backends.compiler import GPUTarget


@triton.jit
def negate(x, BLOCK: tl.constexpr):
    places = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(places, -tl.load(places))


class Driver(amd.HIPDriver):
    """Answers what Triton otherwise asks PyTorch."""

    def __init__(self):
        self.utils, self.launcher_cls = amd.HIPUtils(), amd.HIPLauncher

    def get_current_device(self):
        return 0

    def get_current_stream(self, device=None):
        return 0

    def get_current_target(self):
        return GPUTarget("hip", "gfx942", 64)


triton.runtime.driver.set_active(Driver())
hip, address = ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"]), ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(address), ctypes.c_size_t(1 << 22)) == 0
assert hip.hipMemcpyHtoD(address, bytes(1 << 22), ctypes.c_size_t(1 << 22)) == 0
for _ in range(3):
    negate[(12,)](types.SimpleNamespace(dtype=tl.float32, data_ptr=lambda: address.value), 1024)
print(hip.hipDeviceSynchronize())
