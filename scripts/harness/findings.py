"""The checks of findings, of occupancy and of parallel jobs."""

from functools import partial

from .checks import Check, complete, same
from .tools import PROGRAMS, compiled, framework, traced

RULES = [
    "idle-gaps",
    "launch-bound",
    "pageable-copies",
    "tiny-copies",
    "blocking-in-loop",
    "allocation-in-loop",
]


def flaws() -> str:
    shares = {}
    for rule in RULES:
        flawed, mended = (
            traced([compiled("flaws"), rule, *more]).report["findings"] for more in ([], ["mended"])
        )
        same(f"{rule}, and its repair", [[finding["rule"] for finding in flawed], mended], [[rule], []])
        shares[rule] = f"{flawed[0]['share']:.0%}"
    return str(shares)


def occupancy() -> str:
    trace = traced([compiled("occupancy")])
    fields = ["registers", "static_shared_bytes", "occupancy", "waves"]
    ours = [[op[field] for field in fields] for op in trace.report["operations"] if op["kind"] == "kernel"]
    theirs = [[float(word) for word in line.split()] for line in trace.stdout.splitlines()]
    for own, right in zip(ours, theirs, strict=True):
        is_close = [abs(one - other) < 1e-5 for one, other in zip(own, right, strict=True)]
        same(f"{own} against the runtime's {right}", is_close, [True] * len(fields))
    return f"{len(ours)} launches, with {len({row[2] for row in ours})} different occupancies"


def torchrun(backend: str) -> str:
    python = framework("", "torch")[0]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1"]
    trace = traced([python, "-m", "torch.distributed.run", *options, str(PROGRAMS / "job.py"), backend])
    ranks, straggler = trace.report["ranks"], trace.report["straggler"] or {}
    same(
        "ranks",
        [(row["rank"], row["communication_ns"] > 0) for row in ranks],
        [(rank, backend == "nccl") for rank in (0, 1)],
    )
    same("the straggler", straggler.get("rank"), 1)
    return f"{complete(trace)}. {straggler['message']}"


COUNTING: dict[str, Check] = {"occupancy": occupancy}
TIMING: dict[str, Check] = {
    "findings": flaws,
    **{f"torchrun-{backend}": partial(torchrun, backend) for backend in ("nccl", "gloo")},
}
