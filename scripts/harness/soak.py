"""A very long run on the stand-in driver, with changing names and streams, in which nothing may grow."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .host import built
from .tools import Traced, fresh_folder, gputrace

MIB = 1 << 20
# From the second quarter of the run to the last, a peak may grow by this part of itself, and by this much.
GROWTH, SLACK = 0.1, 2 * MIB


def family(pid: int) -> Iterator[int]:
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from family(int(child))


def sizes(launcher: int, trace: Path) -> dict[str, int]:
    found = dict.fromkeys(["The program", "The launcher", "Its helpers"], 0)
    for pid in family(launcher):
        is_program = Path(f"/proc/{pid}/comm").read_text().strip() == "scale"
        who = "The program" if is_program else "The launcher" if pid == launcher else "Its helpers"
        found[who] += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    folders = [
        folder for folder in Path("/dev/shm").glob("gputrace*") if (folder / "trace").resolve() == trace
    ]
    shared = sum(file.lstat().st_blocks * 512 for folder in folders for file in folder.iterdir())
    return found | {"/dev/shm": shared, "The file": trace.stat().st_size}


def measure(launches: int) -> Iterator[str]:
    trace = fresh_folder() / "run.gtrace"
    options = ["--light", "--max-size=16M", f"--metrics={trace.with_suffix('.prom')}", "-q", f"-o{trace}"]
    command = [gputrace(), *options, str(built() / "scale"), "soak", str(launches)]
    env = os.environ | {"LD_LIBRARY_PATH": str(built())}
    samples = []
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as launcher:
        while launcher.poll() is None:
            time.sleep(0.1)
            # A helper may end between two looks.
            with contextlib.suppress(OSError):
                samples.append(sizes(launcher.pid, trace))
    summary = Traced("", "", [trace]).summary
    counted, dropped = summary["totals"]["launches"], summary["completeness"]["dropped"]
    yield f"{counted:,} launches were counted, and {dropped:,} dropped.\n"
    yield "| Peak in each quarter, MiB | 1 | 2 | 3 | 4 |\n|---|---|---|---|---|"
    quarters = [samples[len(samples) * part // 4 : len(samples) * (part + 1) // 4] for part in range(4)]
    peaks = {name: [max(sample[name] for sample in own) for own in quarters] for name in samples[0]}
    for name, own in peaks.items():
        yield f"| {name} | {' | '.join(f'{peak / MIB:.1f}' for peak in own)} |"
    if grown := [name for name, own in peaks.items() if own[3] > own[1] * (1 + GROWTH) + SLACK]:
        raise RuntimeError(f"these grew: {', '.join(grown)}")
    if launcher.returncode != 0 or counted + dropped != launches + 1:
        raise RuntimeError(f"the run ended with {launcher.returncode}, or launches are missing")
