"""The checks of tests, ranges, the gate, and choosing what to record."""

import json
import os
import subprocess
import time
from functools import cache, partial
from pathlib import Path

from .checks import Check, by_name, complete, same
from .failures import running
from .tools import (
    ROOT,
    Traced,
    Unavailable,
    framework,
    fresh_folder,
    gputrace,
    nsys_prefix,
    preloaded,
    run,
    tool,
    traced,
)

SUITES = ROOT / "tests/suites"


@cache
def gtest_suite() -> str:
    """GTEST_ROOT names a folder with include and lib, if GoogleTest is not installed."""
    root, program = os.environ.get("GTEST_ROOT", "/usr"), fresh_folder() / "suite"
    if not Path(root, "include/gtest").exists():
        raise Unavailable("GoogleTest is not installed, and GTEST_ROOT does not name it")
    flags = ["-g", "-arch=native", "-x=cu", f"-I{root}/include", f"-L{root}/lib", "-lgtest_main", "-lgtest"]
    run([tool("nvcc"), *flags, SUITES / "suite.cpp", "-o", program])
    return str(program)


def launches(trace: Traced, key: str) -> dict[str, int]:
    return {row["name"].split("::")[-1]: row["kernels"] for row in trace.report[key]}


def gtest() -> str:
    plain = {"None": 0, "One": 1, "TwoOnAThread": 2, "ThreeSlow": 3, "FourIfAllIsWell": 4, "Skipped": 0}
    expected = {f"Plain.{name}": count for name, count in plain.items()}
    expected |= {"Fixture.Five": 5, "Fixture.FourAndSkipped": 4, "Typed/0.Size": 1, "Typed/1.Size": 8}
    expected |= {f"Many/Brief.ModuloSeven/{index}": index % 7 for index in range(1000)}
    for trace in (
        traced([gtest_suite()]),
        preloaded([gtest_suite()]),
        traced([gtest_suite()], "--timer=events"),
    ):
        same("tests", launches(trace, "tests"), expected)
        same("the rest", launches(trace, "outside_tests"), {"(global set-up)": 23, "(set-up of Fixture)": 27})
        complete(trace)
    return f"{len(expected)} tests"


def pytest() -> str:
    expected = {f"test_count[{count}]": count for count in range(1, 21)} | {"test_none": 0, "test_skipped": 0}
    expected |= {"test_two_on_a_thread": 2, "test_three_with_no_environment": 3, "test_five_with_a_child": 5}
    command = [
        "env",
        "SUITE_USES_TORCH=1",
        framework("", "torch")[0],
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
    ]
    for options in ([], ["-n", "2"]):
        trace = traced([*command, *options, str(SUITES / "test_suite.py")])
        same(f"tests with {options}", launches(trace, "tests"), expected)
        same("fixtures", list(launches(trace, "outside_tests").values()), [30])
    return f"{len(expected)} tests"


def gate() -> str:
    def judge(base: Traced, new: Traced) -> tuple[int, list[str]]:
        rules = "--fail-on=launches,bytes,syncs,allocations,time"
        line = [gputrace(), "diff", str(base.files[0]), str(new.files[0]), rules, "--format=json"]
        done = subprocess.run(line, capture_output=True, check=False)
        breaches = json.loads(done.stdout)["gate"]["breaches"]
        return done.returncode, sorted({f"{breach['name']} {breach['rule']}" for breach in breaches})

    runs = [traced([gtest_suite()]) for _ in range(10)]
    same("pairs of reruns that fail", [result for a in runs for b in runs if (result := judge(a, b))[0]], [])
    copy, slower = (
        judge(runs[0], traced(["env", f"{flaw}=1", gtest_suite()])) for flaw in ("EXTRA_COPY", "SLOWER")
    )
    same("one extra copy", copy, (1, ["Plain.One allocations", "Plain.One bytes"]))
    same("a kernel that is 20% slower", slower, (1, ["Plain.ThreeSlow time"]))
    return f"100 pairs pass; {copy[1] + slower[1]} fail"


def nvtx() -> str:
    command, folder = framework("ranges", "torch"), fresh_folder()
    # Without stacks a range holds only its own thread's work, as it does in nsys.
    trace = traced(command, "--stacks=off")
    ours = {row["name"]: row["operations"] for row in trace.report["ranges"] if not row["domain"]}
    run([*nsys_prefix(folder, "cuda,nvtx"), "--export=sqlite", *command])
    table = run(
        [tool("nsys"), "stats", "--report=nvtx_gpu_proj_sum", "--format=json", "-q", folder / "run.sqlite"]
    )
    theirs = {row["Range"].lstrip(":"): row["Total GPU Ops"] for row in json.loads(table.stdout)}
    same("operations, against nsys", ours, {name: count for name, count in theirs.items() if ":" not in name})
    line = [gputrace(), "report", str(trace.files[0]), "--format=json", "--range-scope=process"]
    spanning = {row["name"]: row["operations"] for row in json.loads(run(line).stdout)["ranges"]}
    same("the backward pass is another thread's", spanning["backward"] > 10 * ours["backward"], True)
    with_stacks = {row["name"]: row["operations"] for row in traced(command).summary["ranges"]}
    same("the backward pass, with stacks", with_stacks["backward"], spanning["backward"])
    return f"{ours}; backward has {spanning['backward']} with all threads"


def capture_range(name: str, steps: int) -> str:
    trace = traced(framework("ranges", "torch"), f"--capture-range={name}")
    same("steps", [count for kernel, count in by_name(trace).items() if "erfinv" in kernel], [steps])
    same("kernels of the graph", trace.report["totals"]["graph_kernels"], steps)
    return complete(trace)


def server() -> str:
    with running(framework("endless", "torch"), "--paused") as (launcher, path):
        assert launcher.stdout
        pid, snapshot = launcher.stdout.readline().strip(), fresh_folder() / "snapshot.gtrace"
        for _ in range(5):
            launcher.stdout.readline()
        same("launches before the start", Traced("", "", [path]).report["totals"]["launches"], 0)
        run([gputrace(), "start", str(launcher.pid)])
        time.sleep(1)
        run([gputrace(), "snapshot", pid, "-o", snapshot])
        same("the summary", "Operations: " in run([gputrace(), "stop", pid]).stdout, True)
        stopped = Traced("", "", [path]).report["totals"]["launches"]
        time.sleep(1)
        trace, early = Traced("", "", [path]), Traced("", "", [snapshot]).report["totals"]["launches"]
        same(
            "it still runs, unrecorded",
            [launcher.poll(), trace.report["totals"]["launches"]],
            [None, stopped],
        )
        same(f"the snapshot's {early} launches are some of {stopped}", 0 < early < stopped, True)
    return f"{early} kernels in the snapshot; {complete(trace)}"


COUNTING: dict[str, Check] = {
    "pytest": pytest,
    "nvtx": nvtx,
    "gtest": gtest,
    "capture-profiler": partial(capture_range, "cudaProfilerApi", 2),
    "capture-named": partial(capture_range, "step", 4),
}
TIMING: dict[str, Check] = {"gate": gate, "server": server}
