"""The benchmark of the Parquet export. It needs no GPU, but the DuckDB of scripts/install-viewers."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import host, scale
from .tools import ROOT, Traced, fresh_folder, gputrace, run

RUNS = 5
RANKS, STRAGGLER, STEPS = 1024, 700, 2000


def exported(name: str, traces: Sequence[Path], folder: Path) -> str:
    """The quickest of several runs. Only kernels, copies and memsets count as operations."""
    operations = Traced("", "", list(traces)).summary["completeness"]["seen"]
    costs = [scale.measure([gputrace(), "export", *traces, "-o", "job.parquet"], folder) for _ in range(RUNS)]
    if failures := [cost.failure for cost in costs if cost.failure]:
        raise RuntimeError(f"the export of {name} failed: {failures[0]}")
    size = sum(file.stat().st_size for file in (folder / "job.parquet").rglob("*.parquet"))
    rate, peak = operations / min(cost.wall_s for cost in costs), max(cost.peak_mib for cost in costs)
    return f"| {name} | {operations:,} | {rate / 1e6:.2f} | {peak:.0f} | {size / operations:.1f} |"


def rank_trace(folder: Path, rank: int) -> Path:
    trace, compute = folder / f"{rank}.gtrace", 800 if rank == STRAGGLER else 300
    work = f"launch compute {STEPS} {compute} launch ncclDevKernel_AllReduce {STEPS} {900 - compute} sync"
    variables = {"LD_LIBRARY_PATH": str(host.built()), "GPUTRACE_CUPTI": str(host.built()), "RANK": str(rank)}
    run([gputrace(), "-q", "-o", folder / "%r.gtrace", host.built() / "client", *work.split()], variables)
    return trace


def straggler(folder: Path) -> str:
    (folder / "before.parquet").symlink_to("job.parquet")
    command = ["env", "-C", str(folder), sys.executable, str(ROOT / "tests/viewers/queries.py"), "duckdb"]
    start = time.perf_counter()
    answers = json.loads(run(command, {"PYTHONPATH": str(ROOT / "target/viewers/python")}).stdout)
    if (found := answers["The straggler"][0]["rank"]) != STRAGGLER:
        raise RuntimeError(f"the straggler is rank {STRAGGLER}, not {found}")
    return f"DuckDB names rank {found}. All {len(answers)} queries take {time.perf_counter() - start:.1f} s."


def measure() -> Iterator[str]:
    yield "| Trace | Operations | Million a second | Peak, MiB | Bytes for each |\n|---|---|---|---|---|"
    long, job = fresh_folder(), fresh_folder()
    host.launches([gputrace(), "-q", "-o", long / "run.gtrace"], 1, 10_000_000, is_null=False)
    yield exported("A loop on the stand-in", [long / "run.gtrace"], long)
    for name in ["llama-mistakes", "pairs/tiny-ops"]:
        yield exported(f"50 copies of `{name}`", [ROOT / f"tests/data/{name}.gtrace"] * 50, fresh_folder())
    with ThreadPoolExecutor(4) as pool:
        traces = list(pool.map(rank_trace, [job] * RANKS, range(RANKS)))
    yield exported(f"{RANKS:,} ranks on the stand-in", traces, job)
    yield f"\n{straggler(job)}"
