"""Eight senders into one bottleneck, beside TCP."""

from collections.abc import Callable, Sequence

from frame.hosts import Host, hosts, tcp_streams, verbs_streams
from frame.model import Probe, Row, Section, at_least
from frame.tools import perftest

SENDERS = 8
SECONDS = 4
LINKS = ((20, 256), (200, 4096), (1000, 128))  # Mb/s, and KiB of queue.

Send = Callable[[Host, Sequence[Host]], list[float]]


def incast(name: str, megabits: int, queue: int, send: Send) -> Probe:
    def measure() -> dict[str, float]:
        with hosts(SENDERS + 2) as (switch, receiver, *senders):
            switch.run("ip link add bridge0 up type bridge")
            for index, host in enumerate([receiver, *senders]):
                switch.run(f"ip link add port{index} up master bridge0 type veth "
                           f"peer name eth0 netns {host.pid}")
                host.bring_up("eth0")
            switch.run(f"tc qdisc add dev port0 root tbf rate {megabits}mbit burst 64k limit {queue}k")
            rates = send(receiver, senders)
        return {"Mb/s": 1000 * sum(rates), "jain": sum(rates) ** 2 / SENDERS / sum(one ** 2 for one in rates)}
    return Probe(name, measure)


def rows() -> list[Row]:
    load = f"--size 16KiB --depth 32 --seconds {SECONDS}"
    result = []
    for megabits, queue in LINKS:
        ours = incast("Verbena", megabits, queue, lambda to, senders: verbs_streams(to, senders, load))
        tcp = incast("TCP", megabits, queue, lambda to, senders: tcp_streams(to, senders, SECONDS))
        link = f"{megabits} Mb/s, {queue} KiB of queue"
        result += [Row(f"goodput_{megabits}", link, "Mb/s", ours["Mb/s"], tcp["Mb/s"], at_least(0.85)),
                   Row(f"jain_{megabits}", f"{link}: Jain's index", "", ours["jain"], target=at_least(0.9))]
    writes = "ib_write_bw -s 65536 -n 30000"
    uncontrolled = perftest("--link udp --congestion none", writes, "no control")
    return [*result, Row("loopback", "One flow on loopback", "GB/s", perftest("--link udp", writes)["GB/s"],
                         uncontrolled["GB/s"], at_least(0.95))]


SECTION = Section(
    "Through a bottleneck",
    f"{SENDERS} hosts send to one for {SECONDS} s, over veth and a bridge whose last port has a token bucket "
    "(tbf) that drops and never marks. Each sender keeps 512 KiB posted. TCP is iperf3 with the kernel's "
    "default control.",
    rows, order=16)
