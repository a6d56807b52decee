import os
import shutil
import tempfile
from pathlib import Path

from frame.model import Figure, Probe, Row, Section, at_least, at_most
from frame.programs import ROOT, VERBENA, Command, started

CASES = ROOT / "tests/sim/input/ns3-reference"
PEER_VARIABLES = {"ns-3": "VERBENA_NS3_COMMAND", "htsim": "VERBENA_HTSIM_COMMAND"}
RECORDED_SECONDS = {("ns-3", "websearch-64"): 44, ("htsim", "permutation-64"): 9.2}

LARGE_SCENARIO = """format = 1

[topology]
kind = "fat-tree"
k = 16

[[traffic]]
kind = "poisson"
size = "30KB"
load = "30%"
count = {flows}
"""


def cost_of(command: Command, folder: Path) -> dict[str, float]:
    with started(["env", "-C", str(folder), *command]) as process:
        _, status, usage = os.wait4(process.child.pid, 0)
        process.child.returncode = os.waitstatus_to_exitcode(status)
        process.finish()
    seconds = usage.ru_utime + usage.ru_stime
    return {"s": seconds, "runs/min": 60 / seconds, "MiB": usage.ru_maxrss / 1024}


def on_case(name: str, case: str, command: Command) -> Probe:
    def measure() -> dict[str, float]:
        with tempfile.TemporaryDirectory() as scratch:
            return cost_of(command, shutil.copytree(CASES / case, Path(scratch, case)))
    return Probe(name, measure)


def peer(name: str, case: str) -> Figure:
    if command := os.environ.get(PEER_VARIABLES[name]):
        return on_case(name, case, ["sh", "-c", command])["runs/min"]
    seconds = RECORDED_SECONDS[name, case]
    label = f"{name}, not run: its recorded baseline of {seconds} s"
    return Probe(label, lambda: {"runs/min": 60 / seconds})["runs/min"]


def ours(case: str, control: str) -> Probe:
    return on_case(f"{case} with {control}", case, [VERBENA, "sim", f"{control}.config.txt"])


def large(flows: int) -> Probe:
    def measure() -> dict[str, float]:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "large.toml").write_text(LARGE_SCENARIO.format(flows=flows))
            return cost_of([VERBENA, "sim", "large.toml"], Path(scratch))
    return Probe(f"{flows:,} flows", measure)


def rows() -> list[Row]:
    websearch, permutation = ours("websearch-64", "dcqcn"), ours("permutation-64", "dcqcn")
    many = large(100_000)
    return [
        Row("ns3", "`websearch-64`, DCQCN", "runs/min", websearch["runs/min"], peer("ns-3", "websearch-64"),
            at_least(20)),
        Row("htsim", "`permutation-64`, DCQCN", "runs/min", permutation["runs/min"],
            peer("htsim", "permutation-64"), at_least(8)),
        Row("websearch_time", "`websearch-64`, DCQCN", "s", websearch["s"]),
        Row("websearch_hpcc_time", "`websearch-64`, HPCC", "s", ours("websearch-64", "hpcc")["s"]),
        Row("permutation_time", "`permutation-64`, DCQCN", "s", permutation["s"]),
        Row("large_time", "1,024 hosts, 100,000 flows", "s", many["s"], large(10_000)["s"], at_most(12)),
        Row("large_memory", "1,024 hosts, 100,000 flows", "MiB", many["MiB"], target=at_most(1024)),
    ]


SECTION = Section(
    "The simulator",
    "CPU time of `verbena sim` on one core, with reading and writing its files. To time a peer in the same "
    "run, put its shell command in `VERBENA_NS3_COMMAND` or `VERBENA_HTSIM_COMMAND`; it runs in a copy of "
    "the case's folder from `tests/sim/input/ns3-reference`. Otherwise the row uses a baseline that was recorded "
    "on an AMD EPYC (Zen 5), and says so; on another processor that ratio is only a guide. htsim ran the "
    "same flows as RoCE without congestion control. The large runs send flows of 30 KB at 30% load through a "
    "fat tree.",
    rows, order=70, isolated=False)
