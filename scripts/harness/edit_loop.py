"""Times the way from an edit in the report crate to the result of a test."""

import subprocess
import time
from collections.abc import Iterator

from .tools import ROOT, tool

TESTS = [
    ["-p", "gputrace-report"],
    ["-p", "gputrace", "--test", "e2e", "the_summary_fits_the_terminal"],
]


def seconds_to_test(arguments: list[str]) -> float:
    start = time.perf_counter()
    command = [tool("cargo"), "test", "--locked", "--quiet", *arguments]
    if subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, check=False).returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed")
    return time.perf_counter() - start


def measure() -> Iterator[str]:
    """The edit moves every line of the largest file, so all its code is compiled again. It is undone."""
    source = max((ROOT / "report/src").rglob("*.rs"), key=lambda path: path.stat().st_size)
    original = source.read_bytes()
    for arguments in TESTS:
        seconds_to_test(arguments)
        try:
            source.write_bytes(b"\n" + original)
            seconds = seconds_to_test(arguments)
        finally:
            source.write_bytes(original)
        yield f"cargo test {' '.join(arguments)}: {seconds:.1f} s after an edit in {source.relative_to(ROOT)}"
