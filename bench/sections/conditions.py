from collections.abc import Iterator
from contextlib import contextmanager

from frame.model import Probe, Row, Section
from frame.programs import run
from frame.tools import perftest

WRITES = "ib_write_bw -s 65536 -n {}"


@contextmanager
def loopback_mtu(mtu: int) -> Iterator[None]:
    run(["ip", "link", "set", "lo", "mtu", str(mtu)])
    try:
        yield
    finally:
        run(["ip", "link", "set", "lo", "mtu", "65536"])


def with_ethernet_mtu(probe: Probe) -> Probe:
    def measure() -> dict[str, float]:
        with loopback_mtu(1500):
            return dict(probe.measure())
    return Probe(probe.name, measure)


def rows() -> list[Row]:
    usual = perftest("--link udp", WRITES.format(20_000), "usual")["GB/s"]
    small, plain = "--link udp --socket-buffer 208KiB", "--link udp --offload off"
    return [
        Row("small_buffers", "udp, 64 KiB WRITE, 208 KiB socket buffers", "GB/s",
            perftest(small, WRITES.format(20_000))["GB/s"], usual),
        Row("mtu_1500", "udp, 64 KiB WRITE, interface MTU 1,500", "GB/s",
            with_ethernet_mtu(perftest("--link udp", WRITES.format(20_000)))["GB/s"], usual),
        Row("no_offload", "udp, 64 KiB WRITE, no GSO or GRO", "GB/s",
            perftest(plain, WRITES.format(6000))["GB/s"], usual),
        Row("all_three", "udp, 64 KiB WRITE, all three", "GB/s",
            with_ethernet_mtu(perftest(f"{small} --offload off", WRITES.format(2000)))["GB/s"], usual),
    ]


SECTION = Section(
    "On a less generous machine",
    "Each row takes something away, and stands beside Verbena as usual.",
    rows, order=14)
