"""How cost grows with the job: each dimension at its usual size and at ten times that, with no GPU."""

import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .host import built
from .tools import fresh_folder, gputrace, run

# The targets. The last three are for a million range names.
GROWTH = 12
NAME_NS = 1000
PROGRAM_MIB = 32
COMMAND_MIB = 256

LIMIT_S = 120
# A shared machine changes its speed from second to second. So a round has one large run in the middle of
# ten usual ones, which take as long. If it misses the target, the median of this many rounds decides.
ROUNDS = 3
EXPORTS = {"html": "html", "perfetto": "pftrace", "chrome": "json", "sqlite": "sqlite"}


@dataclass(frozen=True)
class Dimension:
    usual: int
    # Without a pace, the program would outrun the drain of a small machine. It is 0 for none.
    per_second: int
    has_memory_targets: bool = False


# tests/standin/scale.c makes each. Range names differ in a number and so fold, while range words do not.
DIMENSIONS = {
    "launches": Dimension(100_000, 400_000),
    "kernel-names": Dimension(20_000, 100_000),
    "range-names": Dimension(100_000, 300_000, has_memory_targets=True),
    "range-words": Dimension(100_000, 300_000, has_memory_targets=True),
    "registered-strings": Dimension(20_000, 200_000),
    "streams": Dimension(50_000, 300_000),
    "threads": Dimension(2_000, 10_000),
    "allocations": Dimension(50_000, 300_000),
    "tests": Dimension(20_000, 100_000),
    "children": Dimension(300, 0),
    "unclosed-ranges": Dimension(10_000, 300_000),
}


@dataclass(frozen=True)
class Cost:
    """The time is that of a command and all its children, and the memory that of the largest."""

    cpu_s: float
    wall_s: float
    peak_mib: float
    failure: str = ""


Attempt = Callable[[], Cost]


def measure(command: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None) -> Cost:
    """Runs `command` in `folder`, and leaves what it prints in the files `stdout` and `stderr` there."""
    with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
        start = time.perf_counter()
        done = subprocess.run(
            [built() / "measure", "usage", "timeout", "--kill-after=5", str(LIMIT_S), *command],
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            check=False,
        )
        wall_s = time.perf_counter() - start
    cpu_s, peak_kib = map(float, (folder / "usage").read_text().split())
    failure = {0: "", 124: f"over {LIMIT_S} s"}.get(done.returncode, f"exit code {done.returncode}")
    return Cost(cpu_s, wall_s, peak_kib / 1024, failure)


def mean(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.mean(cost.cpu_s for cost in costs),
        statistics.mean(cost.wall_s for cost in costs),
        max(cost.peak_mib for cost in costs),
        next((cost.failure for cost in costs if cost.failure), ""),
    )


def growth_of(costs: tuple[Cost, Cost]) -> float:
    return costs[1].cpu_s / costs[0].cpu_s


def one_round(usual: Attempt, tenfold: Attempt) -> tuple[Cost, Cost]:
    before, large, after = [usual() for _ in range(5)], tenfold(), [usual() for _ in range(5)]
    return mean(before + after), large


def at_both_sizes(usual: Attempt, tenfold: Attempt) -> tuple[Cost, Cost]:
    """The round that decides, or the first in which a run fails."""
    rounds: list[tuple[Cost, Cost]] = []
    while len(rounds) < ROUNDS:
        rounds.append(one_round(usual, tenfold))
        if any(cost.failure for cost in rounds[-1]) or growth_of(rounds[0]) <= GROWTH:
            return rounds[-1]
    return sorted(rounds, key=growth_of)[ROUNDS // 2]


def program(name: str, count: int, per_second: int) -> list[str]:
    return [str(built() / "scale"), name, str(count), str(per_second)]


def driver() -> dict[str, str]:
    return {"LD_LIBRARY_PATH": str(built()), "GPUTRACE_CUPTI": str(built())}


def is_whole(report: Path) -> bool:
    with report.open() as lines:
        flags = (re.search(r'"is_whole": (\w+)', line) for line in lines)
        return next((flag[1] == "true" for flag in flags if flag), False)


class Job:
    """One dimension at one size: its program, and the commands on its trace."""

    def __init__(self, name: str, count: int) -> None:
        self.folder = fresh_folder()
        self.program = program(name, count, DIMENSIONS[name].per_second)

    def ours(self, *arguments: str) -> Cost:
        return measure([gputrace(), *arguments], self.folder, driver())

    def launched(self) -> Cost:
        return self.ours("-o", "run.gtrace", *self.program)

    def program_alone(self) -> Cost:
        """By its own account, which leaves out its start and the launcher."""
        cost = self.ours("-q", "-o", "quiet.gtrace", *self.program)
        if cost.failure:
            return cost
        cpu_ns, peak_kib = map(int, (self.folder / "stdout").read_text().split())
        return replace(cost, cpu_s=cpu_ns / 1e9, peak_mib=peak_kib / 1024)

    def preloaded(self) -> Cost:
        folder = fresh_folder()
        library = run([gputrace(), "lib"]).stdout.strip()
        cost = measure(["env", f"LD_PRELOAD={library}", *self.program], folder, driver())
        shutil.rmtree(folder)
        return cost

    def json_report(self) -> Cost:
        cost = self.ours("report", "run.gtrace", "--format=json")
        # Work that was dropped would make every command look cheaper.
        if not cost.failure and not is_whole(self.folder / "stdout"):
            return replace(cost, failure="the trace is not whole")
        return cost

    def export(self, extension: str) -> Cost:
        cost = self.ours("export", "run.gtrace", "-o", f"out.{extension}")
        (self.folder / f"out.{extension}").unlink(missing_ok=True)
        return cost

    def attempts(self) -> dict[str, Attempt]:
        """In the order in which they have to run."""
        return {
            "program": self.program_alone,
            "program, launcher and summary": self.launched,
            "program and summary, preloaded": self.preloaded,
            "report": partial(self.ours, "report", "run.gtrace"),
            "report, JSON": self.json_report,
            "diff": partial(self.ours, "diff", "run.gtrace", "run.gtrace"),
            **{f"export, {name}": partial(self.export, extension) for name, extension in EXPORTS.items()},
        }


def verdict(misses: Sequence[str]) -> str:
    return "MISSED: " + ", ".join(misses) if misses else "met"


def print_rows(name: str) -> bool:
    """True if every target is met."""
    all_met = True
    dimension = DIMENSIONS[name]
    usual, tenfold = Job(name, dimension.usual), Job(name, 10 * dimension.usual)
    for command, attempt in usual.attempts().items():
        small, large = at_both_sizes(attempt, tenfold.attempts()[command])
        growth = growth_of((small, large))
        misses = [failure] if (failure := small.failure or large.failure) else []
        if growth > GROWTH:
            misses.append("growth")
        if dimension.has_memory_targets and large.peak_mib >= COMMAND_MIB:
            misses.append("memory")
        all_met = all_met and not misses
        print(
            f"| {name}, {dimension.usual:,} | {command} | {small.cpu_s:.3f} to {large.cpu_s:.3f} | "
            f"{growth:.1f} | {small.wall_s:.2f} to {large.wall_s:.2f} | "
            f"{small.peak_mib:.0f} to {large.peak_mib:.0f} | {verdict(misses)} |",
            flush=True,
        )
    shutil.rmtree(usual.folder)
    shutil.rmtree(tenfold.folder)
    return all_met


def print_cost_of_names() -> bool:
    """What a million ranges with distinct names and no work add to the program. True if within target."""
    count = 1_000_000
    command = program("empty-ranges", count, 500_000)
    traced = [gputrace(), "-q", "-o", str(fresh_folder() / "run.gtrace"), *command]

    def own_cost(command: Sequence[str]) -> tuple[int, int]:
        runs = [run(command, driver()).stdout.split() for _ in range(3)]
        return min(int(ns) for ns, _ in runs), max(int(kib) for _, kib in runs)

    (plain_ns, plain_kib), (traced_ns, traced_kib) = own_cost(command), own_cost(traced)
    each_ns, mib = (traced_ns - plain_ns) / count, (traced_kib - plain_kib) / 1024
    misses = ["time"] * (each_ns >= NAME_NS) + ["memory"] * (mib >= PROGRAM_MIB)
    print(
        f"\nA million distinct range names cost the program {each_ns:.0f} ns each, for the push and the pop, "
        f"and {mib:.1f} MiB. The targets of {NAME_NS:,} ns and {PROGRAM_MIB} MiB are {verdict(misses)}."
    )
    return not misses


def print_table(names: Sequence[str]) -> bool:
    """True if every target is met."""
    print(
        f"From the usual size to ten times that, CPU time is to grow at most {GROWTH}-fold. "
        f"With a million range names, every command is to take under {COMMAND_MIB} MiB.\n"
    )
    print("| Dimension, usual size | Command | CPU, s | Growth | Wall, s | Peak, MiB | Targets |")
    print("|---|---|---|---|---|---|---|")
    met = [print_rows(name) for name in names]
    if "range-names" in names:
        met.append(print_cost_of_names())
    return all(met)
