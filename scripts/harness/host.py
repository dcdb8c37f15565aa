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


def launches_command(threads: int, count: int, is_null: bool) -> tuple[list[str], dict[str, str]]:
    """The program that launches `count` kernels in all, and its environment."""
    if is_null:
        env = {"LD_LIBRARY_PATH": str(built() / "null")}
    else:
        env = {"LD_LIBRARY_PATH": str(built()), "GPUTRACE_CUPTI": str(built()), "LAUNCHES_LOADS": "1"}
    pace = 2_000_000 if is_null else 1_000_000
    return [str(built() / "launches"), str(threads), str(count // threads), str(pace // threads)], env


def launches(prefix: Sequence[str | Path], threads: int, count: int, is_null: bool = True) -> list[float]:
    """Nanoseconds for each launch, and peak KiB halfway and at the end."""
    command, env = launches_command(threads, count, is_null)
    return [float(word) for word in run([*prefix, *command], env).stdout.split()]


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


COLD_MODES = {
    "gputrace": ["--timer=off"],
    "counts": ["--timer=off", "--stacks=off"],
    "paused": ["--paused"],
}


def cold_hooks() -> Figures:
    """The caches are filled with other code and data before each launch, as a framework fills them."""
    prefixes = {
        mode: [gputrace(), "-q", "-o", str(fresh_folder() / "run.gtrace"), *options]
        for mode, options in COLD_MODES.items()
    }
    for mode, prefix in {"untraced": [], **prefixes}.items():
        done = run([*prefix, built() / "cold"], {"LD_LIBRARY_PATH": str(built() / "null")})
        yield "Cold launch on a null driver, ns", mode, float(done.stdout)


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


def operations_line(summary: str) -> str:
    [line] = [line for line in summary.splitlines() if line.startswith("Operations")]
    return line


def summary_delay(count: int) -> str:
    """The time from the program's end to the launcher's, whose last act is the summary."""
    command, env = launches_command(1, count, is_null=False)
    delays = []
    for _ in range(3):
        with subprocess.Popen(
            [gputrace(), "-o", fresh_folder() / "run.gtrace", *command],
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as launcher:
            assert launcher.stdout and launcher.stderr
            # The program's one line leaves its buffer after the last exit handler.
            launcher.stdout.readline()
            ended = time.perf_counter()
            summary = launcher.stderr.read()
        delays.append(time.perf_counter() - ended)
        if launcher.returncode != 0 or f"{count:,} seen, {count:,} timed, 0 dropped" not in summary:
            raise RuntimeError(f"the summary is not of {count:,} timed launches:\n{summary}")
    return (
        f"After {count:,} launches the summary ended {statistics.median(delays):.3f} s after the program "
        f"({min(delays):.3f} to {max(delays):.3f} s in {len(delays)} runs)."
    )


def long_run(count: int) -> str:
    """The program's memory, and what it takes to report on its trace."""
    trace = fresh_folder() / "run.gtrace"
    untraced = launches([], 1, 2000, is_null=False)[2]
    _, halfway, end = launches([gputrace(), "-q", "-o", trace], 1, count, is_null=False)
    start = time.perf_counter()
    report = subprocess.Popen([gputrace(), "report", trace], stdout=subprocess.PIPE, text=True)
    usage = os.wait4(report.pid, 0)[2]
    rate = count / (time.perf_counter() - start) / 1e6
    line = operations_line(report.communicate()[0])
    halfway, end, used = ((halfway - untraced) / 1024, (end - untraced) / 1024, usage.ru_maxrss / 1024)
    return (
        f"{line}. The program grew by {halfway:.1f} MiB halfway and {end:.1f} MiB at the end. "
        f"The report read {rate:.2f} million launches a second in {used:.0f} MiB."
    )
