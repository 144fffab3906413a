"""The rows that measure what it costs to decide who gets a message."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle, islice
from statistics import median

from .amqp import Connection, Table
from .generated_filters import FORMS, Case, generate
from .process import BenchError, cpu_seconds, resident_mib, settle
from .results import Figure, Goal, Result, ceiling
from .servers import Fanq
from .session import Session

QUEUE = "matching"
TAGGED: Table = {"x-tag-header": "tag"}
MESSAGES = 200_000
LIMITS = {"FANQ_MAX_GROUPS_PER_QUEUE": 200_000, "FANQ_MAX_SELECTORS_PER_GROUP": 200_000}
#: How many groups are created at once, so that they share a sync.
CREATORS = 8
#: The server's limit for one connection.
MAX_CONSUMERS = 16_384


def groups(session: Session) -> Iterator[Result]:
    for form in FORMS:
        one, many = (
            _cost_with_groups(session, generate(form, count))
            for count in (1, session.scaled(10_000))
        )
        yield _compare(f"10,000 groups, {form}", many, "one group", one, 2.5)


def consumers(session: Session) -> Iterator[Result]:
    ten, many = (_cost_with_selectors(session, count) for count in (10, session.scaled(1_000)))
    yield _compare("1,000 selector consumers", many, "ten", ten, 2.5)

    cases, backlog = generate("mixtures", session.scaled(300)), session.scaled(200_000)
    with _queue() as (fanq, client):
        client.publish(QUEUE, ({"a": 10**15 + number} for number in range(backlog)))
        client.publish(QUEUE, (attributes for _, attributes in cases))
        started = time.monotonic()
        client.subscribe(QUEUE, _selecting(cases))
        client.await_deliveries(len(cases))
        yield ceiling("300 selectors meet 200,000 messages", time.monotonic() - started, "s", 1)

    with _queue(TAGGED) as (fanq, client):
        client.publish(QUEUE, ({"tag": f"user{n}"} for n in range(session.scaled(100_000))))
        others: dict[str, Table] = {f"other{n}": {} for n in range(session.scaled(1_000))}
        seconds = _timed(lambda: client.subscribe(QUEUE, others))
        yield ceiling("1,000 tag consumers meet 100,000 tags", seconds, "s", 0.3)
        yield ceiling(
            "`/metrics` with those", _timed(lambda: fanq.request("GET", "/metrics")), "s", 0.3
        )

    without, with_one = (_cost_with_tags(session, unclaimed) for unclaimed in (0, 1))
    yield _compare("10,000 tag consumers, a message unclaimed", with_one, "none", without, 2)


def names(session: Session) -> Iterator[Result]:
    for kind, header in (("channel", "x-channel"), ("tag", "tag")):
        memory = _memory_with_names(header, session.scaled(1_000_000), 0)
        yield ceiling(f"a million messages, a {kind} each", memory, "MiB", 200)
        memory = _memory_with_names(header, session.scaled(2_000), 1_000)
        yield ceiling(f"2,000 in 1,000 groups, a {kind} each", memory, "MiB", 150)


def neighbours(session: Session) -> Iterator[Result]:
    """How long another queue's client waits at the most, while a million messages move."""
    count = session.scaled(1_000_000)
    with _queue() as (fanq, client):
        client.publish(QUEUE, ({} for _ in range(count)))
        client.subscribe(QUEUE, {"leaver": {}}, no_ack=False)
        client.await_deliveries(count)
        wait = _longest_wait_ms(fanq, client.close)
        yield ceiling("longest wait beside a million returned", wait, "ms", 100)


@contextmanager
def _queue(arguments: Table | None = None) -> Iterator[tuple[Fanq, Connection]]:
    with Fanq(LIMITS) as fanq, closing(Connection(fanq.port)) as client:
        client.declare(QUEUE, arguments or {})
        yield fanq, client


def _compare(work: str, cost: float, subject: str, baseline: float, most: float) -> Result:
    note = "The rows of matching that are in µs give the server's CPU for each message."
    figures = Figure(Fanq.name, cost, "µs"), Figure(subject, baseline, "µs")
    return Result(work, figures[0], Goal(most, at_most=True), figures[1], note)


def _cost(session: Session, fanq: Fanq, client: Connection, messages: list[Table]) -> float:
    count, costs = round(MESSAGES * min(1, session.scale)), []
    for _ in range(session.runs):
        before = cpu_seconds(fanq.pid)
        client.publish(QUEUE, islice(cycle(messages), count))
        # The clock of a short trial may not tick at all.
        costs.append(max(0.01, cpu_seconds(fanq.pid) - before) * 1e6 / count)
    return median(costs)


def _cost_with_groups(session: Session, cases: list[Case]) -> float:
    with Fanq(LIMITS) as fanq, closing(Connection(fanq.port)) as client:
        _create(fanq, [text for text, _ in cases])
        fanq.request("PATCH", f"/v1/queues/{QUEUE}/groups/primary", {"isEnabled": False})
        cost = _cost(session, fanq, client, [attributes for _, attributes in cases])
        totals = fanq.request("GET", f"/metrics?queue={QUEUE}&by=queue").decode().splitlines()
        [dropped] = (line for line in totals if line.startswith("fanq_dropped_messages_total"))
        if not dropped.endswith(" 0"):
            raise BenchError(f"some messages matched no group: {dropped}")
        return cost


def _cost_with_selectors(session: Session, count: int) -> float:
    cases = generate("mixtures", count)
    with _queue() as (fanq, client):
        client.subscribe(QUEUE, _selecting(cases))
        cost = _cost(session, fanq, client, [attributes for _, attributes in cases])
        _expect_waiting(client, 0)
        return cost


def _cost_with_tags(session: Session, unclaimed: int) -> float:
    tags = [f"user{number}" for number in range(min(session.scaled(10_000), MAX_CONSUMERS))]
    with _queue(TAGGED) as (fanq, client):
        client.publish(QUEUE, [{"tag": "nobody"}] * unclaimed + [{"tag": tags[0]}])
        client.subscribe(QUEUE, {tag: {} for tag in tags})
        cost = _cost(session, fanq, client, [{"tag": tag} for tag in tags])
        _expect_waiting(client, unclaimed)
        return cost


def _memory_with_names(header: str, messages: int, group_count: int) -> float:
    with Fanq(LIMITS) as fanq, closing(Connection(fanq.port)) as client:
        _create(fanq, [""] * group_count)
        client.publish(QUEUE, ({header: f"order-{number:012}"} for number in range(messages)))
        _expect_waiting(client, messages)
        settle(fanq.pid)
        return resident_mib(fanq.pid)


def _longest_wait_ms(fanq: Fanq, disturb: Callable[[], object]) -> float:
    with closing(Connection(fanq.port)) as other:
        other.declare("other", {})
        disturb()
        waits, end = [], time.monotonic() + 3
        while time.monotonic() < end:
            waits.append(_timed(lambda: other.count("other")))
        return max(waits) * 1_000


def _expect_waiting(client: Connection, count: int) -> None:
    """A server that had delivered to nobody would look cheap."""
    deadline = time.monotonic() + 10
    while (waiting := client.count(QUEUE)) != count:
        if time.monotonic() > deadline:
            raise BenchError(f"{waiting:,} messages are waiting, where {count:,} should be")


def _selecting(cases: list[Case]) -> Mapping[str, Table]:
    return {f"c{number}": {"x-filter": text} for number, (text, _) in enumerate(cases)}


def _create(fanq: Fanq, filters: list[str]) -> None:
    fanq.request("POST", "/v1/queues", {"displayName": QUEUE, "tagHeader": "tag"})
    path = f"/v1/queues/{QUEUE}/groups"
    bodies = ({"displayName": f"g{n}", "filter": text} for n, text in enumerate(filters))
    with ThreadPoolExecutor(CREATORS) as pool:
        list(pool.map(lambda body: fanq.request("POST", path, body), bodies))


def _timed(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started
