"""The rows that measure clients which go one message at a time, or a few."""

from collections.abc import Iterator, Sequence
from statistics import median

from . import disk, programs
from .loads import Load, Sample
from .results import Figure, Goal, Result
from .servers import Fanq, RabbitMq, Server, rabbitmq
from .session import RUN_SECONDS, Session, run

RATE = 5_000


def rates(session: Session) -> Iterator[Result]:
    shapes = [
        ("one unconfirmed publish at a time", 3.5, ("--window", 1)),
        ("prefetch 1", 10, ("--prefetch", 1)),
        ("10 unconfirmed, prefetch 10", 5, ("--window", 10, "--prefetch", 10)),
    ]
    with Fanq() as fanq, session.rivals() as peers:
        for work, factor, shape in shapes:
            found = session.rates({it.name: Load.amqp(it, *shape) for it in (*peers, fanq)})
            yield from session.against(work, found, Goal(factor), is_headline=True)


def latency(session: Session) -> Iterator[Result]:
    with Fanq() as fanq, session.rivals() as peers:
        p99 = _p99(session, (*peers, fanq))
    goal = Goal(1 / 6, at_most=True)
    yield from session.against("p99 delivery at 5,000/s", p99, goal, is_headline=True)


def rationed_disk(session: Session) -> Iterator[Result]:
    variables = {"LD_PRELOAD": str(programs.preloaded("rationed_sync"))}
    with Fanq(variables) as fanq, rabbitmq(session.peers, variables) as peers:
        p99 = _p99(session, (*peers, fanq))
    note = "The rationed disk allows 300 syncs in each tenth of a second."
    work, goal = "the same on a rationed disk", Goal(1, at_most=True)
    yield Result(work, p99[Fanq.name], goal, p99.get(RabbitMq.name), note)


def rest(session: Session) -> Iterator[Result]:
    samples, syncs = [], []
    with Fanq() as fanq:
        load = Load.rest(fanq, "--batch", 1, "--connections", 1, "--publish-only")
        messages = session.warm_up(load)
        for _ in range(session.runs):
            syncs.append(1000 / disk.overwrites_per_second(session.scale))
            samples.append(run(fanq.name, load, messages))
    call = Figure.median(Fanq.name, samples, "ms", lambda it: 1000 / it.messages_per_second)
    sync = Figure("a sync", median(syncs), "ms", tuple(syncs))
    note = "The sync that a REST call is compared with is the quickest: of 512 bytes, in place."
    yield Result("REST, one call at a time", call, Goal(2, at_most=True), sync, note)


def _p99(session: Session, servers: Sequence[Server]) -> dict[str, Figure]:
    loads = {each.name: Load.amqp(each, "--rate", RATE) for each in servers}
    samples = session.alternate(loads, session.scaled(RATE * RUN_SECONDS))
    return {name: Figure.median(name, it, "ms", Sample.latency_ms) for name, it in samples.items()}
