"""Runs the programs that are measured, and leaves none behind."""

import json
import os
import re
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from textwrap import shorten

from frame.model import BenchError

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VERBENA_BUILD", ROOT / "build")).resolve()
VERBENA = str(BUILD / "bin/verbena")

Command = Sequence[str]

_ports = count(18600)


def fresh_port() -> int:
    return next(_ports)


def on_verbena(options: str, command: Command) -> list[str]:
    return [VERBENA, "run", *options.split(), "--", *command]


def helper(name: str) -> str:
    """A program that is built from bench/programs/<name>.cpp."""
    return str(BUILD / "bench" / name)


class Process:
    def __init__(self, command: Command) -> None:
        self.command = command
        self.log = tempfile.TemporaryFile()
        # A polling program must not outlive a benchmark that is killed.
        self.child = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], stdin=subprocess.DEVNULL,
                                      stdout=self.log, stderr=subprocess.STDOUT, process_group=0, cwd=ROOT)

    def output(self) -> str:
        return os.pread(self.log.fileno(), 1 << 24, 0).decode(errors="replace")

    def failure(self, what: str) -> BenchError:
        last_words = " | ".join(self.output().strip().splitlines()[-3:])
        return BenchError(f"`{shorten(' '.join(self.command), 200)}` {what}: {last_words}")

    def finish(self, timeout: float = 60) -> str:
        """Its output, standard error included, once it has ended well."""
        try:
            status = self.child.wait(timeout)
        except subprocess.TimeoutExpired as error:
            raise self.failure(f"did not end in {timeout} s") from error
        if status != 0:
            raise self.failure(f"ended with status {status}")
        return self.output()

    def await_output(self, text: str) -> None:
        deadline = time.monotonic() + 20
        while text not in self.output():
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise self.failure(f"did not print '{text}'")
            time.sleep(0.005)

    def await_listening(self, port: int) -> None:
        """Until it listens on a TCP port."""
        listening = re.compile(rf":{port:04X} 0+:0000 0A")
        net = Path(f"/proc/{self.child.pid}/net")
        tables = [table for table in (net / "tcp", net / "tcp6") if table.exists()]
        deadline = time.monotonic() + 20
        while not any(listening.search(table.read_text()) for table in tables):
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise self.failure(f"did not listen on port {port}")
            time.sleep(0.005)


@contextmanager
def started(command: Command) -> Iterator[Process]:
    process = Process(command)
    try:
        yield process
    finally:
        if process.child.poll() is None:
            os.killpg(process.child.pid, signal.SIGKILL)
            process.child.wait()
        process.log.close()


def run(command: Command, timeout: float = 60) -> str:
    with started(command) as process:
        return process.finish(timeout)


@dataclass(frozen=True)
class PairOutput:
    server: str
    client: str
    cpu_seconds: float  # Of both, in user mode and in the kernel.


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_pair(server: Command, client: Command, port: int, timeout: float = 60) -> PairOutput:
    """Starts the client once the server listens on a TCP port. Both must end well."""
    cpu_before = children_cpu_seconds()
    with started(server) as serving:
        serving.await_listening(port)
        client_output = run(client, timeout)
        server_output = serving.finish(10)
    return PairOutput(server_output, client_output, children_cpu_seconds() - cpu_before)


def numbers_in(text: str, pattern: str) -> list[float]:
    """The numbers in the first group of the pattern's last match."""
    matches = re.findall(pattern, text, re.MULTILINE)
    if not matches:
        raise BenchError(f"no figures in: {text[-300:]!r}")
    return [float(word) for word in matches[-1].split()]


def run_for_figures(command: Command, timeout: float = 60) -> dict[str, float]:
    """For a program whose last line is a JSON object of numbers."""
    figures: dict[str, float] = json.loads(run(command, timeout).splitlines()[-1])
    return figures
