"""The checks of --light, and of watching a server with `top` and --metrics."""

import json
import re
import subprocess
import time
import urllib.request
from functools import partial

from .checks import Check, by_name, same
from .memory import kept
from .tools import PROGRAMS, compiled, framework, fresh_folder, gputrace, python_with, run


def estimates(workload: str, timer: str) -> str:
    """The times of the kernels with over 1% of the GPU's time, against a full trace."""
    command = framework(workload, "torch")
    full, sampled = kept(f"{workload}-full", command).summary, kept(workload, command, "--light").summary
    ours = {kernel["mangled"]: kernel for kernel in sampled["kernels"]}
    same(
        "counts",
        {name: kernel["count"] for name, kernel in ours.items()},
        {kernel["mangled"]: kernel["count"] for kernel in full["kernels"]},
    )
    same("timer", sampled["processes"][0]["timer"], timer)
    errors, wrong, covered = [], [], 0
    for kernel in [kernel for kernel in full["kernels"] if kernel["share"] > 0.01]:
        own = ours[kernel["mangled"]]
        difference = abs(own["total_ns"] - kernel["total_ns"])
        errors.append(difference / kernel["total_ns"])
        covered += difference <= (own["error_ns"] or 0)
        if errors[-1] > 0.05 and difference > 1000 * kernel["count"]:
            wrong.append(f"{kernel['name']}: {own['total_ns']} ns, not {kernel['total_ns']}")
    errors.sort()
    timed = sampled["completeness"]["timed"] / full["completeness"]["seen"]
    figures = (
        f"{timed:.1%} timed; {len(errors)} kernels off by {errors[len(errors) // 2]:.1%}, "
        f"at most {errors[-1]:.1%}; {covered} within their stated errors"
    )
    same(f"{figures}; beyond 5% and 1 us a launch", wrong, [])
    same(f"{figures}; enough are", covered >= 0.85 * len(errors), True)
    return figures


def changing_graphs() -> str:
    counts = {}
    for way in ["update", "new", "edit"]:
        trace = kept(f"churn-{way}", [compiled("churn"), way], "--light")
        counts[way] = by_name(trace)
        same(f"{way}: kernels", counts[way], json.loads(trace.stdout))
    return str(counts)


def scrape(url: str) -> dict[str, float]:
    """The highest value of each metric."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as answer:
        series = re.findall(r"^gputrace_(\w+).* (\S+)$", answer.read().decode(), re.MULTILINE)
    return dict(sorted((name, float(value)) for name, value in series))


def monitoring() -> str:
    """It looks at busy time: on a slow host, a request takes little longer for more work."""
    options = ["--light", "--max-size=16M", "--metrics=0", f"-o{fresh_folder()}/run.gtrace"]
    command = [gputrace(), *options, python_with("torch"), str(PROGRAMS / "leaky_server.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        assert server.stdout and server.stderr
        url = server.stderr.readline().split()[-1]
        same("the server's first line", server.stdout.readline(), "ready\n")
        time.sleep(4)
        early = scrape(url)
        frame = run([gputrace(), "top", str(server.pid), "-n", "8"]).stdout.rpartition("\nStep ")[2]
        late = scrape(url)
        server.communicate()
    growth = {name: late[name] / early[name] for name in ["step_busy_seconds", "memory_in_use_bytes"]}
    same(f"both of {growth} have doubled", min(growth.values()) > 2, True)
    shown = [
        re.search(pattern, frame) for pattern in [r"busy .* \+\d{3,}% from", r"Memory .* \+\d{3} MiB in"]
    ]
    same(f"top shows both in {frame}", all(shown), True)
    return ", ".join(f"{name} grew {factor:.1f}-fold" for name, factor in growth.items())


COUNTING: dict[str, Check] = {"light-graphs": changing_graphs}
TIMING: dict[str, Check] = {
    "light": partial(estimates, "long_mix", "vendor"),
    "light-events": partial(estimates, "eager_mix", "events"),
    "monitoring": monitoring,
}
