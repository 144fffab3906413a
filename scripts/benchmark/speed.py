"""The rows that measure clients which keep many messages in flight."""

from collections.abc import Iterator
from statistics import median

from . import disk
from .loads import Load
from .results import Figure, Goal, Result, ceiling
from .servers import Fanq, RabbitMq, Server, rabbitmq
from .session import RUN_SECONDS, Session, run


def queue(session: Session) -> Iterator[Result]:
    with Fanq() as fanq, session.rivals() as peers:
        rates = session.rates({server.name: Load.amqp(server) for server in (*peers, fanq)})
    session.baselines.update(rates)
    ours = rates[Fanq.name]
    yield from session.against(
        "1,000 unconfirmed, prefetch 1,000", rates, Goal(20), is_headline=True
    )
    assert ours.server_cpu_us is not None
    yield ceiling("the same, server CPU a message", ours.server_cpu_us, "µs", 2.5)


def fanout(session: Session) -> Iterator[Result]:
    with Fanq() as fanq, rabbitmq(session.peers) as peers:
        loads = {each.name: Load.amqp(each, *_scenario("fanout", 10)) for each in (*peers, fanq)}
        loads["fanq groups"] = Load.amqp(fanq, *_scenario("groups", 10))
        rates = {
            name: Figure.median(name, samples, "deliveries/s", lambda s: s.deliveries_per_second)
            for name, samples in session.alternate(loads).items()
        }
    yield Result("fan-out to 10 queues", rates[Fanq.name], Goal(20), rates.get(RabbitMq.name))
    yield Result("fan-out to 10 groups", rates["fanq groups"], Goal(20), rates.get(RabbitMq.name))


def headers(session: Session) -> Iterator[Result]:
    options = _scenario("headers", session.scaled(1_000))
    with Fanq() as fanq, rabbitmq(session.peers) as peers:
        rates = session.rates(
            {each.name: Load.amqp(each, *options, long_setup=True) for each in (*peers, fanq)}
        )
    work = "1,000 header bindings, one matching"
    yield Result(work, rates[Fanq.name], Goal(100), rates.get(RabbitMq.name))


def filters(session: Session) -> Iterator[Result]:
    with Fanq() as fanq:
        one = Load.amqp(fanq, *_scenario("filters", 1))
        many = Load.amqp(fanq, *_scenario("filters", session.scaled(10_000)), long_setup=True)
        rates = session.rates({"one group": one, Fanq.name: many})
    work = "10,000 filtered groups, one matching"
    yield Result(work, rates[Fanq.name], Goal(0.7), rates["one group"])


def selectors(session: Session) -> Iterator[Result]:
    selector = _scenario("selector", session.scaled(1_000_000))
    with Fanq() as fanq:
        loads = {
            "plain": Load.amqp(fanq),
            "fanq tags": Load.amqp(fanq, *_scenario("tags", 3)),
            "fanq selector": Load.amqp(fanq, *selector, long_setup=True),
        }
        rates = session.rates(loads)
    yield Result("three tags", rates["fanq tags"], Goal(0.8), rates["plain"])
    work = "selector, a million unwanted ahead"
    yield Result(work, rates["fanq selector"], Goal(0.8), rates["plain"])


def rest(session: Session) -> Iterator[Result]:
    with Fanq() as fanq:
        rates = session.rates({fanq.name: Load.rest(fanq, "--batch", 20, "--connections", 32)})
    baseline = plain_rate(session, RabbitMq()) if session.peers else None
    note = "REST is compared with RabbitMQ's rate for one queue over AMQP."
    yield Result("REST, batches of 20, 32 connections", rates[Fanq.name], Goal(3), baseline, note)


def large(session: Session) -> Iterator[Result]:
    size, block_mib = 64 * 2**10, 16
    samples, disk_rates = [], []
    with Fanq() as fanq:
        load = Load.amqp(fanq, "--publish-only", "--size", size)
        messages = session.warm_up(load)
        for _ in range(session.runs):
            syncs = disk.syncs_per_second(block_mib * 2**20, RUN_SECONDS * session.scale)
            disk_rates.append(syncs * block_mib)
            samples.append(run(fanq.name, load, messages))
    yield Result(
        "64 KiB messages, publish only",
        Figure.median(Fanq.name, samples, "MiB/s", lambda s: s.messages_per_second * size / 2**20),
        Goal(0.5),
        Figure("the disk", median(disk_rates), "MiB/s", tuple(disk_rates)),
        f"The disk's rate is that of appending {block_mib} MiB and syncing, over and over.",
    )


def plain_rate(session: Session, server: Server) -> Figure:
    """The rate of the row `queue`, which is measured here if that row has not run."""

    def measure() -> Figure:
        with server:
            return session.rates({server.name: Load.amqp(server)})[server.name]

    return session.baseline(server.name, measure)


def _scenario(name: str, width: int) -> tuple[object, ...]:
    return ("--scenario", name, "--width", width)
