"""Probes for the stock tools: perftest on Verbena, ucx_perftest and iperf3.

A latency probe gives "us" (the median, one way) and "p99_us". A bandwidth probe gives "GB/s" and "M/s".
"""

import functools
import json
import math
import subprocess
from collections.abc import Callable, Sequence

from frame.model import Probe, Spoilt
from frame.programs import PairOutput, fresh_port, helper, numbers_in, on_verbena, run_for_figures, run_pair

PERFTEST_ROW = r"^ *(\d+\s+\d+(?:\s+(?:[\d.]+|inf|-?nan)){3,})\s*$"


def run_perftest(options: str, command: str, launcher: Sequence[str] = ()) -> PairOutput:
    """`options` are those of `verbena run`, at both ends."""
    port = fresh_port()
    words = [*command.split(), "-F", "-p", str(port)]
    if words[0].endswith("_bw"):
        words += ["--noPeak", "--report_gbits"]
    server = [*launcher, *on_verbena(options, words)]
    return run_pair(server, [*server, "127.0.0.1"], port)


def perftest_figures(output: str) -> dict[str, float]:
    columns = numbers_in(output, PERFTEST_ROW)
    # perftest times its clock against the system's. If it is interrupted, it goes on with a frequency of 0.
    if not 0 < columns[4] < math.inf:
        raise Spoilt("perftest could not measure the processor's frequency")
    if "t_typical" in output:
        if not columns[2] <= columns[4] <= columns[7] <= columns[3]:
            raise Spoilt("perftest's least time, median, 99th percentile and greatest time are out of order")
        return {"us": columns[4], "mean_us": columns[5], "p99_us": columns[7], "max_us": columns[3]}
    gigabytes = columns[0] * columns[4] / 1e3
    return {"GB/s": gigabytes, "Gb/s": 8 * gigabytes, "M/s": columns[4]}


def perftest(options: str, command: str, name: str = "", launcher: Sequence[str] = ()) -> Probe:
    return Probe(name or f"{command} ({options})",
                 lambda: perftest_figures(run_perftest(options, command, launcher).client))


@functools.cache
def ucx_perftest() -> list[str]:
    """One that was built with MPI takes itself for a rank, unless it is told not to."""
    usage = subprocess.run(["ucx_perftest", "-h"], capture_output=True, text=True, check=False).stdout
    return ["ucx_perftest", *(["-P0"] if "MPI mode" in usage else [])]


def run_ucx(transport: str, test: str, size: int, iterations: int, rank: int = 50) -> PairOutput:
    port = fresh_port()
    server = ["env", f"UCX_TLS={transport}", *ucx_perftest(), "-p", str(port)]
    options = f"127.0.0.1 -t {test} -s {size} -n {iterations} -w {iterations // 20} -R {rank} -f -v"
    return run_pair(server, [*server, *options.split()], port)


def ucx_figures(output: str, size: int) -> dict[str, float]:
    columns = numbers_in(output.replace(",", " "), r"^ *(\d+(?: +[\d.]+){7})$")
    return {"us": columns[1], "GB/s": columns[7] * size / 1e9, "M/s": columns[7] / 1e6}


def ucx(transport: str, test: str, size: int, iterations: int) -> Probe:
    return Probe(f"UCX `{test}`, {transport}",
                 lambda: ucx_figures(run_ucx(transport, test, size, iterations).client, size))


def ucx_tail(transport: str, iterations: int) -> Probe:
    """UCX gives one percentile a run, so a second run checks it."""
    def measure() -> dict[str, float]:
        median, tail = (ucx_figures(run_ucx(transport, "tag_lat", 8, iterations, rank).client, 8)["us"]
                        for rank in (50, 99))
        if tail < median:
            raise Spoilt(f"UCX's 99th percentile, {tail} us, is below its median of {median} us")
        return {"p99_us": tail}
    return Probe(f"UCX `tag_lat`, {transport}", measure)


def limit(name: str, test: str) -> Probe:
    """What the machine does without Verbena."""
    return Probe(name, lambda: run_for_figures([helper("limits"), test]))


def run_iperf3(amount: str) -> PairOutput:
    port = fresh_port()
    common = ["iperf3", "-p", str(port)]
    return run_pair([*common, "-s", "-1"], [*common, "-c", "127.0.0.1", "-J", *amount.split()], port)


def iperf3() -> Probe:
    def measure() -> dict[str, float]:
        return {"GB/s": json.loads(run_iperf3("-t 1").client)["end"]["sum_received"]["bits_per_second"] / 8e9}
    return Probe("iperf3, one TCP stream", measure)


def cpu_cost(name: str, move: Callable[[int], PairOutput], messages: int) -> Probe:
    """Gives "s/GB". `move` sends so many messages of 64 KiB. A short run shows what starting costs."""
    def measure() -> dict[str, float]:
        few = 200
        seconds = move(few + messages).cpu_seconds - move(few).cpu_seconds
        return {"s/GB": seconds / (messages * 65536 / 1e9)}
    return Probe(name, measure)
