"""Measures Verbena beside its peers. scripts/bench builds first, and then runs this."""

import argparse
import importlib
import json
import multiprocessing
import os
import pkgutil
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import sections
from frame import plot, programs, report
from frame.model import BenchError, Section, Unavailable
from frame.rounds import Record, run_section

RESULTS_VERSION = 1
PLOTTED_SECTION = "speed"
# The README's rows, by section.
HEADLINES = {
    "speed": ["shm_send_latency", "shm_event_latency", "shm_send_rate", "shm_write_65536", "udp_send_latency",
              "udp_write_65536"],
}


def find_sections() -> dict[str, Section]:
    found: dict[str, Section] = {
        module.name: importlib.import_module(f"sections.{module.name}").SECTION
        for module in pkgutil.iter_modules(sections.__path__)}
    return dict(sorted(found.items(), key=lambda item: item[1].order))


def parse_arguments(known: dict[str, Section]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Measures Verbena beside its peers, and writes results.json, results.md and results.svg.",
        epilog="sections:\n" + "".join(f"  {name:12} {section.title}\n" for name, section in known.items()))
    parser.add_argument("names", nargs="*", metavar="SECTION", help="the sections to run (all)")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="how often to measure (3)")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the rows whose id contains this")
    parser.add_argument("--out", type=Path, default=programs.BUILD / "results", metavar="DIR",
                        help="where to write (build/results)")
    parser.add_argument("--docs", action="store_true", help="also refresh the manual and the README")
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"there is no section '{unknown[0]}'; choose from {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.docs and (arguments.only or arguments.rounds < 3):
        parser.error("--docs needs whole sections and at least 3 rounds")
    return arguments


def this_machine() -> Record:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {"processor": model[1] if model else os.uname().machine, "cores": len(os.sched_getaffinity(0)),
            "kernel": ".".join(os.uname().release.split(".")[:2])}


def run_named(name: str, rounds: int, only: str) -> Record:
    section = find_sections()[name]
    if section.packages:
        programs.run([str(programs.ROOT / "scripts/install-packages"), *section.packages], timeout=900)
    return run_section(section, rounds, only)


def run_sections(names: list[str], rounds: int, only: str) -> tuple[dict[str, Record], bool]:
    """The results, and whether every section that this machine can run gave some."""
    results, complete = {}, True
    for name in names:
        start = time.monotonic()
        try:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                result = pool.submit(run_named, name, rounds, only).result()
        except (Unavailable, BenchError) as error:
            print(f"bench: left out {name}: {error}", file=sys.stderr)
            complete &= isinstance(error, Unavailable)
            continue
        if result["rows"]:
            results[name] = result
            print(f"## {result['title']} ({name}, {time.monotonic() - start:.0f} s)\n")
            print(report.table(result), flush=True)
    return results, complete


def write_results(results: dict[str, Record], out: Path, docs: bool) -> None:
    machine = this_machine()
    blocks = {"machine": report.describe_machine(machine)}
    blocks |= {name: report.markdown(result) for name, result in results.items()}
    out.mkdir(parents=True, exist_ok=True)
    (out / "results.json").write_text(
        json.dumps({"version": RESULTS_VERSION, "machine": machine, "sections": results}, indent=1) + "\n")
    (out / "results.md").write_text("\n".join(blocks.values()))
    if docs:
        report.refresh_page(programs.ROOT / "docs/reference/performance.md", blocks)
        headlines = {name: report.headlines(results[name], ids)
                     for name, ids in HEADLINES.items() if name in results}
        report.refresh_page(programs.ROOT / "README.md", headlines)
    if PLOTTED_SECTION in results:
        for path in [out / "results.svg"] + [programs.ROOT / "docs/reference/performance.svg"] * docs:
            path.write_text(plot.svg(results[PLOTTED_SECTION]["rows"]))
    print(f"Results are in {out}")


def main() -> int:
    known = find_sections()
    arguments = parse_arguments(known)
    results, complete = run_sections(arguments.names or list(known), arguments.rounds, arguments.only)
    if not results:
        print("bench: nothing was measured", file=sys.stderr)
        return 1
    write_results(results, arguments.out, arguments.docs)
    rows = [row for result in results.values() for row in result["rows"]]
    missed = any(not row["target"]["met"] for row in rows if "target" in row)
    return int(not complete or any("error" in row for row in rows) or (arguments.check and missed))


if __name__ == "__main__":
    sys.exit(main())
