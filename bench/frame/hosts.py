"""Hosts on a real path: network namespaces, with the kernel's queues and filters between them."""

import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from frame.programs import VERBENA, Command, fresh_port, on_verbena, run, started


@dataclass(frozen=True)
class Host:
    pid: int
    address: str

    def command(self, words: Command) -> list[str]:
        return ["nsenter", "--target", str(self.pid), "--net", *words]

    def run(self, line: str) -> str:
        return run(self.command(line.split()))

    def bring_up(self, interface: str) -> None:
        self.run(f"ip address add {self.address}/24 dev {interface}")
        self.run(f"ip link set {interface} up")
        self.run("ip link set lo up")


@contextmanager
def hosts(count: int) -> Iterator[list[Host]]:
    """They have no interface yet but loopback."""
    with ExitStack() as stack:
        holder = ["unshare", "--net", "sleep", "600"]
        pids = [stack.enter_context(started(holder)).child.pid for _ in range(count)]
        while any(os.readlink(f"/proc/{pid}/ns/net") == os.readlink("/proc/self/ns/net") for pid in pids):
            time.sleep(0.005)
        yield [Host(pid, f"192.0.2.{index}") for index, pid in enumerate(pids, 1)]


def verbs_streams(receiver: Host, senders: Sequence[Host], load: str) -> list[float]:
    """The Gb/s of each sender, all at once. Both ends sleep while they wait."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())

        def perf(host: Host, words: str) -> list[str]:
            return host.command(on_verbena(f"--address {host.address}", [VERBENA, "perf", *words.split()]))
        ports = [fresh_port() for _ in senders]
        processes = [stack.enter_context(started(perf(receiver, f"serve --port {port}"))) for port in ports]
        for sender, port in zip(senders, ports):
            words = f"send {receiver.address} --port {port} --mode queue-pairs {load} --json {folder}/{port}"
            processes.append(stack.enter_context(started(perf(sender, words))))
        for process in reversed(processes):
            process.finish()
        reports = [json.loads(Path(folder, str(port)).read_text()) for port in ports]
    return [report["bytes"] * 8e-9 / report["seconds"] for report in reports]


def tcp_streams(receiver: Host, senders: Sequence[Host], seconds: float) -> list[float]:
    with ExitStack() as stack:
        ports = [fresh_port() for _ in senders]
        for port in ports:
            server = stack.enter_context(started(receiver.command(["iperf3", "-s", "-1", "-p", str(port)])))
            server.await_listening(port)
        command = f"iperf3 -c {receiver.address} -t {seconds} -J -p".split()
        clients = [stack.enter_context(started(sender.command([*command, str(port)])))
                   for sender, port in zip(senders, ports)]
        reports = [json.loads(client.finish()) for client in clients]
    return [report["end"]["sum_received"]["bits_per_second"] / 1e9 for report in reports]
