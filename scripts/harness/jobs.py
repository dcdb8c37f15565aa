"""The checks of parallel jobs."""

import os
import shutil
import signal
from functools import partial
from itertools import takewhile
from pathlib import Path

from .checks import Check, complete, same
from .failures import running
from .tools import PROGRAMS, Traced, line_of, python_with, traced

TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]


def torchrun(backend: str) -> str:
    trace = traced([python_with("torch"), *TORCHRUN, str(PROGRAMS / "job.py"), backend])
    ranks, straggler = trace.report["ranks"], trace.report["straggler"] or {}
    same(
        "ranks",
        [(row["rank"], row["communication_ns"] > 0) for row in ranks],
        [(rank, backend == "nccl") for rank in (0, 1)],
    )
    same("the straggler", straggler.get("rank"), 1)
    return f"{complete(trace)}. {straggler['message']}"


def hanging_job(starter: str) -> Traced:
    """Ends the job once gputrace has said which rank is missing."""
    python = python_with("lightning" if starter == "lightning" else "torch")
    command = [python, *(TORCHRUN if starter == "torchrun" else []), str(PROGRAMS / "ranks.py"), starter]
    with running(command, "--hang-after=2s") as (launcher, path):
        assert launcher.stderr
        before = list(takewhile(lambda line: "AllReduce of 492 B" not in line, launcher.stderr))
        kept = Path(os.environ.get("KEEP_TRACES", path.parent), f"ranks-{starter}.gtrace")
        shutil.copy(path, kept)
        same(f"it still runs after {''.join(before[-20:])}", launcher.poll(), None)
        trace = Traced("", "", [kept])
        for process in trace.summary["processes"]:
            if process["ending"] is None:
                os.kill(process["pid"], signal.SIGKILL)
    return trace


def collectives(starter: str) -> str:
    program, report = PROGRAMS / "ranks.py", hanging_job(starter).summary
    same("ranks", [row["rank"] for row in report["ranks"]], [0, 1])
    rows = {(row["name"], row["size_bytes"]): row for row in report["collectives"]}
    for name, size, count in [("AllReduce", 1 << 18, 80), ("AllGather", 4000, 2), ("Send+Recv", 1200, 4)]:
        row = rows.get((name, size), {})
        same(
            f"{name} in {rows}",
            [row.get(key) for key in ("count", "bytes", "ranks")],
            [count, count * size, 2],
        )
    [skipped] = report["unmatched_collectives"]
    same(
        skipped["message"],
        [skipped["missing_ranks"], skipped["size_bytes"], skipped["source"]["line"]],
        [[1], 492, line_of(program, "skipped")],
    )
    straggler = report["straggler"]
    same(
        f"the straggler {straggler}",
        [straggler["rank"], straggler["reason"]["source"]["line"]],
        [1, line_of(program, "slow")],
    )
    return f"{straggler['message']} {straggler['reason']['message']} {skipped['message']}"


TIMING: dict[str, Check] = {
    **{f"torchrun-{backend}": partial(torchrun, backend) for backend in ("nccl", "gloo")},
    **{f"ranks-{starter}": partial(collectives, starter) for starter in ("torchrun", "lightning", "spawn")},
}
