"""What a benchmark measures, and how it is shown."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from loadgen.display import print_table

SECONDS = "s"


@dataclass(frozen=True)
class Measure:
    """One value for each repeat. Higher is better if the unit ends in `/s`, and otherwise lower."""

    name: str
    unit: str
    values: list[float]
    beside: dict[str, float | None] = field(default_factory=dict)
    """Accuracy, latency or whatever else the figure must be read with."""

    def over(self, other: "Measure") -> "Measure":
        """How many times better this is than `other`; the spread is worst to best case."""
        high, low = (self, other) if self.unit.endswith("/s") else (other, self)
        middle = median(high.values) / median(low.values)
        ends = [min(high.values) / max(low.values), max(high.values) / min(low.values)]
        return Measure(f"{self.name}, over {other.name}", "x", [middle, *ends])

    def document(self) -> dict[str, Any]:
        ends = {"least": min(self.values), "most": max(self.values)}
        return {"unit": self.unit, "median": median(self.values), **ends, **self.beside}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def rate(name: str, unit: str, count: int, work: Callable[[], object], repeats: int) -> Measure:
    return Measure(name, f"{unit}/s", [count / seconds(work) for _ in range(repeats)])


def show(title: str, measures: Iterable[Measure]) -> None:
    rows = [
        (
            one.name,
            ", ".join(f"{name} {_figure(v)}" for name, v in one.beside.items() if v is not None),
            f"{_figure(median(one.values))} {one.unit}",
            " to ".join(map(_figure, (min(one.values), max(one.values))))
            if len(set(one.values)) > 1
            else "",
        )
        for one in measures
    ]
    print_table((title, "with", "median", "spread"), rows, names=2)
    print(flush=True)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
