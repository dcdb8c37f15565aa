"""The checks of work that is hard to see or to measure, and of programs that a timer could harm."""

import json
import sqlite3
import subprocess
from functools import partial

from .checks import Check, by_name, complete, same
from .tools import Traced, compiled, framework, fresh_folder, gputrace, preloaded, run, traced

REFUSED = 2
GIB = 1 << 30


def gate(base: Traced, new: Traced, rule: str) -> int:
    line = [gputrace(), "diff", str(base.files[0]), str(new.files[0]), f"--fail-on={rule}"]
    return subprocess.run(line, capture_output=True, check=False).returncode


def device_launch(flags: list[str], runs: int, cause: str) -> str:
    program = compiled("device_launch", *flags)
    base = traced([program, "8"])
    same("output", int(base.stdout), 8 * runs)
    for options in ([], ["--light"], ["--timer=events"]):
        doubled = traced([program, "16"], *options)
        [sentence] = doubled.summary["completeness"]["missing"]
        same(f"{options}: the cause in {sentence}", [cause in sentence, cause in doubled.stderr], [True] * 2)
        same(f"{options}: findings", doubled.summary["findings"], [])
        rules = ["launches", "time", "allocations"]
        same(f"{options}: the gate", [gate(base, doubled, rule) for rule in rules], [REFUSED, REFUSED, 0])
    return str(sentence)


def conditional(*arguments: str) -> str:
    for options, replays in [([], 9), (["--light"], 9), (["--capture-range=inside"], 5)]:
        trace = traced([compiled("conditional"), *arguments], *options)
        same(f"{options}: output", trace.stdout, "180\n")
        kernels = {"begin": replays, "turn": 20 * replays, "test": 20 * replays, "end": replays}
        same(f"{options}: kernels", by_name(trace), kernels)
        same(f"{options}: in the range", [row["kernels"] for row in trace.report["ranges"]], [210])
        times = [op["gpu_ns"] for op in trace.report["operations"] if op["kind"] == "graph"]
        same(f"{options}: replays of {times} ns", [2.3e6 < time < 3e6 for time in times], [True] * replays)
        same(f"{options}: missing", trace.report["completeness"]["missing"], [])
    return complete(trace)


def dependent(mode: str) -> str:
    plain, trace = (traced([compiled("dependent"), word]) for word in ("plain", mode))
    producer, consumer = trace.summary["kernels"]
    same("the order", [producer["name"], consumer["name"]], ["producer", "consumer"])
    same(f"{consumer['median_ns']} ns is its own time", 4500 < consumer["median_ns"] < 7500, True)
    same(f"its share, {consumer['share']}", 0.02 < consumer["share"] < 0.035, True)
    same("the gate", gate(plain, trace, "time"), 0)
    run([gputrace(), "export", trace.files[0], "-o", database := fresh_folder() / "run.sqlite"])
    query = "select sum(end - start) from CUPTI_ACTIVITY_KIND_KERNEL"
    [[raw]] = sqlite3.connect(database).execute(query)
    same(f"the export has the raw {raw} ns", raw > 70e6, True)
    return f"{consumer['median_ns']} ns, {consumer['share']:.1%}; exported with its wait"


def peak(command: list[str], expected: int) -> str:
    trace = traced(command)
    found = trace.summary["devices"][0]["peak_memory_bytes"]
    same("the peak, against the driver's", found, int(trace.stdout))
    same(f"{found} is about {expected}", expected <= found <= expected + (64 << 20), True)
    return f"{found >> 20} MiB"


def pytorch_pool() -> str:
    return peak(
        ["env", "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync", *framework("pooled", "torch")], 2 * GIB
    )


def proton(when: str, *options: str) -> str:
    trace = traced([*framework("proton", "triton"), when], *options)
    same("kernels that Proton saw", trace.stdout, "10\n")
    counts = [
        count for name, count in by_name(trace).items() if any(f"{f}_" in name for f in ("sin", "cos", "tan"))
    ]
    same("launches", sorted(counts), [] if "--paused" in options else [10, 100, 100])
    return f"timer {trace.summary['processes'][0]['timer']}"


def ending(mode: str) -> str:
    command = [compiled("ending"), mode]
    for trace in (traced(command), traced(command, "--timer=events"), preloaded(command)):
        same("times", [[row["count"], row["timed"]] for row in trace.summary["kernels"]], [[10, 10]])
        same("missing", trace.summary["completeness"]["missing"], [])
    return "10 times"


def attach(mode: str, timer: str, *options: str) -> str:
    trace = traced(["timeout", "20", compiled("ending"), mode], *options)
    same("times", [[row["count"], row["timed"]] for row in trace.summary["kernels"]], [[10, 10]])
    same("the timer", trace.summary["processes"][0]["timer"], timer)
    same("a note says why", "the GPU stayed busy" in trace.stderr, timer == "events")
    return f"timer {timer}"


def soak(command: list[str], *options: str) -> str:
    trace = traced(command, *options)
    resident = json.loads(trace.stdout) if "[" in trace.stdout else list(map(int, trace.stdout.split()))
    growth = (max(resident) - resident[0]) / 1024
    same(f"{resident} KiB is flat", growth <= 5, True)
    figures = trace.summary["completeness"]
    same("timed", figures["timed"], figures["seen"])
    same(f"{figures['seen']} launches", figures["seen"] >= 5_000_000, "--paused" not in options)
    return f"{growth:+.1f} MiB from {resident[0] >> 10} MiB; {figures['timed']} timed"


def nvcc_soak(graph: str, *options: str) -> str:
    return soak([compiled("soak"), graph], *options)


def pytorch_soak(*options: str) -> str:
    return soak(framework("soak", "torch"), *options)


def pool(mode: str, expected: int) -> str:
    return peak([compiled("pools"), mode], expected)


COUNTING: dict[str, Check] = {
    "soak-pytorch": pytorch_soak,
    "soak-pytorch-paused": partial(pytorch_soak, "--paused"),
    "soak": partial(nvcc_soak, "before"),
    "soak-paused": partial(nvcc_soak, "after", "--paused"),
    **{f"proton-{when}": partial(proton, when) for when in ("first", "late", "graph")},
    **{f"proton-{mode}": partial(proton, "late", f"--{mode}") for mode in ("light", "paused")},
    "child-kernels": partial(device_launch, ["-rdc=true", "-DCHILDREN"], 10, "dynamic parallelism"),
    "device-graph": partial(device_launch, [], 5, "launched from the device"),
    "pool-kept": partial(pool, "kept", 2 * GIB),
    "pool-trimmed": partial(pool, "trimmed", GIB),
    "pool-captured": partial(pool, "captured", GIB),
    **{f"ends-{mode.strip('_')}": partial(ending, mode) for mode in ("_exit", "exec")},
    "attach-busy": partial(attach, "busy", "vendor", "--capture-range=late"),
    "attach-held": partial(attach, "held", "events", "--capture-range=late"),
    "attach-waiting": partial(attach, "waiting", "vendor"),
}
TIMING: dict[str, Check] = {
    "conditional": conditional,
    "conditional-queued": partial(conditional, "queued"),
    "dependent": partial(dependent, "early"),
    "dependent-graph": partial(dependent, "graph"),
    "pool-streams": partial(pool, "streams", 2 * GIB),
    "pool-pytorch": pytorch_pool,
}
