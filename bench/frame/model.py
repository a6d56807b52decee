"""How a section of the benchmarks describes itself."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass


class BenchError(Exception):
    """A measurement failed. Its rows say so, and the others go on."""


class Spoilt(BenchError):
    """The tool ran, but says that its own figures mean nothing. Another run may do."""


class Unavailable(Exception):
    """This machine cannot run the section, which is left out."""


@dataclass(frozen=True, eq=False)
class Probe:
    """One run of something, which gives named numbers. It runs once a round, however many rows use it."""

    name: str
    measure: Callable[[], Mapping[str, float]]
    repeat: bool = True  # False for what gives the same every time, such as a size.

    def __getitem__(self, key: str) -> Figure:
        return Figure(self, key)


@dataclass(frozen=True)
class Figure:
    probe: Probe
    key: str


@dataclass(frozen=True)
class Bound:
    limit: float
    upper: bool

    def holds(self, value: float) -> bool:
        return value <= self.limit if self.upper else value >= self.limit


def at_least(limit: float) -> Bound:
    return Bound(limit, upper=False)


def at_most(limit: float) -> Bound:
    return Bound(limit, upper=True)


@dataclass(frozen=True)
class Row:
    """`target` bounds ours divided by the peer's, or ours itself where there is no peer."""

    id: str  # The key in results.json.
    title: str
    unit: str
    ours: Figure
    peer: Figure | None = None
    target: Bound | None = None


@dataclass(frozen=True)
class Section:
    title: str
    method: str  # A short paragraph of Markdown, above the table.
    rows: Callable[[], list[Row]]
    order: int = 50  # Lower comes first.
    packages: tuple[str, ...] = ()  # Purposes for scripts/install-packages, besides "bench".
    isolated: bool = True  # Runs in a network namespace of its own, with only loopback.
