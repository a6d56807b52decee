from frame.model import Bound, Probe, Row, Section, at_least, at_most
from frame.tools import iperf3, limit, perftest, ucx

SHM, UDP = "--link shm", "--link udp"
KIB, MIB = 1 << 10, 1 << 20
OPERATIONS = ("send", "write", "read")


def latency(key: str, options: str, command: str, count: int, peer: Probe, target: Bound | None) -> Row:
    return Row(key, f"{options.split()[-1]}, `{command}`", "µs",
               perftest(options, f"{command} -n {count}")["us"], peer["us"], target)


def rate(key: str, options: str, command: str, count: int, peer: Probe, target: Bound | None,
         unit: str = "GB/s") -> Row:
    return Row(key, f"{options.split()[-1]}, `{command}`", unit,
               perftest(options, f"{command} -n {count}")[unit], peer[unit], target)


def shared_memory_rows(wake_up: Probe) -> list[Row]:
    found = [
        latency("shm_event_latency", SHM, "ib_send_lat -e -s 8", 20_000, wake_up, at_most(1.5)),
        latency("shm_send_latency", SHM, "ib_send_lat -s 8", 200_000, ucx("sm", "tag_lat", 8, 200_000),
                at_most(2)),
        latency("shm_write_latency", SHM, "ib_write_lat -s 8", 100_000, ucx("sm", "ucp_put_lat", 8, 200_000),
                None),
        rate("shm_send_rate", SHM, "ib_send_bw -s 8", 4_000_000, ucx("sm", "tag_bw", 8, 4_000_000),
             at_least(1.5), "M/s"),
        rate("shm_send_4096", SHM, "ib_send_bw -s 4096", 800_000, ucx("sm", "tag_bw", 4096, 500_000),
             at_least(1)),
    ]
    for size in (64 * KIB, MIB):
        count = 5000 * MIB // size
        tagged = ucx("sm", "tag_bw", size, count // 2)
        ours = {name: rate(f"shm_{name}_{size}", SHM, f"ib_{name}_bw -s {size}", count, tagged, at_least(1.5))
                for name in OPERATIONS}
        found += ours.values()
        found += [Row(f"{ours[name].id}_one_sided", ours[name].title, "GB/s", ours[name].ours,
                      ucx("sm", test, size, count)["GB/s"])
                  for name, test in (("write", "ucp_put_bw"), ("read", "ucp_get"))]
    return found


def udp_rows(wake_up: Probe) -> list[Row]:
    stream = iperf3()
    return [
        latency("udp_event_latency", UDP, "ib_send_lat -e -s 8", 10_000, wake_up, at_most(3)),
        latency("udp_send_latency", UDP, "ib_send_lat -s 8", 40_000, ucx("tcp", "tag_lat", 8, 40_000),
                at_most(1.25)),
        latency("udp_write_latency", UDP, "ib_write_lat -s 8", 20_000, ucx("tcp", "ucp_put_lat", 8, 20_000),
                None),
        rate("udp_send_rate", UDP, "ib_send_bw -s 8", 1_500_000, ucx("tcp", "tag_bw", 8, 100_000),
             at_least(5), "M/s"),
        *(rate(f"udp_{name}_65536", UDP, f"ib_{name}_bw -s 65536", 30_000, stream, at_least(1))
          for name in OPERATIONS),
    ]


def rows() -> list[Row]:
    wake_up = limit("a wake-up through an eventfd", "eventfd")
    return shared_memory_rows(wake_up) + udp_rows(wake_up)


SECTION = Section(
    "Beside UCX and the kernel",
    "Stock perftest with Verbena's default options, between two processes on one host. Latencies are "
    "medians, one way; `-e` sleeps on a completion channel. SEND stands beside UCX's `tag_*`, and WRITE and "
    "READ beside `ucp_put_*` and `ucp_get` too. `ucx_perftest` has UCX allocate its buffers, so its put and "
    "get over shared memory are one `memcpy` into a mapping that both ends share, which a program's own "
    "memory does not allow. The udp link and TCP run over loopback, whose MTU is 65,536; a RoCE packet "
    "holds at most 4,096 bytes.",
    rows, order=10)
