"""Runs a batch of programs on both brokers, one step of each at a time.

After each round it waits until both brokers are idle. That wait, a pause and a restart are so paid
for once for the whole batch.
"""

import itertools
import re
import selectors
import time
from collections.abc import Sequence

from .brokers import Brokers
from .client import Client
from .comparison import Comparison
from .program import BRIEF_MS, PAUSE, RESTART, UNTIL_PAUSE_MS, UNUSED_UNTIL_PAUSE_MS, Program

#: How long a broker that is idle may owe an answer, before it is taken to give none.
_SILENCE_SECONDS = 3
#: A dead letter can wait out a brief TTL in each of a program's queues.
_MOST_HOPS = 3
#: A message can wait out its own TTL, and then as a dead letter that of a queue. And a quorum queue
#: sees only every 5 s that it is unused.
_PAUSE_SECONDS = max(2 * UNTIL_PAUSE_MS, UNUSED_UNTIL_PAUSE_MS + 5000) / 1000 + 0.3
_BRIEF = re.compile(rf"(ttl|expiration)'?[:=] ?(\w:)?'?\+?0*(0|{BRIEF_MS})\b")


class _Run:
    def __init__(self, program: Program, clients: list[Client]) -> None:
        self.comparison, self.clients = Comparison(program), clients
        self.has_timers = any(_BRIEF.search(str(step)) for step in program)


def compare(brokers: Brokers, programs: Sequence[Program], slowly: bool) -> list[Comparison]:
    with selectors.DefaultSelector() as selector:
        runs = [
            _Run(program, [Client(port, selector) for port in brokers.ports])
            for program in programs
        ]
        batch = _Batch(brokers, selector, slowly)
        try:
            while live := [run for run in runs if run.comparison.next_step]:
                batch.advance(live)
            batch.clean_up(runs)
        finally:
            for client in _clients(runs):
                client.disconnect()
    return [run.comparison for run in runs]


def _clients(runs: list[_Run]) -> list[Client]:
    return list(itertools.chain.from_iterable(run.clients for run in runs))


class _Batch:
    def __init__(self, brokers: Brokers, selector: selectors.BaseSelector, slowly: bool) -> None:
        self._brokers, self._selector, self._slowly = brokers, selector, slowly

    def advance(self, live: list[_Run]) -> None:
        if runs := [run for run in live if run.comparison.next_step not in (PAUSE, RESTART)]:
            for side in range(2):
                for run in runs:
                    assert run.comparison.next_step
                    run.clients[side].take(run.comparison.next_step)
        elif runs := [run for run in live if run.comparison.next_step == PAUSE]:
            time.sleep(_PAUSE_SECONDS)
            for client in _clients(runs):
                client.take(PAUSE)
        else:
            runs = live
            self._restart(runs)
        self._settle(_clients(runs))
        if self._slowly or any(run.has_timers for run in runs):
            for _ in range(_MOST_HOPS):
                time.sleep(BRIEF_MS / 1000 * (2 if self._slowly else 1.3))
                self._settle([])
        for run in runs:
            rabbitmq, fanq = run.clients
            run.comparison.record(
                rabbitmq.sent, rabbitmq.released, rabbitmq.answer(), fanq.answer()
            )

    def clean_up(self, runs: list[_Run]) -> None:
        clients = _clients(runs)
        for client in clients:
            client.disconnect()
            client.answer()
        self._settle([])
        for client in clients:
            client.delete_all()
        self._settle(clients)

    def _restart(self, runs: list[_Run]) -> None:
        self._brokers.restart()
        # What a stopping RabbitMQ still sends depends on which of its processes ends first.
        for client in _clients(runs):
            client.take(RESTART)
            client.disconnect()

    def _settle(self, clients: list[Client]) -> None:
        last_heard = time.monotonic()
        while True:
            while clients and not clients[-1].is_waiting:
                clients.pop()
            if self._read(0.05 if clients else 0.001):
                last_heard = time.monotonic()
            elif clients and time.monotonic() - last_heard < _SILENCE_SECONDS:
                continue
            elif self._brokers.are_idle() and not self._read(0):
                return

    def _read(self, timeout: float) -> bool:
        ready = self._selector.select(timeout)
        for key, _ in ready:
            key.data()
        return bool(ready)
