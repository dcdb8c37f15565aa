"""A pytest suite on PyTorch if SUITE_USES_TORCH is set, else on the stand-in driver."""

import ctypes
import functools
import os
import subprocess
import sys
import threading
from unittest import mock

import pytest


@functools.cache
def launcher():
    if os.environ.get("SUITE_USES_TORCH"):
        import torch

        return torch.empty(64, device="cuda").sin_
    driver, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuInit(0)
    driver.cuModuleLoadData(ctypes.byref(module), b"")
    driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"work")
    arguments = ctypes.pointer(ctypes.pointer(ctypes.c_uint64(1000)))
    return lambda: driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)


def launch(count):
    for _ in range(count):
        launcher()()


@pytest.fixture
def prepared():
    launch(10)
    with mock.patch.dict(os.environ):
        yield
        launch(20)


def test_none():
    assert "NVTX_INJECTION64_PATH" not in os.environ


@pytest.mark.parametrize("count", range(1, 21))
def test_count(count):
    launch(count)


class TestClass:
    def test_two_on_a_thread(self, prepared):
        thread = threading.Thread(target=launch, args=[2])
        thread.start()
        thread.join()


def test_three_with_no_environment():
    with mock.patch.dict(os.environ, clear=True):
        launch(2)
    launch(1)


def test_five_with_a_child():
    launch(1)
    subprocess.run([sys.executable, __file__], check=True)


@pytest.mark.skip
def test_skipped():
    launch(99)


if __name__ == "__main__":
    launch(4)
