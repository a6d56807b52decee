from functools import partial

from frame.model import Probe, Row, Section
from frame.tools import cpu_cost, limit, perftest, run_iperf3, run_perftest, run_ucx


def write_cost(link: str) -> Probe:
    return cpu_cost(f"ib_write_bw on {link}",
                    lambda count: run_perftest(f"--link {link}", f"ib_write_bw -s 65536 -n {count}"), 30_000)


def rows() -> list[Row]:
    return [
        Row("shm_bandwidth_to_memcpy", "shm, 64 KiB WRITE", "GB/s",
            perftest("--link shm", "ib_write_bw -s 65536 -n 40000")["GB/s"],
            limit("one `memcpy` within a core", "memcpy")["GB/s"]),
        Row("shm_latency_to_cache_line", "shm, 8 B SEND", "µs",
            perftest("--link shm", "ib_send_lat -s 8 -n 100000")["us"],
            limit("one cache line between cores", "cache-line")["us"]),
        Row("udp_bandwidth_to_bare", "udp, 64 KiB WRITE", "GB/s",
            perftest("--link udp", "ib_write_bw -s 65536 -n 30000")["GB/s"],
            limit("bare UDP with GSO and GRO", "udp-bandwidth")["GB/s"]),
        Row("udp_latency_to_bare", "udp, 8 B SEND", "µs",
            perftest("--link udp", "ib_send_lat -s 8 -n 20000")["us"],
            limit("bare UDP", "udp-latency")["us"]),
        Row("shm_cpu", "shm, CPU time for 64 KiB WRITEs", "s/GB", write_cost("shm")["s/GB"],
            cpu_cost("UCX `tag_bw`, sm", partial(run_ucx, "sm", "tag_bw", 65536), 30_000)["s/GB"]),
        Row("udp_cpu", "udp, CPU time for 64 KiB WRITEs", "s/GB", write_cost("udp")["s/GB"],
            cpu_cost("iperf3", lambda count: run_iperf3(f"-n {count * 65536}"), 30_000)["s/GB"]),
    ]


SECTION = Section(
    "Beside the machine's limits",
    "The bare UDP programs poll, as perftest does, and have no headers, CRC, acknowledgements or placement. "
    "CPU time is that of both ends, in user mode and in the kernel, less what a very short run takes.",
    rows, order=13)
