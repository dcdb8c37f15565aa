"""The checks of scripts/gpu-test. Each returns a line of figures, or raises."""

import json
import signal
import subprocess
from collections.abc import Callable, Mapping
from functools import partial

from .tools import (
    Traced,
    Work,
    compiled,
    framework,
    fresh_folder,
    gputrace,
    hip_program,
    on_runtime,
    openacc,
    preloaded,
    run,
    traced,
    under_nsys,
)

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


def complete(trace: Traced, untimed: int = 0) -> str:
    figures = trace.report["completeness"]
    same(
        "untimed, dropped and unjoined",
        [figures["seen"] - figures["timed"], figures["dropped"], figures["unjoined"]],
        [untimed, 0, 0],
    )
    same(
        "warnings",
        [
            note
            for note in trace.report["notes"]
            if note["level"] == "warning" and "throttled" not in note["message"]
        ],
        [],
    )
    return f"{trace.report['totals']['launches']} kernels, {trace.report['totals']['bytes']} bytes copied"


def in_every_mode(command: list[str], batched: int = 0) -> Traced:
    """Checks that the launcher, the bare preload and events agree, and gives the launcher's trace.

    Events cannot time the `batched` copies that go different ways in one call.
    """
    untraced = run(command).stdout  # It also fills the compilers' caches.
    launched, bare, events = traced(command), preloaded(command), traced(command, "--timer=events")
    for mode, trace in [("launcher", launched), ("bare preload", bare), ("events", events)]:
        same(f"{mode}: output", trace.stdout, untraced)
        same(f"{mode}: summaries", trace.stderr.count("\nOperations: "), 1)
        same(f"{mode}: work outside graphs", trace.outside_graphs, launched.outside_graphs)
        complete(trace, batched if trace is events else 0)
    same(
        "bare preload: work", [bare.work.counts, bare.work.bytes], [launched.work.counts, launched.work.bytes]
    )
    return launched


def by_name(trace: Traced) -> dict[str, int]:
    return {kernel["name"]: kernel["count"] for kernel in trace.report["kernels"]}


def nvcc_program(flags: list[str]) -> str:
    trace = in_every_mode([compiled("calls", *flags)], batched=3)
    made = json.loads(trace.stdout)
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


def late_graph(when: str, is_whole: bool, *options: str) -> str:
    """CUPTI must not be asked to time a graph as a whole that it has not seen instantiated."""
    report = traced([compiled("late"), when], "--graphs=whole", *options).summary
    replays = [report["totals"]["graph_replays"], report["completeness"]["opaque_replays"]]
    same("replays, and those that were timed as a whole", replays, [10, 10 if is_whole else 0])
    return f"{report['totals']['graph_ns']} ns"


def workload(name: str, module: str) -> str:
    command = framework(name, module)
    trace, reference = in_every_mode(command), under_nsys(command)
    same("kernels, against nsys", trace.work.counts, reference.counts)
    same("bytes, against nsys", trace.work.bytes, reference.bytes)
    return complete(trace)


def own_profiler() -> str:
    trace = traced(framework("own_profiler", "torch"))
    same("kernels that torch.profiler saw", trace.stdout, "10\n")
    same("launches", trace.report["totals"]["launches"], 1111)
    return complete(trace)


def threads(timer: str) -> str:
    trace = traced([compiled("threads")], f"--timer={timer}")
    ops = [op for op in trace.report["operations"] if op["gpu_ns"] is not None and op["kind"] != "graph"]
    ops = sorted(ops, key=lambda op: op["gpu_start_ns"])[:-1]  # The last one fetches the list.
    ids = [op["bytes"] or int(op["grid"].split("x")[0]) for op in ops]
    order = [number for number, op in zip(ids, ops, strict=True) if op["kind"] == "kernel"]
    seen = [int(line) for line in trace.stdout.split() if timer == "vendor" or int(line) >= 8]
    same("the order on the GPU", order, seen)
    same("threads", len({(op["thread"], number % 4) for number, op in zip(ids, ops, strict=True)}), 4)
    same(
        "work that starts before its call", [op for op in ops if op["gpu_start_ns"] < op["host_start_ns"]], []
    )
    failed = [op for op in trace.report["operations"] if op["kind"] == "kernel" and op["result"]]
    same("failed launches", len(failed), 4 * 46)
    complete(trace)
    return f"{len(ops)} GPU records joined"


def compare_medians(trace: Traced, reference: Work, name: str, absolute: int, relative: float) -> str:
    same(f"kernels, against {name}", trace.work.counts, reference.counts)
    lines, wrong = [], []
    for kernel in sorted(
        trace.report["kernels"], key=lambda kernel: (kernel["name"][0], kernel["median_ns"])
    ):
        ours, theirs = kernel["median_ns"], reference.medians[kernel["mangled"]]
        lines.append(f"\n    {kernel['name']:16} {ours:9} ns, {name} {theirs:9} ns")
        if abs(ours - theirs) > max(absolute, theirs * relative):
            wrong.append(lines[-1])
    same(f"medians beyond {absolute} ns and {relative:.0%}", wrong, [])
    return "".join(lines)


def truth() -> str:
    command = [compiled("micro"), "truth"]
    return compare_medians(traced(command), under_nsys(command), "nsys", 300, 0.01)


def events_truth() -> str:
    command = [compiled("micro"), "truth"]
    trace, reference = traced(command, "--timer=events"), traced(command, "--timer=vendor").work
    return compare_medians(trace, reference, "vendor", 3000, 0.02)


def events_total() -> str:
    command = framework("gpu_bound", "torch")
    traces = [traced(command, f"--timer={timer}") for timer in ("events", "vendor")]
    events, vendor = (
        sum(
            row["total_ns"]
            for row in trace.report["kernels"] + trace.report["transfers"]
            if row.get("kind") != "HtoD"
        )
        for trace in traces
    )
    same(f"{events} ns is within 5% of {vendor} ns", abs(events / vendor - 1) <= 0.05, True)
    return f"{events / 1e6:.1f} ms, vendor {vendor / 1e6:.1f} ms ({events / vendor - 1:+.1%})"


def flight_recorder() -> str:
    trace = traced([compiled("micro"), "flood"], "--max-size=4M")
    [kernel], size = trace.summary["kernels"], trace.files[0].stat().st_size
    same("launches and times", [kernel["count"], kernel["timed"]], [1_500_000] * 2)
    same(f"{size} bytes is trimmed to the limit", ["removed" in trace.stderr, size <= 4 << 20], [True] * 2)
    return f"{size} bytes"


def hazards() -> str:
    trace = in_every_mode([compiled("hazards")])
    same("launches", trace.report["totals"]["launches"], 307)
    return trace.stdout.replace("\n", "; ")


def managed(*flags: str) -> str:
    command = [compiled("managed", *flags)]
    vendor, events = traced(command), traced(command, "--timer=events")
    same("output", [vendor.stdout, events.stdout], ["2048\n"] * 2)
    moved = {row["kind"]: row["bytes"] for row in vendor.report["managed"]["migrations"]}
    if flags:
        same("4 MiB moved each way", [moved.get(way, 0) >= 4 << 20 for way in ("HtoD", "DtoH")], [True] * 2)
    else:
        same("migrations", moved, {"HtoD": 8 << 20, "DtoH": 4 << 20})
        same("prefetches", events.report["managed"]["prefetched_bytes"], 4 << 20)
    same("events say that they count none", "migrations are not counted" in events.stderr, True)
    return f"{moved} migrated"


def old_runtime(major: int) -> str:
    trace = in_every_mode(on_runtime(major))
    same("work", trace.outside_graphs, {"increment": 7, "HtoD": 400, "DtoH": 28, "memset": 1024})
    return f"{trace.stdout.strip()}; {complete(trace)}; timer {trace.report['processes'][0]['timer']}"


def against_nsys(command: list[str], kernel: str, launches: int, least_bytes: int) -> str:
    """For a runtime that adds small copies of its own."""
    trace, reference = in_every_mode(command), under_nsys(command)
    same("launches", [count for name, count in by_name(trace).items() if kernel in name], [launches])
    same("work, against nsys", [trace.work.counts, trace.work.bytes], [reference.counts, reference.bytes])
    same(
        "the data went both ways",
        min(trace.work.bytes["HtoD"], trace.work.bytes["DtoH"]) >= least_bytes,
        True,
    )
    return f"{by_name(trace)}, {trace.work.bytes}"


def telemetry() -> str:
    """Compares the highest readings, which do not depend on when each tool began."""
    fields = {
        "utilization_percent": ("utilization.gpu", 1, 5),
        "memory_bytes": ("memory.used", 1 << 20, 8),
        "power_mw": ("power.draw", 1000, 15),
        "clock_mhz": ("clocks.sm", 1, 30),
        "memory_clock_mhz": ("clocks.mem", 1, 0),
        "temperature_c": ("temperature.gpu", 1, 2),
    }
    query = ",".join(["pci.bus_id", *(field for field, _, _ in fields.values())])
    command = [compiled("micro"), "steady"]
    log = fresh_folder() / "smi.csv"
    options = [f"--query-gpu={query}", "--format=csv,noheader,nounits", "--loop-ms=100", f"--filename={log}"]
    with subprocess.Popen(["nvidia-smi", *options]) as smi:
        try:
            device = traced(command).report["devices"][0]
        finally:
            smi.send_signal(signal.SIGINT)
    rows = [line.split(", ") for line in log.read_text().splitlines()]
    rows = [row[1:] for row in rows if row[0].lower().endswith(device["pci"]) and len(row) > len(fields)]
    lines, wrong = [], []
    for column, (name, (field, scale, tolerance)) in enumerate(fields.items()):
        ours, theirs = device["telemetry"][name]["max"] / scale, max(float(row[column]) for row in rows)
        lines.append(f"{field} {ours:.0f} and {theirs:.0f}")
        if abs(ours - theirs) > tolerance:
            wrong.append(field)
    same(f"disagreements in {lines}", wrong, [])
    same("doctor lists the GPU", device["pci"] in run([gputrace(), "doctor"]).stdout, True)
    return ", ".join(lines)


def hip() -> str:
    trace = in_every_mode(hip_program())
    kernels = {"scale<float>": 5, "in_thread": 4, "at_exit": 3, "from_module": 2, "per_thread": 1}
    moved = {"HtoD": 5 << 20, "DtoH": 3 << 20, "DtoD": 4096, "memset": 8192}
    same("work", trace.outside_graphs, kernels | {"by_pointer": 1, "with_events": 1} | moved)
    same("kernels in graphs", by_name(trace).get("in_graph"), 6)
    return complete(trace)


def on_amd(name: str, module: str) -> str:
    return complete(in_every_mode(framework(name, module)))


def demo() -> str:
    trace = in_every_mode([gputrace(), "demo", "--workload"])
    same("kernels", by_name(trace), {"saxpy": 160, "newton_sqrt": 20})
    same("bytes", trace.work.bytes, {"HtoD": 20 << 24, "DtoH": 20 << 24, "memset": 22 << 24})
    return complete(trace)


# These only count, so they can share the GPU.
COUNTING: dict[str, Check] = {
    **{name: partial(workload, name, module) for name, module in FRAMEWORKS.items()},
    **{f"nvcc-{name}": partial(nvcc_program, flags) for name, flags in BUILDS.items()},
    "whole-graphs": whole_graphs,
    "whole-first": partial(late_graph, "first", True),
    "whole-early": partial(late_graph, "first", False, "--capture-range=cudaProfilerApi"),
    "whole-pause": partial(late_graph, "pause", True, "--capture-range=cudaProfilerApi"),
    "whole-light": partial(late_graph, "launches", True, "--light", "--timer=vendor"),
    "own-profiler": own_profiler,
    "cudarc": demo,
    "cudart-11": partial(old_runtime, 11),
    "cudart-12": partial(old_runtime, 12),
    "openacc": lambda: against_nsys(openacc(), "double", 5, 400_000),
    "numba": lambda: against_nsys(framework("numba", "numba"), "halve", 6, 1 << 18),
    "hazards": hazards,
}
# These need it to themselves.
TIMING: dict[str, Check] = {
    "telemetry": telemetry,
    "managed": managed,
    "managed-variable": partial(managed, "-DVARIABLE"),
    "threads": partial(threads, "vendor"),
    "events-threads": partial(threads, "events"),
    "truth": truth,
    "events-truth": events_truth,
    "events-total": events_total,
    "max-size": flight_recorder,
}
# There is no reference here but the program itself and the other timer.
AMD: dict[str, Check] = {
    "hip": hip,
    **{f"amd-{name}": partial(on_amd, name, module) for name, module in FRAMEWORKS.items()},
    "amd-own-profiler": own_profiler,
}
