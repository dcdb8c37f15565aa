"""The check of findings on programs with one flaw each, and on their mended twins.

All programs start at once, and then have the GPU in turn. Once warm, a program prints `ready` and waits for a
line of input. It then takes its steps, prints its clock as a line of JSON, and exits once its input ends.

If the variable KEEP_TRACES names a folder, the traces are copied there, and the clocks to its clocks.json.
"""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .checks import Check, same
from .tools import PROGRAMS, STEADY, Traced, fresh_folder, gputrace, python_with, run, tool

READY_S, TURN_S, EXIT_S = 180, 30, 60
UNTIMED_STEPS = 3


class Program:
    """One that takes turns. A failure ends it and is kept in `failure`, so that the others can go on."""

    def __init__(self, command: Sequence[str], is_traced: bool) -> None:
        folder = fresh_folder()
        self.trace, self.log = folder / "run.gtrace", folder / "log"
        self.clock: dict[str, int] = {}
        self.failure, self._unread = "", b""
        tracer = [gputrace(), "--quiet", "-o", str(self.trace), "--"] if is_traced else []
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*tracer, *command],
                bufsize=0,
                env={**os.environ, **STEADY},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout

    def _fail(self, what: str) -> None:
        self.kill()
        self.failure = f"{what}\n{self.log.read_text(errors='replace')[-1500:]}".strip()

    def _line(self, start: str, deadline: float) -> bytes:
        """The next line that starts so, or nothing after a failure."""
        while not self.failure:
            if b"\n" in self._unread:
                line, self._unread = self._unread.split(b"\n", 1)
                if line.startswith(start.encode()):
                    return line
            elif not select.select([self._output], [], [], max(0, deadline - time.monotonic()))[0]:
                self._fail(f"printed no {start} in time")
            elif more := self._output.read(4096):
                self._unread += more
            else:
                self._fail(f"ended before it printed {start}")
        return b""

    def wait_until_ready(self, deadline: float) -> None:
        self._line("ready", deadline)

    def go(self) -> None:
        if not self.failure:
            with contextlib.suppress(BrokenPipeError):
                self._input.write(b"\n")

    def read_clock(self) -> None:
        self.clock = json.loads(self._line('{"steps"', time.monotonic() + TURN_S) or "{}")

    def end_input(self) -> None:
        self._input.close()

    def finish(self, deadline: float) -> None:
        try:
            if not self.failure and (code := self.process.wait(max(0, deadline - time.monotonic()))):
                self._fail(f"ended with {code}")
        except subprocess.TimeoutExpired:
            self._fail("did not exit in time")

    def kill(self) -> None:
        """With its children."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(EXIT_S)
        self._input.close()
        self._output.close()

    def summary(self) -> Any:
        """The report of its trace, or None after a failure."""
        try:
            return None if self.failure else Traced("", "", [self.trace]).summary
        except (RuntimeError, ValueError, subprocess.TimeoutExpired) as failure:
            self.failure = f"has no report\n{failure}"
            return None


@contextlib.contextmanager
def started(commands: Mapping[str, Sequence[str]], is_traced: bool) -> Iterator[dict[str, Program]]:
    """Gives the programs once they are ready, and waits for their exits afterwards."""
    programs: dict[str, Program] = {}
    try:
        for name, command in commands.items():
            programs[name] = Program(command, is_traced)
        deadline = time.monotonic() + READY_S
        for program in programs.values():
            program.wait_until_ready(deadline)
        yield programs
        deadline = time.monotonic() + EXIT_S
        for program in programs.values():
            program.end_input()
        for program in programs.values():
            program.finish(deadline)
    finally:
        for program in programs.values():
            program.kill()


def in_turns(commands: Mapping[str, Sequence[str]], is_traced: bool) -> dict[str, Program]:
    with started(commands, is_traced) as programs:
        for program in programs.values():
            program.go()
            program.read_clock()
    return programs


def keep(**waves: Mapping[str, Program]) -> None:
    if not (kept := os.environ.get("KEEP_TRACES")):
        return
    path = Path(kept) / "clocks.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    clocks = json.loads(path.read_text()) if path.exists() else {}
    for wave, programs in waves.items():
        for name, program in programs.items():
            clocks.setdefault(name, {})[wave] = program.clock or None
            if program.trace.exists():
                shutil.copyfile(program.trace, path.with_name(f"{name}.gtrace"))
    path.write_text(json.dumps(clocks, indent=2) + "\n")


def show(columns: Sequence[str], rows: Iterable[Mapping[str, str]], **waves: Mapping[str, Program]) -> None:
    """Prints a Markdown table, and then fails if any program did."""
    cells = [[row.get(column, "") for column in columns] for row in rows]
    for line in [columns, ["---"] * len(columns), *cells]:
        print(f"| {' | '.join(line)} |", flush=True)
    failed = []
    for wave, programs in waves.items():
        for name, program in programs.items():
            if program.failure:
                failed.append(f"{name}, {wave}")
                print(f"\n{failed[-1]}: {program.failure}", flush=True)
    same("programs that failed", failed, [])


def rules(summary: Any) -> list[str]:
    return [finding["rule"] for finding in summary["findings"]]


def listed_rules(summary: Any) -> str:
    return ", ".join(rules(summary)) or "none" if summary else "FAILED"


class Pair(NamedTuple):
    file: str
    rule: str


PAIRS = {
    "empty-cache": Pair("with_torch.py", "allocation-in-loop"),
    "item": Pair("with_torch.py", "blocking-in-loop"),
    "host-tensor": Pair("with_torch.py", "idle-gaps"),
    "loader": Pair("with_torch.py", "data-loading"),
    "pageable": Pair("with_torch.py", "pageable-copies"),
    "tiny-ops": Pair("with_torch.py", "launch-bound"),
    "recompile": Pair("with_jax.py", "compilation"),
    "numpy-batch": Pair("with_jax.py", "idle-gaps"),
    "few-blocks": Pair("with_cuda.cu", "small-grid"),
    "callback": Pair("with_cuda.cu", "host-callbacks"),
    "residual": Pair("with_cuda.cu", "blocking-in-loop"),
    "instantiate": Pair("with_cuda.cu", "graph-instantiation"),
}
FOLDER = PROGRAMS / "pairs"
COLUMNS = [
    "Pair",
    "Expected rule",
    "First finding",
    "Line right",
    "Flawed, ms/step",
    "Mended, ms/step",
    "Measured saving, ms",
    "Predicted saving, ms",
    "Error",
    "Twin's findings",
]


def commands() -> dict[str, list[str]]:
    native = str(fresh_folder() / "with_cuda")
    programs = {
        "with_torch.py": [python_with("torch"), str(FOLDER / "with_torch.py")],
        "with_jax.py": [python_with("jax"), str(FOLDER / "with_jax.py")],
        "with_cuda.cu": [native],
    }
    run([tool("nvcc"), "-arch=native", "-g", "-O2", FOLDER / "with_cuda.cu", "-o", native])
    return {
        "-".join(arguments): [*programs[pair.file], *arguments]
        for name, pair in PAIRS.items()
        for arguments in ([name], [name, "mended"])
    }


def planted(name: str) -> str:
    file = PAIRS[name].file
    lines = enumerate((FOLDER / file).read_text().splitlines(), 1)
    return next(f"{file}:{number}" for number, line in lines if line.endswith(f" line: {name}"))


class Outcome(NamedTuple):
    row: dict[str, str]
    has_line: bool
    has_saving: bool
    twin_rules: list[str]


def judge(name: str, untraced: Mapping[str, Program], traced: Mapping[str, Program]) -> Outcome:
    twins = [name, f"{name}-mended"]
    flawed, mended = (untraced[twin].clock for twin in twins)
    summary, twin_summary = (traced[twin].summary() for twin in twins)
    row = {"Pair": name, "Expected rule": PAIRS[name].rule, "Twin's findings": listed_rules(twin_summary)}
    for column, clock in [("Flawed, ms/step", flawed), ("Mended, ms/step", mended)]:
        row[column] = f"{clock['total_ns'] / clock['steps'] / 1e6:.3f}" if clock else "FAILED"

    first = summary["findings"][0] if summary and summary["findings"] else {}
    source = first.get("source") or {}
    place = f"{Path(source.get('file') or '?').name}:{source.get('line') or '?'}"
    has_line = place == planted(name)
    row["First finding"] = f"{first['rule']} at {place}" if first else listed_rules(summary)
    row["Line right"] = "yes" if has_line else f"no, {planted(name)}"

    has_saving = False
    if measured := flawed["total_ns"] - mended["total_ns"] if flawed and mended else 0:
        row["Measured saving, ms"] = f"{measured / 1e6:.1f}"
    if (predicted := first.get("saving_ns")) is not None:
        # The untimed steps have the flaw too, unless it is a compile.
        steps = traced[name].clock["steps"]
        predicted *= 1 if name == "recompile" else steps / (steps + UNTIMED_STEPS)
        row["Predicted saving, ms"] = f"{predicted / 1e6:.1f}"
        if measured > 0:
            error = predicted / measured - 1
            row["Error"], has_saving = f"{error:+.0%}", abs(error) <= 0.3
    return Outcome(row, has_line, has_saving, rules(twin_summary) if twin_summary else [])


def pairs() -> str:
    programs = commands()
    untraced, traced = in_turns(programs, is_traced=False), in_turns(programs, is_traced=True)
    keep(untraced=untraced, traced=traced)
    outcomes = {name: judge(name, untraced, traced) for name in PAIRS}
    show(COLUMNS, [outcome.row for outcome in outcomes.values()], untraced=untraced, traced=traced)
    lines = sum(outcome.has_line for outcome in outcomes.values())
    savings = sum(outcome.has_saving for outcome in outcomes.values())
    same(f"{lines} right lines are at least 11", lines >= 11, True)
    same("findings of twins", {name: one.twin_rules for name, one in outcomes.items() if one.twin_rules}, {})
    same(f"{savings} savings within 30% are at least 10", savings >= 10, True)
    return f"of {len(PAIRS)} pairs, {lines} have the right line and {savings} a saving within 30%"


TIMING: dict[str, Check] = {"pairs": pairs}
