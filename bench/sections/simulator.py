import os
import random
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

TIER = "Downlink_speed_Gbps 100\nDownlink_Latency_ns 1000\n"
FAT_TREE_TOPO = ("Nodes 1024\nTiers 3\nPodsize 64\n"
                 f"Tier 0\n{TIER}Radix_Down 8\nRadix_Up 8\n"
                 f"Tier 1\n{TIER}Radix_Down 8\nRadix_Up 8\n"
                 f"Tier 2\n{TIER}Radix_Down 16\n")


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


def on_permutation(name: str, command: Command) -> Probe:
    """Each of 1,024 hosts of a fat tree sends 2 MB to another, in htsim's files."""
    def measure() -> dict[str, float]:
        order = random.Random(1).sample(range(1024), 1024)
        flows = [f"{order[at - 1]}->{to} id {at + 1} start 0 size 2000000\n" for at, to in enumerate(order)]
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "flows.cm").write_text("Nodes 1024\nConnections 1024\n" + "".join(flows))
            Path(scratch, "fabric.topo").write_text(FAT_TREE_TOPO)
            shutil.copy(ROOT / "tests/sim/input/htsim-reference/scenario.toml", scratch)
            return cost_of(command, Path(scratch))
    return Probe(name, measure)


def spraying_row() -> Row:
    program = os.environ.get("VERBENA_HTSIM_UEC")
    options = "-topo fabric.topo -tm flows.cm -sender_cc_only -load_balancing_algo reps -paths 128 -end 10000"
    spraying = on_permutation("uet", [VERBENA, "sim", "scenario.toml"])["s"]
    what = "A permutation of 1,024 hosts, NSCC and REPS"
    if not program:
        return Row("uet_time", what, "s", spraying)
    theirs = on_permutation("uet-htsim", ["sh", "-c", f'exec "$0" {options} >/dev/null', program])["s"]
    return Row("uet_time", what, "s", spraying, theirs, at_most(0.2))


def rows() -> list[Row]:
    websearch, permutation = ours("websearch-64", "dcqcn"), ours("permutation-64", "dcqcn")
    many = large(100_000)
    return [
        Row("ns3", "`websearch-64`, DCQCN", "runs/min", websearch["runs/min"], peer("ns-3", "websearch-64"),
            at_least(50)),
        Row("htsim", "`permutation-64`, DCQCN", "runs/min", permutation["runs/min"],
            peer("htsim", "permutation-64"), at_least(8)),
        spraying_row(),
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
    "the case's folder from `tests/sim/input/ns3-reference`. Otherwise the row uses a baseline that was "
    "recorded on an AMD EPYC (Zen 5), and says so; on another processor that ratio is only a guide. "
    "htsim ran the "
    "same flows as RoCE without congestion control. The large runs send flows of 30 KB at 30% load through a "
    "fat tree. `VERBENA_HTSIM_UEC` names the program `htsim_uec` of uet-htsim, for the row with NSCC.",
    rows, order=70, isolated=False)
