"""The checks of scripts/gpu-test. Each returns a line of figures, or raises."""

import json
from collections.abc import Callable, Mapping
from functools import partial

from .tools import Traced, compiled, framework, gputrace, run, traced, under_nsys

Check = Callable[[], str]

BUILDS = {"default": [], "shared-cudart": ["-cudart=shared"], "per-thread": ["--default-stream=per-thread"]}
FRAMEWORKS = {"pytorch": "torch", "libraries": "torch", "triton": "triton", "jax": "jax", "cupy": "cupy"}


def same(what: str, found: object, expected: object) -> None:
    if found == expected:
        return
    if isinstance(found, Mapping) and isinstance(expected, Mapping):
        keys = [key for key in {**found, **expected} if found.get(key) != expected.get(key)][:5]
        found, expected = ({key[:100]: side.get(key) for key in keys} for side in (found, expected))
    raise AssertionError(f"{what}: found {str(found)[:600]}, expected {str(expected)[:600]}")


def complete(trace: Traced) -> str:
    seen = trace.report["completeness"]["seen"]
    same(
        "completeness",
        trace.report["completeness"],
        {"seen": seen, "timed": seen, "dropped": 0, "unjoined": 0},
    )
    same("warnings", [note for note in trace.report["notes"] if note["level"] == "warning"], [])
    return f"{trace.report['totals']['launches']} kernels, {trace.report['totals']['bytes']} bytes copied"


def by_name(trace: Traced) -> dict[str, int]:
    return {kernel["name"]: kernel["count"] for kernel in trace.report["kernels"]}


def nvcc_program(flags: list[str]) -> str:
    command = [compiled("calls", *flags)]
    untraced, trace = run(command).stdout, traced(command)
    same("output", trace.stdout, untraced)
    made = json.loads(untraced)
    same("kernels", by_name(trace), made["kernels"] | made["graph"])
    same("bytes", trace.work.bytes, made["bytes"])
    same("peak memory", trace.report["devices"][0]["peak_memory_bytes"], made["peak"])
    return complete(trace)


def whole_graphs() -> str:
    trace = traced([compiled("calls")], "--graphs=whole")
    same("kernels", by_name(trace), json.loads(trace.stdout)["kernels"])
    replays = [op["gpu_ns"] for op in trace.report["operations"] if op["kind"] == "graph"]
    same("timed replays", [time is not None for time in replays], [True] * 4)
    return f"replays of {replays} ns"


def workload(name: str, module: str) -> str:
    command = framework(name, module)
    untraced = run(command).stdout  # It also fills the compilers' caches.
    trace, reference = traced(command), under_nsys(command)
    same("output", trace.stdout, untraced)
    same("kernels, against nsys", trace.work.counts, reference.counts)
    same("bytes, against nsys", trace.work.bytes, reference.bytes)
    return complete(trace)


def own_profiler() -> str:
    trace = traced(framework("own_profiler", "torch"))
    same("kernels that torch.profiler saw", trace.stdout, "10\n")
    same("launches", trace.report["totals"]["launches"], 1111)
    return f"{trace.report['completeness']['timed']} of 1111 timed"


def threads() -> str:
    trace = traced([compiled("threads")])
    ops = [op for op in trace.report["operations"] if op["gpu_ns"] is not None and op["kind"] != "graph"]
    ops = sorted(ops, key=lambda op: op["gpu_start_ns"])[:-1]  # The last one fetches the list.
    ids = [op["bytes"] or int(op["grid"].split("x")[0]) for op in ops]
    order = [number for number, op in zip(ids, ops, strict=True) if op["kind"] == "kernel"]
    same("the order on the GPU", order, [int(line) for line in trace.stdout.split()])
    same("threads", len({(op["thread"], number % 4) for number, op in zip(ids, ops, strict=True)}), 4)
    same(
        "work that starts before its call", [op for op in ops if op["gpu_start_ns"] < op["host_start_ns"]], []
    )
    failed = [op for op in trace.report["operations"] if op["kind"] == "kernel" and op["result"]]
    same("failed launches", len(failed), 4 * 46)
    complete(trace)
    return f"{len(ops)} GPU records joined"


def truth() -> str:
    command = [compiled("micro"), "truth"]
    trace, reference = traced(command), under_nsys(command)
    same("kernels, against nsys", trace.work.counts, reference.counts)
    lines, wrong = [], []
    for kernel in sorted(
        trace.report["kernels"], key=lambda kernel: (kernel["name"][0], kernel["median_ns"])
    ):
        ours, theirs = kernel["median_ns"], reference.medians[kernel["mangled"]]
        lines.append(f"\n    {kernel['name']:16} {ours:9} ns, nsys {theirs:9} ns")
        if abs(ours - theirs) > max(300, theirs / 100):
            wrong.append(lines[-1])
    same("medians beyond 0.3 us and 1%", wrong, [])
    return "".join(lines)


def demo() -> str:
    trace = traced([gputrace(), "demo", "--workload"])
    same("kernels", by_name(trace), {"saxpy": 160, "newton_sqrt": 20})
    same("bytes", trace.work.bytes, {"HtoD": 20 << 24, "DtoH": 20 << 24, "memset": 22 << 24})
    return complete(trace)


# These only count, so they can share the GPU.
COUNTING: dict[str, Check] = {
    **{name: partial(workload, name, module) for name, module in FRAMEWORKS.items()},
    **{f"nvcc-{name}": partial(nvcc_program, flags) for name, flags in BUILDS.items()},
    "whole-graphs": whole_graphs,
    "own-profiler": own_profiler,
    "cudarc": demo,
}
# These need it to themselves.
TIMING: dict[str, Check] = {"threads": threads, "truth": truth}
