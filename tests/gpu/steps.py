"""The benchmark's PyTorch workloads. It takes turns as scripts/harness/turns.py describes.

The argument is the name of a workload of scripts/bench. With `switched` it runs steps in pairs, one of
them with the hooks out and recording paused, and answers with the ratio of the two times in each pair.
"""

import contextlib
import itertools
import os
import random
import sys
import time
from pathlib import Path

from models import CONTEXT, decoder, hugging_face, transformer
from unhook import Hooks

KIND = sys.argv[1]
torch, tokens, train, graph_of = transformer()
if KIND == "graphs":
    graph, _ = graph_of(tokens(1, 16))
    WORKLOADS = {"PyTorch graph replay": graph.replay}
elif KIND == "gpu-bound":
    large = tokens(64, 512)
    WORKLOADS = {"PyTorch step, GPU-bound": lambda: train(large)}
else:
    small, (train_llama, generate) = tokens(2, 64), hugging_face()
    WORKLOADS = {
        "PyTorch step, launch-bound": lambda: train(small),
        "Decoding a token": decoder(),
        "Hugging Face training step": train_llama,
        "Hugging Face generate": generate,
    }


def milliseconds(step, seconds):
    """The mean. A median would hide what --light costs, as most steps have no burst in them."""
    start = time.perf_counter()
    for done in itertools.count(1):
        step()
        torch.cuda.synchronize()
        if (took := time.perf_counter() - start) >= seconds:
            return took * 1e3 / done


def with_tracing(is_on, step):
    hooks.set(is_on)
    (torch.cuda.profiler.start if is_on else torch.cuda.profiler.stop)()
    return milliseconds(step, 0)


def ratios(step, seconds):
    """The order is random, so that nothing periodic in the steps falls on one side."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        times = {is_on: with_tracing(is_on, step) for is_on in random.sample([True, False], 2)}
        yield times[True] / times[False]


unit = "on / off" if KIND == "switched" else "ms"
torch.cuda.profiler.start()
for step in WORKLOADS.values():
    for _ in range(CONTEXT + 4):
        milliseconds(step, 1e-3)
hooks = Hooks() if KIND == "switched" else None

folder = Path(os.environ["TURNS"])
with (folder / "answers").open("w") as answers, (folder / "questions").open() as questions:
    print(os.getpid(), *(f"{name}, {unit}" for name in WORKLOADS), sep="\t", file=answers, flush=True)
    for index, seconds in map(str.split, questions):
        step = list(WORKLOADS.values())[int(index)]
        profiler = os.environ.get("UNDER_PROFILER")
        with (
            torch.profiler.profile(with_stack=profiler == "stacks") if profiler else contextlib.nullcontext()
        ):
            milliseconds(step, 0)
            answer = list(ratios(step, float(seconds))) if hooks else [milliseconds(step, float(seconds))]
        print(*answer, file=answers, flush=True)
