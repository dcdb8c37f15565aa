"""Launches from generated code, and prints the stack that Python itself gives for each grid."""

import asyncio
import ctypes
import gc
import itertools
import json
import random
import sys
import threading

driver, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
driver.cuInit(0)
driver.cuModuleLoadData(ctypes.byref(module), b"")
driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"work")
arguments = ctypes.pointer(ctypes.pointer(ctypes.c_uint64(10)))
expected, grids, lock = {}, itertools.count(1), threading.Lock()


def noted():
    frames, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        frames.append(f"{getattr(code, 'co_qualname', code.co_name)} ({code.co_filename}:{frame.f_lineno})")
        frame = frame.f_back
    with lock:
        grid = next(grids)
    expected[f"{grid}x1x1"] = frames[::-1]
    return grid


def launch():
    driver.cuLaunchKernel(kernel, noted(), 1, 1, 1, 1, 1, 0, None, arguments, None)


# Each defines `{name}`, which calls `{callee}`.
FORMS = [
    "def {name}():\n{gap}    {callee}()\n",
    "def {name}():\n    for _ in range(3):\n{gap}        {callee}()\n        break\n    {callee}()\n",
    "def {name}():\n    def inner():\n        yield 1\n{gap}        yield {callee}()\n    list(inner())\n",
    "def {name}():\n    return [{callee}()\n{gap}        for _ in (1,)]\n",
    "{name} = lambda: max(0,\n{gap}    bool({callee}()))\n",
    "class {name}:\n    def __init__(self):\n{gap}        {callee}()\n",
    "def {name}():\n    try:\n        1 / 0\n{gap}    except ZeroDivisionError:\n        {callee}()\n",
    (
        "def {name}():\n    async def task():\n        await asyncio.sleep(0)\n"
        "{gap}        {callee}()\n    finish(task())\n"
    ),
]
FILES = ["made.py", "<cell {}>", "/tmp/a b;c/é{}.py", "模型{}.py", "🚀{}.py"]
NAMES = ["f", "größe", "层"]


def finish(coroutine):
    for _ in coroutine.__await__():
        pass


def run_programs(seed):
    choices = random.Random(seed)
    for number in range(40):
        source, callee = "", "launch"
        for depth in range(choices.randint(1, 5)):
            name, gap = f"{choices.choice(NAMES)}{depth}", "\n" * choices.choice([0, 1, 5, 130, 700])
            source += choices.choice(FORMS).format(name=name, callee=callee, gap=gap)
            callee = name
        source += f"for _ in range(4):\n    {callee}()\n"
        scope = {"launch": launch, "finish": finish, "asyncio": asyncio}
        exec(compile(source, choices.choice(FILES).format(number), "exec"), scope)
        scope.clear()


def reuse_addresses():
    """Each code object is freed before the next is made, and differs from it only in its line."""
    addresses = set()
    for line in range(300):
        code = compile("pass\n" + "\n" * line + "launch()", "same.py", "exec")
        addresses.add(id(code))
        exec(code)
        del code
        gc.collect()
    assert len(addresses) < 150


async def main():
    async def task():
        await asyncio.sleep(0)
        launch()

    await asyncio.gather(task(), task())


def recurse(depth):
    return recurse(depth - 1) if depth else launch()


if sys.argv[1] == "deep":
    recurse(900)
else:
    threads = [threading.Thread(target=run_programs, args=(seed,)) for seed in range(3)]
    for thread in threads:
        thread.start()
    run_programs(3)
    for thread in threads:
        thread.join()
    reuse_addresses()
    asyncio.run(main())
print(json.dumps(expected))
