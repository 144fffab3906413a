"""States the results of a run as a Markdown table and as JSON."""

import json
from dataclasses import asdict, dataclass, field

from .results import Figure, Result, number

HEADINGS = ("work", "fanq", "CPU µs", "compared with", "CPU µs", "ratio", "goal", "verdict")


@dataclass
class Report:
    hardware: str
    versions: list[str]
    runs: int
    scale: float
    results: list[Result] = field(default_factory=list)
    #: Why each row that has no results has none.
    failures: dict[str, str] = field(default_factory=dict)

    def table(self, has_goals: bool = True) -> str:
        columns = slice(None if has_goals else HEADINGS.index("goal"))
        rows = [row[columns] for row in (HEADINGS, *map(self._cells, self.results))]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, tuple("-" * width for width in widths))
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        return "\n".join([*lines, "", *self._notes()])

    def json(self) -> str:
        results = [
            asdict(result) | {"ratio": result.ratio, "met": self._met(result)}
            for result in self.results
        ]
        return json.dumps(asdict(self) | {"results": results}, indent=2) + "\n"

    def _met(self, result: Result) -> bool | None:
        return result.met if self.scale == 1 else None

    def _cells(self, result: Result) -> tuple[str, ...]:
        baseline = result.baseline
        return (
            result.work,
            str(result.fanq),
            _cpu(result.fanq),
            f"{baseline.subject}: {baseline}" if baseline else "",
            _cpu(baseline),
            "" if result.ratio is None else f"{number(result.ratio)}x",
            _goal(result),
            {True: "met", False: "missed", None: ""}[self._met(result)],
        )

    def _notes(self) -> list[str]:
        notes = [
            f"{', '.join(self.versions)} on {self.hardware}.",
            f"Medians of {self.runs} runs." if self.runs > 1 else "One run each.",
            "CPU is the server's / the client's for each message published; the server's is left "
            "out where setting up would be much of it.",
            *dict.fromkeys(result.note for result in self.results if result.note),
        ]
        if self.scale != 1:
            notes.append(f"Sizes were {self.scale:g} of those named, so no goal is judged.")
        return notes + [f"FAILED: {row}" for row in self.failures]


def _goal(result: Result) -> str:
    if not (goal := result.goal):
        return ""
    unit = "x" if goal.relative else f" {result.fanq.unit}"
    return f"{'≤' if goal.at_most else '≥'} {number(goal.bound)}{unit}"


def _cpu(figure: Figure | None) -> str:
    if figure is None or figure.client_cpu_us is None:
        return ""
    server = "-" if figure.server_cpu_us is None else number(figure.server_cpu_us)
    return f"{server} / {number(figure.client_cpu_us)}"
