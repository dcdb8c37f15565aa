"""The checks of findings and of occupancy."""

from .checks import Check, same
from .tools import compiled, traced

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


COUNTING: dict[str, Check] = {"occupancy": occupancy}
TIMING: dict[str, Check] = {"findings": flaws}
