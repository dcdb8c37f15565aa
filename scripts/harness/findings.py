"""The checks of findings and of parallel jobs."""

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


TIMING: dict[str, Check] = {
    "findings": flaws,
    **{f"torchrun-{backend}": partial(torchrun, backend) for backend in ("nccl", "gloo")},
}
