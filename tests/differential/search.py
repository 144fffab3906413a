"""Runs the programs and keeps the differences that can be repeated."""

from collections import Counter
from dataclasses import dataclass, field

from .brokers import Brokers
from .comparison import Comparison
from .lockstep import compare
from .program import PAUSE, RESTART, Program
from .races import is_race_of_dead_letters
from .shrinking import shrink

_REPEATS = 2
#: By the step that a batch shares. All that precedes a pause must fit within one TTL.
_BATCH_SIZES = {RESTART.name: 400, PAUSE.name: 75, "": 150}


@dataclass
class Report:
    programs: int = 0
    steps: int = 0
    cut_short: int = 0
    rules_used: Counter[str] = field(default_factory=Counter)
    #: Programs that differed once, but not in the same way each time.
    inconclusive: list[str] = field(default_factory=list)
    #: Programs by their symptom.
    differing: dict[str, list[str]] = field(default_factory=dict)
    examples: dict[str, Comparison] = field(default_factory=dict)

    @property
    def is_clean(self) -> bool:
        """Many inconclusive programs would mean a fault that shows only some of the time."""
        return not self.differing and len(self.inconclusive) <= max(1, self.programs // 50)

    @property
    def summary(self) -> str:
        return (
            f"{self.programs} programs, {self.steps} steps: "
            f"{sum(map(len, self.differing.values()))} differ, "
            f"{len(self.inconclusive)} inconclusive, "
            f"{self.cut_short} ended early at an intended difference"
        )

    def __str__(self) -> str:
        parts = [f"{name}, {each.symptom}\n{each}\n" for name, each in self.examples.items()]
        parts += [f"{symptom}: {', '.join(names)}" for symptom, names in self.differing.items()]
        parts.append(f"Inconclusive: {', '.join(self.inconclusive) or 'none'}")
        used = ", ".join(f"{name} {count}" for name, count in self.rules_used.most_common())
        return "\n".join(
            [*parts, f"Programs that met each intended difference: {used}", self.summary]
        )


def search(brokers: Brokers, programs: dict[str, Program], most_examples: int = 3) -> Report:
    results = dict(zip(programs, run(brokers, list(programs.values())), strict=True))
    report = Report(programs=len(programs))
    for result in results.values():
        report.steps += len(result.history.steps)
        report.cut_short += result.is_cut_short
        report.rules_used.update(result.rules_used)

    suspects = [name for name, result in results.items() if result.difference]
    # One after another, because a stall of the machine would hit all copies in a batch alike.
    for _ in range(_REPEATS):
        repeats = run(brokers, [programs[name] for name in suspects], slowly=True)
        for name, repeat in zip(list(suspects), repeats, strict=True):
            if not _is_repeated(results[name], repeat):
                suspects.remove(name)
                report.inconclusive.append(name)
    for name in suspects:
        report.differing.setdefault(results[name].symptom, []).append(name)

    shortest = [
        min(names, key=lambda name: results[name].steps_taken)
        for names in report.differing.values()
    ]
    chosen = shortest[:most_examples]
    shrunk = shrink([results[name] for name in chosen], lambda trials: run(brokers, trials))
    report.examples = dict(zip(chosen, shrunk, strict=True))
    return report


def run(brokers: Brokers, programs: list[Program], slowly: bool = False) -> list[Comparison]:
    """Compares programs in batches of their own kind, and answers in the order given."""
    results: dict[int, Comparison] = {}
    for shared, size in _BATCH_SIZES.items():
        indexes = [index for index, each in enumerate(programs) if _shared_step(each) == shared]
        # A batch has as many rounds as its longest program has steps.
        indexes.sort(key=lambda index: len(programs[index]))
        for start in range(0, len(indexes), size):
            batch = indexes[start : start + size]
            found = compare(brokers, [programs[index] for index in batch], slowly)
            results.update(zip(batch, found, strict=True))
    return [results[index] for index in range(len(programs))]


def _shared_step(program: Program) -> str:
    return next((step.name for step in (RESTART, PAUSE) if step in program), "")


def _is_repeated(first: Comparison, again: Comparison) -> bool:
    """Whether fanq differs at the same step, while RabbitMQ agrees with itself."""
    if not first.difference or not again.difference or first.steps_taken != again.steps_taken:
        return False
    is_same = first.difference.rabbitmq == again.difference.rabbitmq
    return is_same and not is_race_of_dead_letters(again.difference)
