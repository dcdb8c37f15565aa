"""The half of the benchmark that needs no GPU. It runs on stand-in drivers."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from . import standin
from .tools import Traced, fresh_folder, gputrace, run, tool

Figures = Iterator[tuple[str, str, float]]


@cache
def built() -> Path:
    return standin.build(tool("cc"))


def launches(prefix: Sequence[str | Path], threads: int, count: int, is_null: bool = True) -> list[float]:
    """Nanoseconds for each launch, and peak KiB halfway and at the end."""
    env = {"LD_LIBRARY_PATH": str(built() / "null")}
    if not is_null:
        env = {"LD_LIBRARY_PATH": str(built()), "GPUTRACE_CUPTI": str(built()), "LAUNCHES_LOADS": "1"}
    pace = 2_000_000 if is_null else 1_000_000
    command = [*prefix, built() / "launches", *map(str, [threads, count // threads, pace // threads])]
    return [float(word) for word in run(command, env).stdout.split()]


def hooks() -> Figures:
    for threads in (1, 8):
        trace = fresh_folder() / "run.gtrace"
        for mode, prefix in [("untraced", []), ("off", [gputrace(), "-q", "--timer=off", "-o", str(trace)])]:
            yield (
                f"Launch on a null driver, {threads} threads, ns",
                mode,
                launches(prefix, threads, 2_000_000)[0],
            )
        if Traced("", "", [trace]).summary["completeness"]["dropped"]:
            raise RuntimeError("launches were dropped")


def start_up() -> Figures:
    library = run([gputrace(), "lib"]).stdout.strip()
    modes = {"untraced": {}, "off": {"LD_PRELOAD": library}}
    times: dict[str, list[float]] = {mode: [] for mode in modes}
    for mode, env in [*modes.items()] * 300:
        start = time.perf_counter()
        os.waitpid(os.posix_spawn("/bin/true", ["true"], env), 0)
        times[mode].append(time.perf_counter() - start)
    for mode, own in times.items():
        yield "Process that uses no GPU, ms", mode, statistics.median(own) * 1e3


def long_run(count: int) -> str:
    """The program's memory, and what it takes to report on its trace."""
    trace = fresh_folder() / "run.gtrace"
    untraced = launches([], 1, 2000, is_null=False)[2]
    _, halfway, end = launches([gputrace(), "-q", "-o", trace], 1, count, is_null=False)
    start = time.perf_counter()
    report = subprocess.Popen([gputrace(), "report", trace], stdout=subprocess.PIPE, text=True)
    usage = os.wait4(report.pid, 0)[2]
    rate = count / (time.perf_counter() - start) / 1e6
    [line] = [it for it in report.communicate()[0].splitlines() if it.startswith("Operations")]
    halfway, end, used = ((halfway - untraced) / 1024, (end - untraced) / 1024, usage.ru_maxrss / 1024)
    return (
        f"{line}. The program grew by {halfway:.1f} MiB halfway and {end:.1f} MiB at the end. "
        f"The report read {rate:.2f} million launches a second in {used:.0f} MiB."
    )
