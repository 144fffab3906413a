"""What networks and databases do on an ordinary day costs a client nothing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from pika.spec import Basic, Confirm

from tests.harness import eventually
from tests.harness.amqp import Broker, declare
from tests.harness.proxy import Proxy
from tests.harness.sdk import Sdk
from tests.harness.wire import publish

HEARTBEAT = 8
LOCK_IS_HELD = (
    "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
)


@pytest.fixture
def database(new_database):
    return new_database()


@pytest.fixture
def link(database, link_to):
    return link_to(database)


@pytest.fixture
def node(start_cluster, database, link):
    [node] = start_cluster(1, "--cache-bytes", "0", database=database.at(link.port)).nodes
    yield node
    assert "storage failed" not in node.log


@pytest.fixture
def broker(node, closing):
    return closing(Broker(node.ports["amqp"]))


@pytest.fixture
def round_trip(broker):
    """A message is confirmed and read back, on a connection that the cell's restart would end."""
    wire = broker.wire()
    wire.call(declare("trips"))
    wire.call(Confirm.Select())

    def round_trip(body=b"m"):
        wire.call(publish(body, "trips", delivery_mode=2), "Basic.Ack")
        assert wire.call(Basic.Get(queue="trips", no_ack=True)).body == body
        wire.call(Basic.Get(queue="trips", no_ack=True), "Basic.GetEmpty")

    round_trip()
    return round_trip


@pytest.fixture
def lock(database, cleanup):
    """Locks tables for some seconds, and returns once it has them."""
    pool = cleanup.enter_context(ThreadPoolExecutor())

    def lock(tables, seconds):
        pool.submit(database.sql, f"BEGIN; LOCK {tables}; SELECT pg_sleep({seconds}); COMMIT")
        eventually(lambda: database.sql(LOCK_IS_HELD), "the lock")

    return lock


def test_an_idle_spell_behind_a_nat(link, round_trip):
    link.forgets_after = 2
    time.sleep(4)
    began = time.monotonic()
    round_trip()
    assert time.monotonic() - began < 2, "the commit went to a connection that was forgotten"


def test_connections_that_vanish_all_at_once(link, round_trip):
    link.forget_all()
    round_trip()


@pytest.mark.parametrize("table", ["journals", "segment_default_1", "nodes"])
def test_a_lock_that_is_held_for_a_while(round_trip, lock, table):
    lock(f"fanq.{table}", 1.8)
    round_trip()


def test_a_new_connection_that_is_refused(link, round_trip):
    link.reset()
    link.refusals = 4
    link.heal()
    round_trip()


def test_a_commit_whose_answer_is_lost_is_stored_once(link, round_trip):
    cut = threading.Event()
    link.cut_before_answer(b"unanswered", lambda: (link.reset(), link.heal(), cut.set()))
    round_trip(b"unanswered")
    assert cut.is_set()


def fill_an_earlier_segment(node, broker, **arguments):
    """So that a lock on its table holds reads up, and no commit."""
    channel = broker.channel()
    channel.declare(**arguments)
    channel.confirm_delivery()
    channel.send("first", "second")
    channel.declare("filler")
    channel.send(*["x" * (12 << 20)] * 3, key="filler")
    return Sdk(node).find_queue("q")


def test_heartbeats_go_on_and_nothing_is_counted_during_a_slow_read(node, broker, lock):
    queue = fill_an_earlier_segment(node, broker, queue_type="quorum", delivery_limit=0)
    lock("fanq.segment_default_1", 5)
    for leave in (lambda wire: wire.close(), lambda wire: wire.socket.shutdown(2)):
        wire = broker.wire(heartbeat=1)
        wire.send(Basic.Consume(queue="q", consumer_tag="c"))
        frames = [wire.read_frame()[0] for _ in range(2)]
        assert HEARTBEAT in frames
        assert queue.counts()[1] == 2
        leave(wire)
        eventually(lambda: queue.counts() == (2, 0, 0), "the messages to return")
    assert [message.delivery_count for message in queue.get()] == [1, 1]


def test_a_lease_starts_when_its_answer_is_ready(node, broker, lock):
    queue = fill_an_earlier_segment(node, broker)
    queue.update(dead_letter_queue_delivery_count=1)
    lock("fanq.segment_default_1", 4)
    messages = queue.get(lease=2)
    assert (messages[0].visible_after - datetime.now(UTC)).total_seconds() > 1
    assert queue.counts() == (0, 2, 0)
    assert queue.delete_batch([message.receipt for message in messages]).client_failures == 0


def test_a_selectors_pass_delays_no_other_queues_dead_letters(node, broker, lock, database):
    fill_an_earlier_segment(node, broker)
    channel = broker.channel()
    channel.declare("graves")
    channel.declare("dying", dead_letter_exchange="", dead_letter_routing_key="graves")
    lock("fanq.segment_default_1", 6)
    channel.consume("q", filter=":kind = 'a'")
    channel.send("expired", key="dying", expiration="0")
    eventually(lambda: channel.count("graves"), "the dead letter")
    assert database.sql(LOCK_IS_HELD)


def test_workers_that_fill_the_link_leave_room_for_commits(start_cluster, database, closing):
    link = closing(Proxy(database.port, 0.002, 12e6))
    [node] = start_cluster(1, "--cache-bytes", "0", database=database.at(link.port)).nodes
    shape = ("--amqp", f"amqp://127.0.0.1:{node.ports['amqp']}", "--queue", "q", "--size", "2MiB")
    shape += ("--messages", "30", "--scenario", "workers", "--width", "30", "--prefetch", "1")
    for step in ("--publish-only", "--drain"):
        done = node.cli("bench", "amqp", *shape, step)
        assert done.returncode == 0, done.stderr
    assert "storage failed" not in node.log
