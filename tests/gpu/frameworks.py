"""Framework workloads. `frameworks.py NAME` prints a result that is the same in every run."""

import contextlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from models import transformer


def pytorch():
    _, tokens, train, graph_of = transformer()
    x = tokens(2, 64)
    losses = [train(x).item() for _ in range(5)]
    graph, output = graph_of(x)
    for _ in range(10):
        graph.replay()
    return [*losses, output.float().abs().mean().item()]


def gpu_bound():
    _, tokens, train, _ = transformer()
    x = tokens(64, 512)
    return [round(train(x).item(), 2) for _ in range(20)]


def training():
    _, tokens, train, _ = transformer()
    small, large = tokens(2, 64), tokens(64, 512)
    return len([train(x).item() for x in [small] * 100 + [large] * 100])


def hot():
    """Draws more power than a GPU is allowed, for some seconds."""
    import torch

    x = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    for _ in range(3000):
        y = x @ x
    return y.isfinite().all().item()


def eager_mix():
    """About five seconds of large and small steps."""
    torch, tokens, train, _ = transformer()
    for x in [tokens(64, 512)] * 120 + [tokens(2, 64)] * 150:
        train(x)
    return torch.cuda.synchronize()


def long_mix():
    """The same, and then replays."""
    eager_mix()
    torch, tokens, _, graph_of = transformer()
    graph, _ = graph_of(tokens(1, 16))
    for _ in range(5000):
        graph.replay()
    return torch.cuda.synchronize()


def libraries():
    """cuDNN, cuBLAS, cuFFT, cuSOLVER, cuSPARSE and CUB, through PyTorch."""
    import torch

    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(16, 64, 3), torch.nn.BatchNorm2d(64), torch.nn.ReLU())
    loss = network.cuda()(torch.randn(8, 16, 64, 64, device="cuda")).mean()
    loss.backward()
    a = torch.randn(512, 512, device="cuda")
    results = [loss, a @ a, a.bfloat16() @ a.bfloat16(), torch.fft.fft2(a), torch.linalg.inv(a), a.sort()[0]]
    sparse = (a.round().to_sparse_csr() @ a.round()).abs().max()
    return [result.abs().float().mean().item() for result in [*results, sparse]]


def triton():
    import torch

    torch.manual_seed(0)
    compiled = torch.compile(lambda x: (x.sin() * 2).softmax(-1))
    x = torch.randn(512, 512, device="cuda")
    return [compiled(x + step).max().item() for step in range(10)]


def jax():
    import jax

    compiled = jax.jit(lambda x: jax.numpy.tanh(x @ x).sum())
    return [float(compiled(jax.numpy.full((512, 512), step / 512))) for step in range(10)]


def cupy():
    import cupy

    x = cupy.arange(1 << 16, dtype="f").reshape(256, 256)
    return [float((x @ x + step).sum()) for step in range(10)]


def numba():
    import numpy
    from numba import cuda

    @cuda.jit
    def halve(x):
        x[cuda.grid(1)] /= 2

    x = cuda.to_device(numpy.full(1 << 16, 64, numpy.float32))
    for _ in range(6):
        halve[256, 256](x)
    return float(x.copy_to_host().sum())


def own_profiler():
    """How many of ten kernels torch.profiler sees."""
    import torch

    x = torch.ones(512, device="cuda")
    for _ in range(100):
        x.sin()
    with torch.profiler.profile() as profile:
        for _ in range(10):
            x.cos()
        torch.cuda.synchronize()
    for _ in range(1000):
        x.tan()
    torch.cuda.synchronize()
    return sum(event.device_type.name == "CUDA" for event in profile.events())


def jax_profiler():
    """How many runs of a kernel JAX's profiler sees, out of ten."""
    import jax

    compiled = jax.jit(jax.numpy.sin)
    x = jax.numpy.ones(512)

    def run(count):
        for _ in range(count):
            compiled(x).block_until_ready()

    run(100)
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            run(10)
        data = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    run(1000)
    lines = [line for plane in data.planes if "/device:GPU" in plane.name for line in plane.lines]
    return sum(len(list(line.events)) for line in lines if line.name.startswith("Stream"))


def data_loader():
    """The workers are forked after CUDA has started, and the last ones are ended with SIGTERM."""
    import torch

    total = torch.zeros(8, device="cuda")
    rows = torch.arange(512.0).reshape(64, 8)
    loader = torch.utils.data.DataLoader(
        rows, 4, num_workers=4, pin_memory=True, multiprocessing_context="fork"
    )
    for _ in range(2):
        for batch in loader:
            total += batch.cuda(non_blocking=True).sum(0)
    data_loader.unfinished = iter(loader)
    return total.tolist()


def endless():
    """Trains until it is killed. It prints its pid, and then a line after each step's one `erfinv`."""
    _, tokens, train, _ = transformer()
    x = tokens(64, 512)
    print(os.getpid(), flush=True)
    while True:
        train(x).detach().erfinv()
        print(flush=True)


def ranges():
    """Four steps, each with one `erfinv` and one replay. The profiler is started for every other one."""
    import torch

    nvtx, graph = torch.cuda.nvtx, torch.cuda.CUDAGraph()
    model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(8))).cuda()
    x = torch.ones(32, 256, device="cuda")
    time.sleep(0.5)
    with torch.cuda.graph(graph):
        x.cos()
    for step in range(4):
        time.sleep(0.4)
        with torch.cuda.profiler.profile() if step % 2 else contextlib.nullcontext(), nvtx.range("step"):
            with nvtx.range("forward"):
                loss = model(x + torch.ones(256).cuda()).sum()
            with nvtx.range("backward"):
                loss.backward()
            started = nvtx.range_start("started")
            x.erfinv()
            nvtx.range_end(started)
            if os.environ.get("GPUTRACE_CAPTURE_RANGE"):
                graph.replay()
    return torch.cuda.synchronize()


def bad_index():
    import torch

    table = torch.nn.Embedding(10, 8).cuda()
    good, bad = (torch.tensor([1, index], device="cuda") for index in (2, 10))
    try:
        for indices in (good, good, bad, good):
            result = table(indices).sin().sum()
        return result.item()
    except RuntimeError as error:
        return str(error).splitlines()[0]


def proton(when):
    """Triton's profiler watches 10 of 210 kernels. It starts `first`, `late`, or after a `graph`."""
    import torch
    import triton.profiler

    def launch(function, count):
        for _ in range(count):
            function()
        torch.cuda.synchronize()

    def cosines(node):
        own = node["metrics"].get("count", 0) if "cos" in node["frame"]["name"] else 0
        return own + sum(cosines(child) for child in node["children"])

    with tempfile.TemporaryDirectory() as folder:
        if when == "first":
            triton.profiler.start(f"{folder}/profile")
        x = torch.empty(512, device="cuda")
        launch(x.sin, 100)
        if when == "graph":
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                x.exp()
            launch(graph.replay, 1)
        if when != "first":
            triton.profiler.start(f"{folder}/profile")
        launch(x.cos, 10)
        triton.profiler.finalize()
        launch(x.tan, 100)
        if when == "graph":
            launch(graph.replay, 1)
        return cosines(json.loads(Path(folder, "profile.hatchet").read_text())[0])


def pooled():
    """It needs the backend cudaMallocAsync. Gives the most that the pool has held, which is 2 GiB."""
    import torch

    torch.empty(1, device="cuda").zero_()
    torch.cuda._sleep(1)
    torch.cuda.empty_cache()
    for _ in range(8):
        with torch.cuda.stream(torch.cuda.Stream()):
            block = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
            torch.cuda._sleep(800_000_000)
            del block
    torch.cuda.synchronize()
    return torch.cuda.max_memory_reserved()


def soak():
    """Makes 5 million launches, and gives the resident KiB after each half million."""
    import torch

    x, resident = torch.empty(1, device="cuda"), []
    for _ in range(10):
        for _ in range(500_000):
            x.neg_()
        torch.cuda.synchronize()
        resident.append(
            int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 10
        )
    return resident


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
