"""The rows that drain a backlog which does not lie in one run, from a disk and across a network."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

from tests.harness.proxy import Proxy

from .cluster import database
from .loads import Load, Sample
from .process import BenchError, peak_resident_mib
from .results import Figure, Goal, Result, ceiling
from .servers import Fanq
from .session import Session, run

MESSAGES = 300_000
ROUND_TRIP_SECONDS = 0.002
LINK_BYTES_PER_SECOND = 110e6
CAP_MIB = 1_100
FAR = (
    "The far database is behind a proxy that adds 2 ms to each round trip and carries 110 MB/s,"
    " and that shares the two cores."
)


def spread(session: Session) -> Iterator[Result]:
    def drained(width: int, prefetch: int) -> tuple[Figure, float]:
        samples, peaks = [], []
        for _ in range(session.runs):
            with Fanq() as fanq:
                shape = ("--scenario", "queues", "--width", width, "--prefetch", prefetch)
                samples.append(_drain(fanq, session.scaled(MESSAGES), *shape))
                peaks.append(peak_resident_mib(fanq.pid))
        return Figure.median(Fanq.name, samples), max(peaks)

    one = replace(drained(1, 250)[0], subject="one queue")
    yield ceiling("300,000 over 30 queues, no prefetch, memory", drained(30, 0)[1], "MiB", 150)
    rate, memory = drained(300, 250)
    yield ceiling("300,000 over 300 queues, prefetch 250, memory", memory, "MiB", 150)
    yield Result("the same, drained", rate, Goal(0.5), one)


def large(session: Session) -> Iterator[Result]:
    note = f"Messages of 16 MiB go to a server whose address space is capped at {CAP_MIB:,} MiB."
    messages = ("--size", "16MiB", "--queue", "large")
    with Fanq(address_space_mib=CAP_MIB) as fanq, ThreadPoolExecutor(60) as pool:
        load = Load.amqp(fanq, *messages, "--publish-only")
        list(pool.map(load.run, [session.scaled(2)] * 60))
        yield ceiling(
            "60 publishers of 16 MiB, memory", peak_resident_mib(fanq.pid), "MiB", 500, note
        )
    with Fanq(address_space_mib=CAP_MIB) as fanq:
        shape = ("--scenario", "workers", "--width", 40, "--prefetch", 1, "--size", "16MiB")
        _drain(fanq, session.scaled(120), *shape)
        yield ceiling("40 consumers of 16 MiB, memory", peak_resident_mib(fanq.pid), "MiB", 500)


def far(session: Session) -> Iterator[Result]:
    shapes: list[tuple[str, int, int | None, tuple[object, ...]]] = [
        ("one queue", MESSAGES, None, ()),
        ("one queue, prefetch 1", 30_000, None, ("--prefetch", 1)),
        ("1,000 channels in runs of 100", 100_000, 40_000, ("--scenario", "channels")),
        (
            "300 queues",
            MESSAGES,
            40_000,
            ("--scenario", "queues", "--width", 300, "--prefetch", 250),
        ),
        ("between messages of 20 KiB", 30_000, 20_000, ("--scenario", "sparse")),
    ]
    for work, messages, least, shape in shapes:
        with _far_node() as node:
            rate = Figure.median(Fanq.name, [_drain(node, session.scaled(messages), *shape)])
        goal = Goal(least, relative=False) if least else None
        yield Result(f"drained from a far PostgreSQL: {work}", rate, goal, note=FAR)

    with _far_node() as node:
        shape = ("--scenario", "workers", "--width", 400, "--prefetch", 1, "--size", "2MiB")
        sample = _drain(node, session.scaled(500), *shape)
        if "storage failed" in node.log:
            raise BenchError("the cell restarted while it was drained")
    speed = Figure(Fanq.name, sample.messages_per_second * 2**21 / 1e6, "MB/s")
    link = Figure("the link", LINK_BYTES_PER_SECOND / 1e6, "MB/s")
    yield Result("drained from a far PostgreSQL: 2 MiB by 400 workers", speed, Goal(0.8), link)


@contextmanager
def _far_node() -> Iterator[Fanq]:
    with (
        database() as postgres,
        closing(Proxy(postgres.port, ROUND_TRIP_SECONDS, LINK_BYTES_PER_SECOND)) as link,
        Fanq({"FANQ_POSTGRES": postgres.admin.at(link.port).url}) as node,
    ):
        yield node


def _drain(fanq: Fanq, messages: int, *shape: object) -> Sample:
    """After a restart, so that nothing comes from the cache of recent messages."""
    shape = (*shape, "--queue", "backlog")
    run("fill", Load.amqp(fanq, *shape, "--publish-only"), messages)
    fanq.stop()
    fanq.start()
    return run("drain", Load.amqp(fanq, *shape, "--drain"), messages)
