"""What a row found, and how that compares with its goal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

from .loads import Sample


@dataclass(frozen=True)
class Figure:
    subject: str
    value: float
    unit: str
    #: The value in each run, where there were several.
    runs: tuple[float, ...] = ()
    server_cpu_us: float | None = None
    client_cpu_us: float | None = None

    @classmethod
    def median(
        cls,
        subject: str,
        samples: Sequence[Sample],
        unit: str = "msg/s",
        value: Callable[[Sample], float] = lambda sample: sample.messages_per_second,
    ) -> Self:
        runs = tuple(map(value, samples))
        server = [sample.server_cpu_us for sample in samples if sample.server_cpu_us is not None]
        client = median(sample.client_cpu_us for sample in samples)
        return cls(subject, median(runs), unit, runs, median(server) if server else None, client)

    def __str__(self) -> str:
        return f"{number(self.value)} {self.unit}"


@dataclass(frozen=True)
class Goal:
    bound: float
    at_most: bool = False
    #: Whether it bounds the ratio to a baseline, and not the figure itself.
    relative: bool = True


@dataclass(frozen=True)
class Result:
    work: str
    fanq: Figure
    #: Absent if the figure is only reported.
    goal: Goal | None
    #: Absent if the goal needs none, or if it is a peer that was left out.
    baseline: Figure | None = None
    note: str | None = None
    is_headline: bool = False

    @property
    def ratio(self) -> float | None:
        return self.fanq.value / self.baseline.value if self.baseline else None

    @property
    def met(self) -> bool | None:
        if self.goal is None:
            return None
        value = self.ratio if self.goal.relative else self.fanq.value
        if value is None:
            return None
        return value <= self.goal.bound if self.goal.at_most else value >= self.goal.bound


def ceiling(work: str, value: float, unit: str, most: float, note: str | None = None) -> Result:
    goal = Goal(most, at_most=True, relative=False)
    return Result(work, Figure("fanq", value, unit), goal, note=note)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
