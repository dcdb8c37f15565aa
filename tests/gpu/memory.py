"""Programs that hold, leak and run out of GPU memory. The argument names one."""

import json
import subprocess
import sys
from functools import partial

MIB, GIB = 1 << 20, 1 << 30
# What a program keeps here is still held when it ends.
KEPT = []


def pytorch():
    import torch

    torch.manual_seed(0)
    return torch, partial(torch.empty, dtype=torch.uint8, device="cuda")


def print_peaks(torch):
    print(json.dumps({"in_use": torch.cuda.max_memory_allocated(), "held": torch.cuda.max_memory_reserved()}))


def train(keep, steps=60):
    torch, _ = pytorch()
    layers = [torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 1024)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    for number in range(steps):
        output = model(torch.randn(8192, 1024, device="cuda"))
        output.square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        keep(number, output.detach())
    torch.cuda.synchronize()
    print_peaks(torch)


def healthy():
    train(lambda *_: None)


def leak():
    train(lambda _, output: KEPT.append(output.clone()))  # line: leak


def small_leak():
    train(lambda _, output: KEPT.append(output[:192].clone()), 150)  # line: small_leak


def bounded_cache():
    train(lambda number, output: number < 40 and KEPT.append(output.clone()))


def varied():
    """Large and small tensors of changing sizes, on two streams, with the cache emptied in between."""
    from models import transformer

    torch, tokens, step, _ = transformer()
    side = torch.cuda.Stream()
    for batch, length in [(2, 64), (64, 512), (48, 300), (96, 200), (3, 7)]:
        step(tokens(batch, length))
        with torch.cuda.stream(side):
            KEPT.append(tokens(batch, length).sum(0))
        if batch == 48:
            torch.cuda.empty_cache()
    torch.cuda.synchronize()
    print_peaks(torch)


def growth():
    torch, _ = pytorch()
    layer = torch.nn.Linear(8192, 8192, device="cuda", dtype=torch.bfloat16)
    batch = torch.zeros(32768, 8192, device="cuda", dtype=torch.bfloat16)
    while True:
        KEPT.append(layer(batch).float().square().mean())  # line: growth


def large_request():
    torch, tensor = pytorch()
    KEPT.append(tensor(GIB).zero_())
    tensor(torch.cuda.mem_get_info()[1] * 2)  # line: large_request


def fragmentation():
    """Each block of the cache is kept by a small tensor that was cut from it."""
    torch, tensor = pytorch()
    count = torch.cuda.mem_get_info()[0] // GIB - 1
    blocks = [tensor(GIB) for _ in range(count)]
    blocks.clear()
    for _ in range(count):
        blocks.append(tensor(GIB - 16 * MIB))
        KEPT.append(tensor(16 * MIB).zero_())
    blocks.clear()
    tensor(4 * GIB)  # line: fragmentation


def deep_model():
    """One forward pass is too much, although its layers repeat like steps."""
    torch, _ = pytorch()
    model = torch.nn.Sequential(*[torch.nn.Linear(1024, 1024, device="cuda") for _ in range(400)])
    model(torch.zeros(131072, 1024, device="cuda"))  # line: deep_model


def large_model():
    torch, _ = pytorch()
    for _ in range(400):
        KEPT.append(torch.nn.Linear(16384, 16384, device="cuda"))  # line: large_model


def limit():
    torch, tensor = pytorch()
    torch.cuda.set_per_process_memory_fraction(0.1)
    while True:
        KEPT.append(tensor(GIB // 2))  # line: limit


def neighbour():
    torch, tensor = pytorch()
    KEPT.append(tensor(torch.cuda.mem_get_info()[0] - 6 * GIB))
    print("ready", flush=True)
    sys.stdin.read()


def other_process():
    command = [sys.executable, __file__, "neighbour"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        _, tensor = pytorch()
        while True:
            KEPT.append(tensor(GIB))  # line: other_process


def recovers():
    """It halves its batch until that fits."""
    torch, tensor = pytorch()
    size = torch.cuda.mem_get_info()[1] * 3
    while not KEPT:
        try:
            KEPT.append(tensor(size))  # line: recovers
        except torch.OutOfMemoryError:
            size //= 2
    KEPT[0][:MIB].zero_()


def with_cupy():
    import cupy

    for _ in range(60):
        KEPT.append(cupy.ones(8 * MIB, cupy.float32) * 2)
    cupy.cuda.Device().synchronize()


def with_jax():
    from jax import numpy

    for _ in range(30):
        KEPT.append((numpy.ones(8 * MIB) * 2).block_until_ready())


globals()[sys.argv[1]]()
