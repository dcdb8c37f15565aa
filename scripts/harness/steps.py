"""The checks of steps against the programs' own clocks, and of a GPU that is shared. See pairs.py."""

from .checks import Check, same
from .pairs import Program, in_turns, keep, listed_rules, rules, show, started
from .tools import PROGRAMS, compiled, python_with

# Each loop of loops.py, and the module that it needs.
LOOPS = {
    "training": "transformers",
    "flax": "flax",
    "generate": "transformers",
    "replay": "torch",
    "server": "torch",
}
HEALTHY = ["training", "flax", "replay"]
COLUMNS = [
    "Loop",
    "Own steps",
    "Steps found",
    "Count error",
    "Own median, ms",
    "Median found, ms",
    "Median error",
    "Findings",
]


def native(name: str) -> list[str]:
    return [compiled("loops", "-g", "-O2"), name]


def judge(name: str, program: Program) -> tuple[dict[str, str], list[str]]:
    """A row of the table, and what is wrong in it."""
    summary, clock = program.summary(), program.clock
    row = {"Loop": name, "Findings": listed_rules(summary)}
    if not summary:
        return row, []
    row |= {"Own steps": str(clock["steps"]), "Own median, ms": f"{clock['median_ns'] / 1e6:.3f}"}
    found, wrong = rules(summary), []
    if (
        name in HEALTHY
        and found
        or name == "server"
        and ("slowing-down" not in found or "idle-gaps" in found)
        or "memory-growth" in found
    ):
        wrong.append("findings")
    if not (loop := summary["steps"]):
        return row | {"Steps found": "none"}, [*wrong, "no steps"]
    count, median = loop["count"] + loop["warm_up_steps"], loop["median_ns"]
    errors = {"Count error": count / clock["steps"] - 1, "Median error": median / clock["median_ns"] - 1}
    row |= {"Steps found": str(count), "Median found, ms": f"{median / 1e6:.3f}"}
    row |= {column: f"{error:+.1%}" for column, error in errors.items()}
    return row, wrong + [column.lower() for column, error in errors.items() if abs(error) > 0.05]


def steps() -> str:
    script = str(PROGRAMS / "loops.py")
    commands = {name: [python_with(module), script, name] for name, module in LOOPS.items()}
    traced = in_turns({"solver": native("solver")} | commands, is_traced=True)
    keep(traced=traced)
    outcomes = {name: judge(name, program) for name, program in traced.items()}
    show(COLUMNS, [row for row, _ in outcomes.values()], traced=traced)
    same("what is wrong", [f"{name}: {what}" for name, (_, wrong) in outcomes.items() for what in wrong], [])
    return f"{len(traced)} loops are within 5%"


def shared_gpu() -> str:
    with started({"rival": native("long-kernels")}, is_traced=False) as untraced:
        untraced["rival"].go()
        traced = in_turns({"shared-gpu": native("short-kernels")}, is_traced=True)
        keep(traced=traced)
    summary = traced["shared-gpu"].summary()
    same("failures", [one.failure for one in (untraced | traced).values() if one.failure], [])
    messages = [finding["message"] for finding in summary["findings"] if finding["rule"] == "shared-gpu"]
    same(f"shared-gpu is among {rules(summary)}", bool(messages), True)
    return str(messages[0])


TIMING: dict[str, Check] = {"steps": steps, "shared-gpu": shared_gpu}
