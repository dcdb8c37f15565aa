"""Builds the GPU programs, and runs them untraced, under gputrace and under nsys."""

import functools
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/gpu"
TIMEOUT_S = float(os.environ.get("TIMEOUT_S", 600))
COPY_KINDS = {1: "HtoD", 3: "HtoD", 2: "DtoH", 4: "DtoH", 9: "HtoH", 10: "PtoP"}

_scratch = tempfile.TemporaryDirectory(prefix="gputrace-test-")
_building: defaultdict[tuple[str, ...], threading.Lock] = defaultdict(threading.Lock)

# Autotuning by timing would make the number of kernels differ from run to run.
STEADY = {"XLA_FLAGS": "--xla_gpu_autotune_level=0", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


class Unavailable(Exception):
    """Something that a check needs is not installed."""


def fresh_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch.name))


def run(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command that must succeed."""
    done = subprocess.run(
        command,
        env={**os.environ, **STEADY, **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=TIMEOUT_S,
        check=False,
    )
    if done.returncode != 0:
        raise RuntimeError(
            f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stderr[-1500:]}"
        )
    return done


def line_of(program: Path, name: str) -> int:
    """The line that ends in a comment `line: NAME`."""
    lines = enumerate(program.read_text().splitlines(), 1)
    return next(number for number, line in lines if line.endswith(f" line: {name}"))


def tool(name: str) -> str:
    """The program that the variable of its name in capitals gives, or else the one on PATH."""
    found = os.environ.get(variable := name.upper().replace("-", "_")) or shutil.which(name)
    if not found:
        raise Unavailable(f"{name} is not on PATH, and {variable} is not set")
    return found


@functools.cache
def gputrace() -> str:
    if "GPUTRACE" in os.environ:
        return os.path.abspath(os.environ["GPUTRACE"])
    subprocess.run([tool("cargo"), "build", "--release", "--locked", "-p", "gputrace"], cwd=ROOT, check=True)
    return str(Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release/gputrace")


@functools.cache
def _compiled(name: str, flags: tuple[str, ...]) -> str:
    program = fresh_folder() / name
    libraries = Path(tool("nvcc")).resolve().parents[1] / "lib64"
    source = PROGRAMS / f"{name}.cu"
    run(
        [
            tool("nvcc"),
            "-arch=native",
            *flags,
            source,
            "-lcuda",
            f"-Xlinker=-rpath={libraries}",
            "-o",
            program,
        ]
    )
    return str(program)


def compiled(name: str, *flags: str) -> str:
    with _building[(name, *flags)]:
        return _compiled(name, flags)


def on_runtime(major: int) -> list[str]:
    """The command for a program on the libcudart that the variable CUDART_<major> names."""
    if not (runtime := os.environ.get(f"CUDART_{major}")):
        raise Unavailable(f"CUDART_{major} does not name a libcudart")
    folder, library = fresh_folder(), Path(runtime).absolute()
    run([tool("nvcc"), "-arch=native", "-fatbin", PROGRAMS / "increment.cu", "-o", folder / "image"])
    run(
        [
            tool("cc"),
            PROGRAMS / "any_runtime.c",
            library,
            f"-Wl,-rpath={library.parent}",
            "-o",
            folder / "app",
        ]
    )
    return [str(folder / "app"), str(folder / "image")]


def hip_program() -> list[str]:
    folder, sources = fresh_folder(), ROOT / "tests/hip"
    run([tool("hipcc"), "-w", sources / "app.hip", "-pthread", "-o", folder / "app"])
    run([tool("hipcc"), "-w", "--genco", sources / "module.hip", "-o", folder / "module.co"])
    return [str(folder / "app"), str(folder / "module.co")]


def openacc() -> list[str]:
    """The command for openacc.f90. OPENACC_PROGRAM names one that was built elsewhere."""
    if program := os.environ.get("OPENACC_PROGRAM"):
        return [program]
    program = str(fresh_folder() / "openacc")
    try:
        run(
            [
                tool("gfortran"),
                "-O2",
                "-fopenacc",
                "-foffload=nvptx-none",
                PROGRAMS / "openacc.f90",
                "-o",
                program,
            ]
        )
    except RuntimeError as failure:
        raise Unavailable(f"gfortran cannot offload: {failure}") from failure
    return [program]


def python_with(module: str) -> str:
    python = os.environ.get("PYTHON", sys.executable)
    if run([python, "-c", f"import importlib.util as u; print(u.find_spec({module!r}))"]).stdout == "None\n":
        raise Unavailable(f"{python} has no {module}")
    return python


def framework(workload: str, module: str) -> list[str]:
    """The command for a workload of frameworks.py, which needs `module`."""
    return [python_with(module), str(PROGRAMS / "frameworks.py"), workload]


@dataclass
class Work:
    """What a tracer saw: launches and median nanoseconds by mangled name, and bytes by direction."""

    counts: dict[str, int]
    medians: dict[str, float]
    bytes: dict[str, int]


@dataclass
class Traced:
    stdout: str
    stderr: str
    files: list[Path]

    @functools.cached_property
    def report(self) -> Any:
        return json.loads(run([gputrace(), "report", *self.files, "--format=json", "--by=op"]).stdout)

    @functools.cached_property
    def summary(self) -> Any:
        """The same without the operations."""
        return json.loads(run([gputrace(), "report", *self.files, "--format=json"]).stdout)

    @property
    def outside_graphs(self) -> Counter[str]:
        """Launches by name and bytes by direction."""
        amounts: Counter[str] = Counter()
        for op in self.report["operations"]:
            if op["kind"] in ("kernel", "copy", "memset") and not (
                op["in_graph"] or op["captured"] or op["result"]
            ):
                amounts[op["name"]] += 1 if op["kind"] == "kernel" else op["bytes"]
        return amounts

    @property
    def work(self) -> Work:
        kernels = self.report["kernels"]
        return Work(
            {kernel["mangled"]: kernel["count"] for kernel in kernels},
            {kernel["mangled"]: kernel["median_ns"] for kernel in kernels},
            {transfer["kind"]: transfer["bytes"] for transfer in self.report["transfers"]},
        )


def traced(command: Sequence[str], *options: str) -> Traced:
    trace = fresh_folder() / "run.gtrace"
    done = run([gputrace(), "-o", trace, *options, "--", *command])
    return Traced(done.stdout, done.stderr, [trace])


def preloaded(command: Sequence[str], timer: str = "auto") -> Traced:
    """Traces with the library alone."""
    folder = fresh_folder()
    library = run([gputrace(), "lib"]).stdout.strip()
    options = {"LD_PRELOAD": library, "GPUTRACE_OUTPUT": f"{folder}/run.gtrace", "GPUTRACE_TIMER": timer}
    done = run(command, options)
    return Traced(done.stdout, done.stderr, sorted(folder.iterdir()))


def nsys_prefix(folder: Path, apis: str = "cuda") -> list[str]:
    """nsys at its cheapest: CUDA only, with no sampling."""
    return [
        tool("nsys"),
        "profile",
        f"--trace={apis}",
        "--sample=none",
        "--cpuctxsw=none",
        f"--output={folder}/run",
    ]


def under_nsys(command: Sequence[str]) -> Work:
    folder = fresh_folder()
    run([*nsys_prefix(folder), "--cuda-graph-trace=node", "--export=sqlite", *command])
    database = sqlite3.connect(folder / "run.sqlite")
    tables = {name for (name,) in database.execute("select name from sqlite_master")}

    def rows(kind: str, columns: str, join: str = "") -> list[Any]:
        table = f"CUPTI_ACTIVITY_KIND_{kind}"
        return database.execute(f"select {columns} from {table} {join}").fetchall() if table in tables else []

    times: dict[str, list[int]] = {}
    for name, duration in rows("KERNEL", "value, end - start", "join StringIds on id = mangledName"):
        times.setdefault(name, []).append(duration)
    sizes = [(COPY_KINDS.get(kind, "DtoD"), size) for kind, size in rows("MEMCPY", "copyKind, bytes")]
    sizes += rows("MEMSET", "'memset', bytes")
    return Work(
        {name: len(durations) for name, durations in times.items()},
        {name: sorted(durations)[len(durations) // 2] for name, durations in times.items()},
        {kind: sum(size for other, size in sizes if other == kind) for kind in dict(sizes)},
    )
