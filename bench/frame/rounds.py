"""Runs a section: ours and the peer's in turn, round after round."""

import contextlib
import ctypes
import os
import statistics
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from frame import programs
from frame.model import BenchError, Figure, Probe, Row, Section, Spoilt

Record = dict[str, Any]

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
TRIES = 3


def enter_network_namespace() -> None:
    unshare = ctypes.CDLL(None).unshare
    user, group = os.geteuid(), os.getegid()
    if unshare(CLONE_NEWNET) != 0:
        if unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
            raise BenchError("cannot make a network namespace; run as root, or allow user namespaces")
        for name, text in (("uid_map", f"0 {user} 1"), ("setgroups", "deny"), ("gid_map", f"0 {group} 1")):
            Path("/proc/self", name).write_text(text)
    programs.run(["ip", "link", "set", "lo", "up"])


def measure_unspoilt(probe: Probe) -> Mapping[str, float]:
    for _ in range(TRIES - 1):
        with contextlib.suppress(Spoilt):
            return probe.measure()
    return probe.measure()


def stolen_and_total_ticks() -> tuple[int, int]:
    """Of all cores since boot. A tick is stolen when a core has work and the hypervisor does not run it."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[7], sum(ticks)


class Readings:
    """What each probe gave in each round. A probe that has failed is not run again."""

    def __init__(self) -> None:
        self.taken: dict[Probe, list[Mapping[str, float]]] = {}
        self.failures: dict[Probe, str] = {}

    def take(self, probe: Probe, round_index: int) -> None:
        taken = self.taken.setdefault(probe, [])
        if len(taken) > round_index or probe in self.failures:
            return
        try:
            taken.append(measure_unspoilt(probe) if probe.repeat or not taken else taken[0])
        except BenchError as error:
            self.failures[probe] = f"{probe.name}: {error}"
            print(f"bench: {self.failures[probe]}", file=sys.stderr)

    def values(self, figure: Figure) -> list[float]:
        return [reading[figure.key] for reading in self.taken[figure.probe]]


def figures_of(row: Row) -> list[Figure]:
    return [row.ours, row.peer] if row.peer else [row.ours]


def summary(values: list[float]) -> Record:
    return {"median": statistics.median(values), "min": min(values), "max": max(values), "rounds": values}


def record_row(row: Row, readings: Readings) -> Record:
    record: Record = {"id": row.id, "title": row.title, "unit": row.unit}
    for figure in figures_of(row):
        if figure.probe in readings.failures:
            return record | {"error": readings.failures[figure.probe]}
    ours = readings.values(row.ours)
    record["ours"] = summary(ours)
    if row.peer:
        theirs = readings.values(row.peer)
        if not all(theirs):
            return record | {"error": f"{row.peer.probe.name} gave 0"}
        record["peer"] = summary(theirs) | {"name": row.peer.probe.name}
        record["ratio"] = summary([one / other for one, other in zip(ours, theirs)])
    if row.target:
        met = row.target.holds(record["ratio" if row.peer else "ours"]["median"])
        record["target"] = {"at_most" if row.target.upper else "at_least": row.target.limit, "met": met}
    return record


def run_section(section: Section, rounds: int, only: str) -> Record:
    """Call it in a process of its own, which it may move to another network namespace."""
    if section.isolated:
        enter_network_namespace()
    rows = [row for row in section.rows() if only in row.id]
    readings = Readings()
    before = stolen_and_total_ticks()
    for round_index in range(rounds):
        for row in rows:
            for figure in figures_of(row):
                readings.take(figure.probe, round_index)
    stolen, total = (now - then for now, then in zip(stolen_and_total_ticks(), before))
    return {"title": section.title, "method": section.method, "rounds": rounds,
            "stolen_share": stolen / max(total, 1),
            "rows": [record_row(row, readings) for row in rows]}
