"""The checks of faults, hangs, kills and other tools."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path

from .checks import Check, by_name, complete, same
from .tools import (
    TIMEOUT_S,
    Traced,
    compiled,
    framework,
    fresh_folder,
    gputrace,
    nsys_prefix,
    run,
    tool,
    traced,
)


def suspects(trace: Traced) -> list[str]:
    return sorted(row["name"] for row in trace.report["unfinished"] if row["suspect"])


@contextmanager
def running(command: Sequence[str], *options: str) -> Iterator[tuple[subprocess.Popen[str], Path]]:
    """Gives the launcher, with pipes, and its trace. Nothing is left running afterwards."""
    trace, pipe = fresh_folder() / "run.gtrace", subprocess.PIPE
    line = [gputrace(), "-o", str(trace), *options, "--", *command]
    with subprocess.Popen(
        line, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True
    ) as launcher:
        stop = partial(os.killpg, launcher.pid, signal.SIGKILL)
        alarm = threading.Timer(TIMEOUT_S, stop)
        alarm.start()
        try:
            yield launcher, trace
        finally:
            alarm.cancel()
            if launcher.poll() is None:
                stop()


def fault(timer: str) -> str:
    program = compiled("trouble")
    cases = {
        "fault 2": ["fault"],
        "fault 1000": ["fault"],
        "streams 2": ["bystander", "fault"],
        "graph 2": ["graph"],
    }
    for case, expected in cases.items():
        trace = traced([program, *case.split()], "--pinpoint", f"--timer={timer}")
        same(f"{case}: the error and the suspects", [trace.stdout, suspects(trace)], ["700\n", expected])
    trace = traced([program, "fault", "2"], f"--timer={timer}")
    unfinished = [row["name"] for row in trace.report["unfinished"]]
    same(f"fault is among {unfinished}", "fault" in unfinished, True)
    same("the advice", trace.stderr.splitlines()[-1], f"Next: gputrace --pinpoint -- {program} fault 2")
    return f"named in {', '.join(cases)}; without marks, among {unfinished}"


def hang() -> str:
    with running([compiled("trouble"), "hang", "2"], "--hang-after=1s") as (launcher, path):
        assert launcher.stderr
        report = "".join(takewhile(str.strip, launcher.stderr))
        during = Traced("", "", [path])
        same("the suspects while it hangs", suspects(during), ["hang"])
        same("timed so far", during.report["completeness"]["timed"], 3)
        same(f"in {report}", ["stuck on    hang" in report, "waits in cuCtxSync" in report], [True] * 2)
        stdout, _ = launcher.communicate("\n")
    same("it went on to its end", stdout, "0\n")
    return f"{complete(Traced('', '', [path]))}\n{report}".rstrip()


def killed(timer: str) -> str:
    with running(framework("endless", "torch"), f"--timer={timer}") as (launcher, path):
        assert launcher.stdout
        pid, steps = int(launcher.stdout.readline()), 60
        for _ in range(steps):
            launcher.stdout.readline()
        time.sleep(0.013)
        os.kill(pid, signal.SIGKILL)
        steps += launcher.stdout.read().count("\n")
        _, summary = launcher.communicate()
    trace = Traced("", summary, [path])
    same("the cause", "was killed by SIGKILL" in summary, True)
    kernels = [op for op in trace.report["operations"] if op["kind"] == "kernel"]
    ends = [index for index, op in enumerate(kernels) if "erfinv" in op["name"]]
    same(f"{len(ends)} steps are in the trace, of {steps}", len(ends) - steps in (0, 1), True)
    lengths = {after - before for before, after in zip(ends[1:], ends[2:], strict=False)}
    same(f"each step has the same launches, {lengths}", len(lengths), 1)
    timed = list(takewhile(lambda op: op["gpu_ns"] is not None, kernels))
    # Events are read in a stream's order. CUPTI's times come thread by thread, so they can leave gaps.
    if timer == "events":
        later = sum(op["gpu_ns"] is not None for op in kernels[len(timed) :])
        same(f"launches in {path} that have a time, though an earlier one has none", later, 0)
    window = (kernels[-1]["host_start_ns"] - timed[-1]["gpu_start_ns"]) / 1e6
    same(f"a window of {window} ms is short", window <= 150, True)
    return f"{len(kernels)} launches in {steps} steps, {len(timed)} timed before the last {window:.0f} ms"


def bad_index() -> str:
    trace = traced(framework("bad_index", "torch"), "--pinpoint")
    same("the error", "device-side assert" in trace.stdout, True)
    same("the suspect", [name.split("<")[0] for name in suspects(trace)], ["indexSelectSmallIndex"])
    later = [row["name"] for row in trace.report["unfinished"] if "indexSelect" in row["name"]]
    same("it is the third look-up of four", len(later) <= 2, True)
    return suspects(trace)[0]


def jax_profiler() -> str:
    trace = traced(framework("jax_profiler", "jax"))
    same("kernels that JAX's profiler saw", trace.stdout, "10\n")
    same("launches", [count for name, count in by_name(trace).items() if "sin" in name], [1110])
    return complete(trace)


def as_untraced(command: list[str]) -> str:
    """With each timer, and with marks."""
    untraced, figures = run(command).stdout, set()
    for options in (["--timer=vendor"], ["--timer=events"], ["--pinpoint"]):
        trace = traced(command, *options)
        same(f"{options}: output", trace.stdout, untraced)
        figures.add(complete(trace))
    same(f"one answer in {figures}", len(figures), 1)
    return figures.pop()


def marked(name: str) -> str:
    command = [compiled(name)]
    trace = traced(command, "--pinpoint")
    same("output", trace.stdout, run(command).stdout)
    same("unfinished work", trace.report["unfinished"], [])
    return complete(trace)


def light_hazards() -> str:
    command = [compiled("hazards")]
    trace = traced(command, "--light")
    same(
        "output and launches", [trace.stdout, trace.report["totals"]["launches"]], [run(command).stdout, 307]
    )
    return f"{trace.report['completeness']['timed']} timed"


def steps_back(name: str) -> str:
    """The tool gives its own result, and has no complaint about us."""
    options, result = {
        "ncu": (["--clock-control=none", "--metrics=gpu__time_duration.sum"], "Metric Value"),
        "compute-sanitizer": ([], "ERROR SUMMARY: 0 errors"),
        "cuda-gdb": (["-q", "-batch", "-ex=run", "--args"], "exited normally"),
        "nsys": ([], "Generated:"),
    }[name]
    prefix = nsys_prefix(fresh_folder()) if name == "nsys" else [tool(name), *options]
    trace = traced([*prefix, compiled("trouble"), "none", "2"], "--pinpoint")
    said = trace.stdout + trace.stderr
    same(f"in {said[-500:]}", [result in said, "error detected" in said], [True, False])
    same(
        "why nothing is recorded",
        trace.report["why_empty"],
        [f"gputrace stepped back, so as not to disturb {name}."],
    )
    return str(trace.report["why_empty"][0])


COUNTING: dict[str, Check] = {
    "jax-profiler": jax_profiler,
    "data-loader": lambda: as_untraced(framework("data_loader", "torch")),
    "light-hazards": light_hazards,
    "bad-index": bad_index,
    **{f"marked-{name}": partial(marked, name) for name in ("calls", "hazards")},
    **{f"under-{name}": partial(steps_back, name) for name in ("compute-sanitizer", "cuda-gdb", "nsys")},
}
TIMING: dict[str, Check] = {
    "under-ncu": partial(steps_back, "ncu"),
    "hang": hang,
    **{f"fault-{timer}": partial(fault, timer) for timer in ("vendor", "events")},
    **{f"killed-{timer}": partial(killed, timer) for timer in ("vendor", "events")},
}
