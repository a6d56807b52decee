from frame.model import Row, Section
from frame.tools import perftest


def rows() -> list[Row]:
    found = []
    for link, scale in (("shm", 4), ("udp", 1)):
        options = f"--link {link}"
        for name, program in (("READ", "ib_read_lat -s 8"), ("fetch-and-add", "ib_atomic_lat")):
            probe = perftest(options, f"{program} -n {10_000 * scale}")
            key = f"{link}_{program.split('_')[1]}"
            found += [Row(f"{key}_latency", f"{link}, 8 B {name}, round trip", "µs", probe["us"]),
                      Row(f"{key}_p99", f"{link}, 8 B {name}, 99th percentile", "µs", probe["p99_us"])]
        found.append(Row(f"{link}_atomic_rate", f"{link}, fetch-and-add", "M/s",
                         perftest(options, f"ib_atomic_bw -n {200_000 * scale}")["M/s"]))
    return found


SECTION = Section(
    "One-sided operations",
    "In perftest's READ and atomic programs the target calls no verb, so Verbena's own thread answers.",
    rows, order=12)
