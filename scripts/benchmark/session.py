"""Sizes the loads of a row, and runs them in turn."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from .loads import Load, Sample
from .results import Figure, Goal, Result, number
from .servers import Fanq, RabbitMq, Running, Server, rabbitmq

RUN_SECONDS = 4.0
SHORTEST_SECONDS = 2.5
WARM_UP_SECONDS = 1.0
FIRST_MESSAGES = 1_000


@dataclass
class Session:
    runs: int
    peers: bool
    #: Multiplies durations and backlogs. Below 1, a run shows only that the rows work.
    scale: float
    #: Brokers to compare with besides RabbitMQ.
    further: list[Running] = field(default_factory=list)
    #: Figures that several rows compare with, so that they are measured once.
    baselines: dict[str, Figure] = field(default_factory=dict)

    @contextmanager
    def rivals(self) -> Iterator[list[Server]]:
        with rabbitmq(self.peers) as started:
            yield [*started, *self.further]

    def against(
        self, work: str, figures: Mapping[str, Figure], goal: Goal, *, is_headline: bool = False
    ) -> Iterator[Result]:
        """`goal` is beside RabbitMQ. Beside any other it is to be twice as good."""
        ours = figures[Fanq.name]
        yield Result(work, ours, goal, figures.get(RabbitMq.name), is_headline=is_headline)
        twice = Goal(0.5 if goal.at_most else 2, goal.at_most)
        for peer in self.further:
            yield Result(work, ours, twice, figures[peer.name], is_headline=is_headline)

    def scaled(self, count: float) -> int:
        return max(1, round(count * self.scale))

    def baseline(self, name: str, measure: Callable[[], Figure]) -> Figure:
        if name not in self.baselines:
            self.baselines[name] = measure()
        return self.baselines[name]

    def warm_up(self, load: Load) -> int:
        """Returns how many messages make a run of RUN_SECONDS."""
        sample = load.run(self.scaled(FIRST_MESSAGES))
        while sample.seconds < WARM_UP_SECONDS * self.scale / 2:
            enough = self.scaled(sample.messages_per_second * WARM_UP_SECONDS)
            sample = load.run(max(enough, 2 * sample.messages))
        return self.scaled(sample.messages_per_second * RUN_SECONDS)

    def alternate(
        self, loads: Mapping[str, Load], messages: int | None = None
    ) -> dict[str, list[Sample]]:
        """Runs the loads in turn, so that a slow spell of the machine falls on them all."""
        if messages:
            for load in loads.values():
                load.run(self.scaled(FIRST_MESSAGES))
        sizes = {name: messages or self.warm_up(load) for name, load in loads.items()}
        samples: dict[str, list[Sample]] = {name: [] for name in loads}
        for _ in range(self.runs):
            for name, load in loads.items():
                sample = run(name, load, sizes[name])
                # A cold server, or a fixed cost at the start, makes the warm-up guess too low.
                while not messages and sample.seconds < SHORTEST_SECONDS * self.scale:
                    sizes[name] = self.scaled(sample.messages_per_second * RUN_SECONDS)
                    sample = run(f"{name}, again for longer", load, sizes[name])
                samples[name].append(sample)
        return samples

    def rates(self, loads: Mapping[str, Load]) -> dict[str, Figure]:
        return {name: Figure.median(name, each) for name, each in self.alternate(loads).items()}


def run(name: str, load: Load, messages: int) -> Sample:
    sample = load.run(messages)
    rate = number(sample.messages_per_second)
    progress(f"  {name}: {messages:,} messages in {sample.seconds:.1f} s, {rate}/s")
    return sample


def progress(line: str) -> None:
    print(line, file=sys.stderr)
