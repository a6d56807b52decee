import json
import re
import tempfile
from pathlib import Path

from frame.model import BenchError, Probe, Row, Section, at_most
from frame.programs import ROOT, VERBENA
from sections.simulator import cost_of

EXAMPLES = ROOT / "scenarios/programs"
MESSAGE_BYTES = 65536
FEW_MESSAGES, MANY_MESSAGES = 1000, 21000


def simulate(example: str, *settings: str) -> tuple[float, str]:
    """The CPU seconds of the simulator and of all programs, and what the last program printed."""
    with tempfile.TemporaryDirectory() as scratch:
        options = [word for setting in settings for word in ("--set", setting)]
        command = [VERBENA, "sim", str(EXAMPLES / f"{example}.toml"), "--out", "out", *options]
        seconds = cost_of(command, Path(scratch))["s"]
        if json.loads(Path(scratch, "out/summary.json").read_text())["warnings"]:
            raise BenchError(f"the example {example} gave warnings")
        return seconds, max(Path(scratch, "out/programs").iterdir()).read_text()


def perftest(command: str, column: int) -> tuple[float, float]:
    seconds, output = simulate(
        "perftest", f"program.1.command=exec {command}", f"program.2.command=exec {command} host0")
    row = re.search(r"^ *\d+ +\d+ .*", output, re.MULTILINE)
    if not row:
        raise BenchError(f"{command} printed no result")
    return seconds, float(row[0].split()[column])


def saturated_flow() -> dict[str, float]:
    (short, _), (long, gbps) = (
        perftest(f"ib_write_bw --report_gbits -n {count}", 3) for count in (FEW_MESSAGES, MANY_MESSAGES))
    virtual_seconds = (MANY_MESSAGES - FEW_MESSAGES) * MESSAGE_BYTES * 8 / (gbps * 1e9)
    return {"s/s": (long - short) / virtual_seconds, "Gb/s": gbps}


def latency(program: str) -> Probe:
    return Probe(program, lambda: dict(zip(("s", "us"), perftest(program, 4))))


def example(name: str) -> Probe:
    return Probe(f"programs/{name}", lambda: {"s": simulate(name)[0]})


def rows() -> list[Row]:
    flow, send, write = Probe("ib_write_bw", saturated_flow), latency("ib_send_lat"), latency("ib_write_lat")
    return [
        Row("flow_cost", "A saturated flow, for each virtual second", "s", flow["s/s"], target=at_most(25)),
        Row("flow_rate", "What `ib_write_bw` prints, simulated", "Gb/s", flow["Gb/s"]),
        Row("send_latency", "What `ib_send_lat` prints, simulated", "us", send["us"]),
        Row("send_cost", "A run of `ib_send_lat`", "s", send["s"]),
        Row("write_cost", "A run of `ib_write_lat`, which spins on memory", "s", write["s"]),
        Row("incast_cost", "`programs/incast`: 32 processes", "s", example("incast")["s"]),
        Row("mpi_cost", "`programs/mpi`: Open MPI on 16 hosts", "s", example("mpi")["s"], target=at_most(30)),
    ]


SECTION = Section(
    "Real programs in the simulator",
    "CPU time of `verbena sim` and its programs together, on one core. perftest runs over six links of "
    "100 Gb/s and 1 us, with an MTU of 4,096. A saturated flow costs the difference between a run of "
    f"{MANY_MESSAGES:,} messages of 64 KiB and one of {FEW_MESSAGES:,}.",
    rows, order=75, isolated=False)
