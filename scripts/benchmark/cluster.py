"""The rows that measure one cell on a local PostgreSQL."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

from tests.harness.postgres import Postgres

from . import programs
from .amqp import Connection
from .loads import Load
from .process import START_SECONDS, BenchError, cpu_seconds, settle
from .results import Figure, Goal, Result
from .servers import Fanq, RabbitMq, rabbitmq
from .session import Session, run

BACKLOG = 1_000_000
QUEUE = "backlog"
BATCHES = ("--batch", 20, "--connections", 32)


class Node(Fanq):
    """Its CPU time includes the database's, and that of the owner if it is not that itself."""

    def __init__(self, postgres: Postgres, owner: "Node | None" = None) -> None:
        super().__init__({"FANQ_POSTGRES": postgres.admin.url})
        self._postgres, self._owner = postgres, owner

    def cpu_seconds(self) -> float:
        behind = self._owner.cpu_seconds() if self._owner else _cpu_seconds(self._postgres)
        return super().cpu_seconds() + behind


def rates(session: Session) -> Iterator[Result]:
    with (
        database() as postgres,
        Node(postgres) as owner,
        Node(postgres, owner) as other,
        rabbitmq(session.peers) as peers,
    ):
        loads = {peer.name: Load.amqp(peer) for peer in peers}
        loads |= {"at the owner": Load.amqp(owner), "forwarded": Load.amqp(other)}
        loads |= {"REST": Load.rest(owner, *BATCHES), "forwarded REST": Load.rest(other, *BATCHES)}
        found = session.rates(loads)
    direct, direct_rest = found["at the owner"], replace(found["REST"], subject="at the owner")
    note = "On PostgreSQL, the server's CPU is that of the nodes and the database together."
    yield Result("one queue on PostgreSQL", direct, Goal(3), found.get(RabbitMq.name), note)
    yield Result("the same through another node", found["forwarded"], None, direct)
    yield Result("REST through another node", found["forwarded REST"], None, direct_rest)


def takeover(session: Session) -> Iterator[Result]:
    messages = session.scaled(BACKLOG)
    handovers, crashes = [], []
    with database() as postgres, Node(postgres) as owner, Node(postgres) as heir:
        run("fill", Load.amqp(owner, "--publish-only", "--queue", QUEUE), messages)
        for _ in range(session.runs):
            handovers.append(_outage(owner.stop, heir, messages))
            owner.start()
            crashes.append(_outage(heir.kill, owner, messages))
            heir.start()
    note = "A takeover is timed from the signal to the other node's first answer about the queue."
    for how, seconds, most in (("SIGTERM", handovers, 2), ("kill -9", crashes, 2)):
        figure = Figure(Fanq.name, median(seconds), "s", tuple(seconds))
        goal = Goal(most, at_most=True, relative=False)
        yield Result(f"takeover of a million after {how}", figure, goal, note=note)


@contextmanager
def database() -> Iterator[Postgres]:
    programs.installed("postgres")
    # PostgreSQL's own default, where the tests make do with less.
    with Postgres(shared_buffers="128MB") as postgres:
        yield postgres


def _cpu_seconds(postgres: Postgres) -> float:
    assert postgres.process is not None
    pid = postgres.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    total = cpu_seconds(pid, with_ended_children=True)
    for child in children:
        with suppress(OSError):
            total += cpu_seconds(int(child))
    return total


def _outage(end_the_owner: Callable[[], None], heir: Node, messages: int) -> float:
    settle(heir.pid)
    started = time.monotonic()
    end_the_owner()
    while time.monotonic() < started + START_SECONDS:
        try:
            with closing(Connection(heir.port)) as connection:
                found = connection.count(QUEUE)
        except (BenchError, OSError):
            time.sleep(0.01)
            continue
        if found != messages:
            raise BenchError(f"after a takeover the queue holds {found:,} of {messages:,} messages")
        return time.monotonic() - started
    raise BenchError("no node took the cell over")
