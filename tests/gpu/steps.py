"""The benchmark's PyTorch workloads. It takes turns as scripts/harness/turns.py describes."""

import contextlib
import itertools
import os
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


def milliseconds(step, seconds):
    """The mean. A median would hide what --light costs, as most steps have no burst in them."""
    start = time.perf_counter()
    for done in itertools.count(1):
        step()
        torch.cuda.synchronize()
        if (took := time.perf_counter() - start) >= seconds:
            return took * 1e3 / done


for step in WORKLOADS.values():
    for _ in range(CONTEXT + 4):
        milliseconds(step, 0)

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
            answer = milliseconds(step, float(seconds))
        print(answer, file=answers, flush=True)
