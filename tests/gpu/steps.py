"""The benchmark's PyTorch workloads. It takes turns as scripts/harness/turns.py describes.

With the argument `switched` it turns recording on and off by cudaProfilerStart and cudaProfilerStop, and
answers with the ratio of the two times.
"""

import contextlib
import itertools
import os
import statistics
import sys
import time
from pathlib import Path

from models import CONTEXT, decoder, transformer

torch, tokens, train, graph_of = transformer()
small, large = tokens(2, 64), tokens(64, 512)
# A model that is being trained changes under its graph, so the graph has one of its own.
graph, _ = transformer()[3](tokens(1, 16))
WORKLOADS = {
    "PyTorch step, launch-bound, ms": lambda: train(small),
    "PyTorch step, GPU-bound, ms": lambda: train(large),
    "PyTorch graph replay, ms": graph.replay,
    "Decoding a token, ms": decoder(),
}
IS_SWITCHED = "switched" in sys.argv
if IS_SWITCHED:
    launch_bound, _, _, decoding = WORKLOADS.values()
    WORKLOADS = {"Launch-bound step, on / off": launch_bound, "Decoding a token, on / off": decoding}


def milliseconds(step, seconds):
    """The mean. A median would hide what --light costs, as most steps have no burst in them."""
    start = time.perf_counter()
    for done in itertools.count(1):
        step()
        torch.cuda.synchronize()
        if (took := time.perf_counter() - start) >= seconds:
            return took * 1e3 / done


def after(switch, step):
    switch()
    milliseconds(step, 0)
    return milliseconds(step, 0.02)


def ratio(step, seconds):
    end, ratios = time.perf_counter() + seconds, []
    while time.perf_counter() < end:
        ratios.append(after(torch.cuda.profiler.start, step) / after(torch.cuda.profiler.stop, step))
    return statistics.median(ratios)


measure = ratio if IS_SWITCHED else milliseconds
for step in WORKLOADS.values():
    for _ in range(CONTEXT + 4):
        measure(step, 1e-3)

folder = Path(os.environ["TURNS"])
with (folder / "answers").open("w") as answers, (folder / "questions").open() as questions:
    print(*WORKLOADS, sep="\t", file=answers, flush=True)
    for index, seconds in map(str.split, questions):
        step = list(WORKLOADS.values())[int(index)]
        profiler = os.environ.get("UNDER_PROFILER")
        with (
            torch.profiler.profile(with_stack=profiler == "stacks") if profiler else contextlib.nullcontext()
        ):
            milliseconds(step, 0)
            answer = measure(step, float(seconds))
        print(answer, file=answers, flush=True)
