"""The checks that work is put down to the right line and operator."""

import json
import re
from collections import Counter
from functools import partial
from typing import Any

from .checks import Check, same
from .tools import PROGRAMS, Traced, compiled, line_of, python_with, run, traced

SCRIPT = PROGRAMS / "lines.py"
STEPS = 5
PARAMETERS = 75


def script(name: str, module: str) -> list[str]:
    return [python_with(module), str(SCRIPT), name]


def row_of(trace: Traced, name: str) -> Any:
    rows = trace.summary["sources"]
    return next(row for row in rows if (row["file"], row["line"]) == (str(SCRIPT), line_of(SCRIPT, name)))


def share(rows: list[Any], field: str) -> float:
    """The part of the GPU's time whose rows have `field`."""
    return float(sum(row["gpu_ns"] for row in rows if row[field]) / sum(row["gpu_ns"] for row in rows))


def gpu_work(trace: Traced) -> list[Any]:
    return [op for op in trace.report["operations"] if op["kind"] != "graph" and op["gpu_ns"] is not None]


def native_lines(flags: list[str], *options: str) -> str:
    trace = traced([compiled("sources", *flags)], *options)
    work = gpu_work(trace)
    expected = [int(op["grid"].split("x")[0]) if op["kind"] == "kernel" else op["bytes"] for op in work]
    wrong = {
        (line, str(op["source"]))
        for op, line in zip(work, expected, strict=True)
        if (op["source"] or {}).get("line") != line
    }
    same("lines, and what was found for them", wrong, set())
    same("operations", len(work), 3 * 15)
    if not options:
        same(
            "kernels by range",
            {row["name"]: row["kernels"] for row in trace.summary["ranges"]},
            {"steps": 39, "side": 3},
        )
    return f"{len(set(expected))} lines"


def native_functions() -> str:
    trace = traced([compiled("sources")])
    functions = Counter(op["source"]["function"] for op in gpu_work(trace))
    same("functions", dict(functions), {"main": 9, "helper": 3, "captured": 15, "by_hand": 9, "child": 9})
    same(f"a hint in {trace.stderr}", "build with -g" in trace.stderr, True)
    return ", ".join(functions)


def mistakes() -> str:
    command = script("mistakes", "transformers")
    trace = traced(command, "--capture-range=steps")
    for name, count, size in [("mask", 1, 4 << 20), ("item", 1, 4), ("norms", PARAMETERS, 4)]:
        row = row_of(trace, name)
        same(f"{name}: syncs and bytes", [row["syncs"], row["bytes"]], [STEPS * count, STEPS * count * size])
    with_line, with_operator = (
        share(trace.summary["sources"], "line"),
        share(trace.summary["operators"], "name"),
    )
    same(
        f"{with_line:.1%} has a line, {with_operator:.1%} an operator",
        [with_line >= 0.97, with_operator >= 0.99],
        [True] * 2,
    )

    backward = sum(row["backward_ns"] for row in trace.summary["sources"])
    at_forward_line = row_of(trace, "model")["backward_ns"] / backward
    same(f"{at_forward_line:.1%} of the backward pass is at its forward line", at_forward_line > 0.95, True)
    in_range = next(row["gpu_ns"] for row in trace.summary["ranges"] if row["name"] == "backward")
    same(f"{in_range} ns of {backward} in the range", abs(in_range / backward - 1) < 0.01, True)

    theirs = json.loads(run([*command, "profiled"]).stdout)
    ours = {row["name"]: row["gpu_ns"] for row in trace.summary["operators"]}
    # The host stages a pageable copy, so its time differs from run to run, whoever measures it.
    staged = [
        next(row["total_ns"] for row in trace.summary["transfers"] if row["kind"] == "HtoD"),
        sum(theirs.pop(name) for name in list(theirs) if name.startswith("Memcpy")),
    ]
    ours["aten::copy_"] -= staged[0]
    theirs["aten::copy_"] -= staged[1]
    errors = {
        name: ours.get(name, 0) / time - 1
        for name, time in theirs.items()
        if time > sum(theirs.values()) / 100
    }
    same(
        "operators that differ from torch.profiler's",
        {name: error for name, error in errors.items() if abs(error) > 0.05},
        {},
    )
    return (
        f"{with_line:.2%} has a line and {with_operator:.2%} an operator; "
        f"{at_forward_line:.1%} of the backward pass "
        f"is at its forward line; {len(errors)} operators are within {max(map(abs, errors.values())):.1%}, "
        f"without pageable copies of {staged[0] / 1e6:.2f} and {staged[1] / 1e6:.2f} ms"
    )


def shapes() -> str:
    trace = traced(script("shapes", "torch"), "--stacks=full")
    op = [op for op in gpu_work(trace) if op["kind"] == "kernel"][-1]
    same(
        "the product",
        [op["operator"], op["shapes"], op["source"]["line"]],
        ["aten::mm", "[[3, 5], [5, 7]]", line_of(SCRIPT, "mm")],
    )
    same(
        "native frames",
        [any(name in frame for frame in op["stack"]) for name in ("_start", "at::_ops::mm")],
        [True] * 2,
    )
    return f"{len(op['stack'])} frames"


def reduce_overhead() -> str:
    nodes = [
        op
        for op in gpu_work(traced(script("compiled", "triton")))
        if op["in_graph"] and op["kind"] == "kernel"
    ]
    same("lines of the nodes", {op["source"]["line"] for op in nodes}, {line_of(SCRIPT, "compiled")})
    same("nodes with no operator", {op["name"] for op in nodes if not op["operator"]}, set())
    operators = {op["operator"] for op in nodes}
    same(
        f"in {operators}",
        [any(name in text for text in operators) for name in ("gelu", "layer_norm", "mm")],
        [True] * 3,
    )
    return f"{len(nodes)} nodes of {len(operators)} operators"


def new_shapes() -> str:
    findings = {row["rule"]: row for row in traced(script("new_shapes", "triton")).summary["findings"]}
    rules = set(findings) & {"compilation", "idle-gaps", "garbage-collection", "graph-instantiation"}
    same(f"in {findings}", rules, {"compilation"})
    same("its line", findings["compilation"]["source"]["line"], line_of(SCRIPT, "new-shapes"))
    return str(findings["compilation"]["message"])


def jax_lines() -> str:
    work = [op for op in gpu_work(traced(script("jax", "jax"))) if op["in_graph"] and op["kind"] == "kernel"]
    scopes = {match[0] for op in work if (match := re.search(r"layer\d", op["operator"] or ""))}
    same("named scopes in replays", len(scopes), 6)
    for name in ("dot", "sort"):
        lines = {op["source"]["line"] for op in work if name in op["operator"]}
        same(f"lines of {name}", lines, {line_of(SCRIPT, name)})
    return f"{len(work)} nodes"


COUNTING: dict[str, Check] = {
    "lines-compiled": reduce_overhead,
    "lines-jax": jax_lines,
    "lines-nvcc": partial(native_lines, ["-g"]),
    "lines-nvcc-optimized": partial(native_lines, ["-g", "-O2"]),
    "lines-nvcc-late": partial(native_lines, ["-g"], "--capture-range=steps"),
    "lines-nvcc-default": native_functions,
    "shapes": shapes,
}
TIMING: dict[str, Check] = {"lines-pytorch": mistakes, "lines-new-shapes": new_shapes}
