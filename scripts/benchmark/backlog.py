"""The rows that measure what a long queue costs."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from . import disk
from .amqp import Connection
from .loads import Load
from .process import BenchError, resident_mib, settle
from .results import Figure, Goal, Result, ceiling
from .servers import Fanq
from .session import Session, run
from .speed import plain_rate

MESSAGES = 10_000_000
QUEUE = "backlog"
ONE_GROUP = "one group"
NOTE = "The backlog figures are of one run each, and of fanq alone."


def one_group(session: Session) -> Iterator[Result]:
    messages = session.scaled(MESSAGES)
    with Fanq() as fanq:
        session.baselines[ONE_GROUP] = _fill(session, fanq, ONE_GROUP)
        memory = resident_mib(fanq.pid)
        restart_seconds = _restart(fanq, messages)
        settle(fanq.pid)
        memory = max(memory, resident_mib(fanq.pid))
        disk.evict(fanq.data)
        drained = run("drain", Load.amqp(fanq, "--drain", "--queue", QUEUE), messages)
    plain = replace(plain_rate(session, Fanq()), subject="plain")
    yield ceiling("backlog of 10 million, memory", memory, "MiB", 500, NOTE)
    yield ceiling("backlog, serving after kill -9", restart_seconds, "s", 3)
    drain = Figure.median(Fanq.name, [drained])
    yield Result("backlog, drained from a cold cache", drain, Goal(0.7), plain)


def ten_groups(session: Session) -> Iterator[Result]:
    def size(subject: str, *options: object) -> Figure:
        with Fanq() as fanq:
            return _fill(session, fanq, subject, *options)

    one = session.baseline(ONE_GROUP, lambda: size(ONE_GROUP))
    ten = size(Fanq.name, "--scenario", "groups", "--width", 10)
    yield Result("backlog in 10 groups, disk", ten, Goal(1.1, at_most=True), one, NOTE)


def _fill(session: Session, fanq: Fanq, subject: str, *options: object) -> Figure:
    """Returns the size of the data directory with the backlog in it."""
    load = Load.amqp(fanq, "--publish-only", "--queue", QUEUE, *options)
    run("fill", load, session.scaled(MESSAGES))
    return Figure(subject, disk.allocated_mib(fanq.data), "MiB")


def _restart(fanq: Fanq, messages: int) -> float:
    """Returns the seconds from starting again to an answer about the queue."""
    fanq.kill()
    started = time.monotonic()
    fanq.start()
    with closing(Connection(fanq.port)) as connection:
        found = connection.count(QUEUE)
    seconds = time.monotonic() - started
    if found != messages:
        raise BenchError(f"after kill -9 the queue holds {found:,} of {messages:,} messages")
    return seconds
