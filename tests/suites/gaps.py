"""On the stand-in driver: a loop that is idle for another reason on each line, and one that is restless."""

import ctypes
import gc
import sys
import threading
import time

driver, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
driver.cuInit(0)
driver.cuModuleLoadData(ctypes.byref(module), b"")
driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"work")
arguments = ctypes.pointer(ctypes.pointer(ctypes.c_uint64(10)))


def launch():
    driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)


def framework(file, name):
    """A function that sleeps, as if it stood in that file."""
    names = {"time": time}
    exec(compile(f"def {name}():\n    time.sleep(0.015)", f"/site-packages/{file}", "exec"), names)  # noqa: S102
    return names[name]


def causes():
    load = framework("torch/utils/data/dataloader.py", "fetch")
    build = framework("torch/_dynamo/convert_frame.py", "_compile")
    gc.disable()
    _garbage = [[index] for index in range(300_000)]
    for _ in range(12):
        launch()
        sum(range(1_500_000))  # line: host-code
        time.sleep(0.015)  # line: waiting
        load()  # line: data-loading
        build()  # line: compilation
        gc.collect()  # line: garbage-collection


def restless():
    def descend(depth):
        names = {"descend": descend}
        exec(f"def made(): return {depth} and descend({depth} - 1) + 1", names)  # noqa: S102
        return names["made"]()

    def work():
        launch()
        print(sum(descend(depth) for depth in range(0, 200, 20)))

    for _ in range(30):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()


globals()[sys.argv[1]]()
