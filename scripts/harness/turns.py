"""Programs that take turns on the GPU, so that a host whose speed drifts treats them all alike.

The variable TURNS names a folder with two pipes. Once warm, the program writes its pid and the names of
its workloads to `answers`, separated by tabs. For each line `INDEX SECONDS` in `questions` it then runs
that workload for that long, and answers with a line of figures, such as the mean time of one step.
"""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from .tools import TIMEOUT_S


class Worker:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self.command, self.folder = command, folder
        self.processes: list[int] = []
        self.program = ""
        self.answers, self.questions = map(self._pipe, ["answers", "questions"])
        with (folder / "log").open("w") as log:
            self.first = subprocess.Popen(
                command,
                env={**os.environ, "TURNS": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _pipe(self, name: str) -> int:
        os.mkfifo(self.folder / name)
        return os.open(self.folder / name, os.O_RDWR)

    def _failure(self, what: str) -> RuntimeError:
        log = (self.folder / "log").read_text(errors="replace")
        return RuntimeError(f"{' '.join(self.command)} {what}:\n{log[-1500:]}")

    def _answer(self) -> str:
        deadline, line = time.monotonic() + TIMEOUT_S, b""
        while not line.endswith(b"\n"):
            if select.select([self.answers], [], [], 1)[0]:
                line += os.read(self.answers, 4096)
            elif self.first.poll() is not None or time.monotonic() > deadline:
                raise self._failure("gave no answer")
        return line.decode().strip()

    def _find_processes(self) -> None:
        """Its tracer's too, wherever they have moved in the tree."""
        self.processes = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"TURNS={self.folder}".encode() in path.read_bytes().split(b"\0"):
                    self.processes.append(int(path.parent.name))

    def _signal(self, number: int) -> None:
        for process in self.processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, number)

    def workloads(self) -> list[str]:
        """Waits until it is warm, and stops it."""
        self.program, *names = self._answer().split("\t")
        self._find_processes()
        self._signal(signal.SIGSTOP)
        return names

    def pin(self, cores: Sequence[int], is_serial: bool) -> None:
        """The cores of a shared host differ in speed, so a serial program's launches all get the first."""
        for process in self.processes:
            for thread in Path(f"/proc/{process}/task").glob("*"):
                with contextlib.suppress(OSError):
                    launches = thread.name == self.program or "pt_autograd" in (thread / "comm").read_text()
                    own = cores[:1] if launches else cores[1:] or cores
                    os.sched_setaffinity(int(thread.name), own if is_serial else cores)

    def turn(self, workload: int, seconds: float) -> list[float]:
        self._signal(signal.SIGCONT)
        os.write(self.questions, f"{workload} {seconds}\n".encode())
        answer = self._answer()
        self._signal(signal.SIGSTOP)
        return [float(figure) for figure in answer.split()]

    def finish(self) -> None:
        self._signal(signal.SIGCONT)
        os.close(self.questions)
        if self.first.wait(TIMEOUT_S) != 0:
            raise self._failure("failed")

    def kill(self) -> None:
        self._find_processes()
        self._signal(signal.SIGKILL)
        self.first.wait()
