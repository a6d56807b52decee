"""Results as Markdown, and their place in docs/reference/performance.md."""

import re
from pathlib import Path

from frame.rounds import Record

END_MARK = "<!-- bench: end -->"


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    size = abs(value)
    if size >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.{1 if size >= 10 else 2 if size >= 0.1 else 3}f}"


def with_spread(summary: Record, unit: str) -> str:
    least, most = number(summary["min"]), number(summary["max"])
    return number(summary["median"]) + unit + (f" ({least} to {most})" if least != most else "")


def cells_of(row: Record) -> dict[str, str]:
    cells = {"What": row["title"]}
    if "error" in row:
        return cells | {"Verbena": "failed"}
    unit = f" {row['unit']}" if row["unit"] else ""
    if "peer" in row:
        cells["Verbena"] = number(row["ours"]["median"]) + unit
        cells["Beside"] = f"{row['peer']['name']}: {number(row['peer']['median'])}{unit}"
        cells["Ratio (spread)"] = with_spread(row["ratio"], "x")
    else:
        cells["Verbena"] = with_spread(row["ours"], unit)
    if target := row.get("target"):
        side = "at_most" if "at_most" in target else "at_least"
        cells["Target"] = (f"{side.replace('_', ' ')} {target[side]:g}{'x' if 'peer' in row else unit}: "
                           + ("met" if target["met"] else "**missed**"))
    return cells


def table(section: Record) -> str:
    rows = [cells_of(row) for row in section["rows"]]
    columns = [column for column in ("What", "Verbena", "Beside", "Ratio (spread)", "Target")
               if any(column in row for row in rows)]
    lines = [columns, ["---"] * len(columns)] + [[row.get(column, "") for column in columns] for row in rows]
    footing = f"Rounds: {section['rounds']}. Time taken by the hypervisor: {section['stolen_share']:.0%}."
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{footing}\n"


def markdown(section: Record) -> str:
    return f"## {section['title']}\n\n{section['method']}\n\n{table(section)}"


def headlines(section: Record, ids: list[str]) -> str:
    """A short table for the README."""
    lines = ["| What | Verbena | Beside, in the same run |", "| --- | --- | --- |"]
    rows = {row["id"]: cells_of(row) for row in section["rows"]}
    lines += ["| {What} | {Verbena} | {Beside} |".format_map({"Beside": ""} | rows[key]) for key in ids]
    return "\n".join(lines) + "\n"


def describe_machine(machine: Record) -> str:
    return "Machine: {processor}, {cores} cores, Linux {kernel}.\n".format_map(machine)


def refresh_page(page: Path, blocks: dict[str, str]) -> None:
    """Replaces each named block. One that the page lacks goes before its end mark."""
    text = page.read_text()
    for name, body in blocks.items():
        opening, closing = f"<!-- bench: {name} -->", f"<!-- bench: /{name} -->"
        block = f"{opening}\n{body}{closing}"
        found = re.search(f"{opening}.*?{closing}", text, re.DOTALL)
        text = text.replace(found[0], block) if found else text.replace(END_MARK, f"{block}\n\n{END_MARK}")
    page.write_text(text)
