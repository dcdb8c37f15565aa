"""The checks of who holds memory, what leaks, and why it ran out."""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .checks import Check, same
from .suites import SUITES, gtest_suite
from .tools import (
    PROGRAMS,
    STEADY,
    TIMEOUT_S,
    Traced,
    compiled,
    fresh_folder,
    gputrace,
    line_of,
    python_with,
    traced,
)

SCRIPT = PROGRAMS / "memory.py"
MIB = 1 << 20
ALLOCATORS = {"native": "", "expandable": "expandable_segments:True", "async": "backend:cudaMallocAsync"}


def script(name: str, allocator: str = "native", module: str = "torch") -> list[str]:
    return ["env", f"PYTORCH_CUDA_ALLOC_CONF={ALLOCATORS[allocator]}", python_with(module), str(SCRIPT), name]


def kept(name: str, command: Sequence[str], *options: str) -> Traced:
    """Traces a command that may fail, and copies the trace to the folder in KEEP_TRACES."""
    trace = fresh_folder() / f"{name}.gtrace"
    line = [gputrace(), "-o", str(trace), *options, "--", *command]
    done = subprocess.run(
        line, env=os.environ | STEADY, capture_output=True, text=True, timeout=TIMEOUT_S, check=False
    )
    if folder := os.environ.get("KEEP_TRACES"):
        Path(folder, "memory").mkdir(parents=True, exist_ok=True)
        shutil.copy(trace, Path(folder, "memory"))
    return Traced(done.stdout, done.stderr, [trace])


def line(row: Any) -> int | None:
    return int(row["source"]["line"]) if row["source"] else None


def leaking_lines(trace: Traced) -> list[int | None]:
    return [line(finding) for finding in trace.summary["findings"] if finding["rule"] == "memory-growth"]


def peaks(allocator: str) -> str:
    trace = kept(f"peaks-{allocator}", script("varied", allocator))
    usage = trace.summary["memory"]["usage"][0]["pools" if allocator == "async" else "pytorch"]
    errors = {name: usage[f"peak_{name}_bytes"] / own - 1 for name, own in json.loads(trace.stdout).items()}
    same(f"errors of {errors}", [abs(error) < 0.01 for error in errors.values()], [True] * 2)
    return ", ".join(f"{name} {error:+.3%}" for name, error in errors.items())


def leak(trace: Traced, expected: int | None, each: float) -> str:
    same("lines that leak", leaking_lines(trace), [expected])
    found = trace.summary["memory"]["growth"][0]["bytes_per_step"] / MIB
    same(f"{found} MiB a step", abs(found / each - 1) < 0.05, True)
    return f"{found:.2f} MiB a step"


def pytorch_leak(allocator: str) -> str:
    return leak(kept(f"leak-{allocator}", script("leak", allocator)), line_of(SCRIPT, "leak"), 32)


def small_leak() -> str:
    leak(traced(script("small_leak")), None, 0.75)
    return leak(traced(script("small_leak"), "--tensors=all"), line_of(SCRIPT, "small_leak"), 0.75)


def native_leak(mode: str) -> str:
    trace, expected = (
        kept(f"leak-c-{mode}", [compiled("leaks", "-g"), mode]),
        line_of(PROGRAMS / "leaks.cu", mode),
    )
    same(
        "leaks",
        [(line(row), row["bytes"]) for row in trace.summary["memory"]["leaks"]],
        [(expected, 400 * MIB)],
    )
    return leak(trace, expected, 4)


def no_leak() -> str:
    commands = {name: script(name) for name in ("healthy", "bounded_cache")}
    for name, command in (commands | {"healthy-c": [compiled("leaks", "-g"), "none"]}).items():
        trace = kept(name, command)
        same(f"{name}: steps and leaks", [bool(trace.summary["steps"]), leaking_lines(trace)], [True, []])
    return "no finding"


def blocks(module: str, allocator: str) -> str:
    memory = kept(module, script(f"with_{module}", module=module)).summary["memory"]
    chief = memory["holders"][0]
    same(
        "the largest holder",
        [chief["source"], chief["kind"], chief["allocator"]],
        [None, "blocks", allocator],
    )
    same(
        "lines that are blamed",
        [row for growth in memory["growth"] for row in growth["holders"] if line(row)],
        [],
    )
    return str(memory["missing"][0])


def failure(trace: Traced, expected: int, cause: str) -> str:
    [row] = [row for row in trace.summary["memory"]["out_of_memory"] if not row["recovered"]]
    same("line and cause", [line(row), row["cause"]], [expected, cause])
    same("lines that leak", leaking_lines(trace), [expected] if cause == "growth" else [])
    same(f"the summary {trace.stderr}", "ran out of GPU memory" in trace.stderr, True)
    return f"{row['bytes'] // MIB} MiB asked, {row['free_bytes'] // MIB} free"


def out_of_memory(name: str, cause: str, allocator: str = "native") -> str:
    return failure(kept(f"{name}-{allocator}", script(name, allocator)), line_of(SCRIPT, name), cause)


def native_out_of_memory() -> str:
    trace = kept("growth-c", [compiled("leaks", "-g"), "full"])
    return failure(trace, line_of(PROGRAMS / "leaks.cu", "full"), "growth")


def recovers() -> str:
    trace = kept("recovers", script("recovers"))
    failures = [(line(row), row["recovered"]) for row in trace.summary["memory"]["out_of_memory"]]
    same("failures", [failures, trace.summary["failures"]], [[(line_of(SCRIPT, "recovers"), True)] * 2, []])
    return "2 failures"


def gate() -> str:
    base, again, new = (traced(["env", *flaw, gtest_suite()]) for flaw in ([], [], ["LEAK=1"]))
    command = [gputrace(), "diff", "--fail-on=memory", str(base.files[0])]
    passed, failed = (
        subprocess.run([*command, str(trace.files[0])], capture_output=True, text=True, check=False)
        for trace in (again, new)
    )
    planted = line_of(SUITES / "suite.cpp", "leak")
    breach = f"Fixture.Five: leaked 0 B -> 4.00 KiB (+4.00 KiB) at suite.cpp:{planted}"
    same(failed.stdout, [passed.returncode, failed.returncode, breach in failed.stdout], [0, 1, True])
    return breach


CAUSES = {
    "large_request": "large-request",
    "fragmentation": "fragmentation",
    "other_process": "other-process",
    "limit": "limit",
    "deep_model": "working-set",
    "large_model": "working-set",
}
COUNTING: dict[str, Check] = {
    **{f"peaks-{allocator}": partial(peaks, allocator) for allocator in ALLOCATORS},
    **{f"leak-{allocator}": partial(pytorch_leak, allocator) for allocator in ALLOCATORS},
    **{f"leak-c-{mode}": partial(native_leak, mode) for mode in ("malloc", "async", "pinned", "managed")},
    "leak-small": small_leak,
    "leak-none": no_leak,
    "leak-gate": gate,
    "blocks-cupy": partial(blocks, "cupy", "CuPy"),
    "blocks-jax": partial(blocks, "jax", "XLA"),
}
# These fill the GPU, so they run alone too.
TIMING: dict[str, Check] = {
    **{
        f"full-{allocator}": partial(out_of_memory, "growth", "growth", allocator) for allocator in ALLOCATORS
    },
    **{
        f"full-{name.replace('_', '-')}": partial(out_of_memory, name, cause)
        for name, cause in CAUSES.items()
    },
    "full-c": native_out_of_memory,
    "full-recovers": recovers,
}
