"""x-dead-letter-strategy: a dead letter that no destination takes is kept and tried again."""

import time

import pytest
from pika.exceptions import NackError

from tests.harness import eventually

from .tables import fanq_only, rows

# RabbitMQ tries again only every three minutes.
pytestmark = fanq_only


@pytest.fixture(autouse=True)
def confirms(channel):
    channel.confirm_delivery()


def declare_source(channel, **arguments):
    channel.declare(
        queue_type="quorum",
        dead_letter_exchange="x",
        dead_letter_routing_key="dead",
        dead_letter_strategy="at-least-once",
        **{"overflow": "reject-publish", **arguments},
    )


def open_the_way(channel, queue="dead", **arguments):
    channel.exchange_declare("x", durable=True)
    channel.declare(queue, **arguments)
    channel.queue_bind(queue, "x", "dead")


def reject(channel, count=1):
    for _ in range(count):
        channel.basic_reject(channel.get().delivery_tag, requeue=False)


def wait_until_kept(sdk, count):
    eventually(lambda: sdk.find_queue("q").counts() == (0, 0, count), "the dead letters to wait")


@rows(
    ("reason", "arguments"),
    {
        "rejected": ("rejected", {}),
        "expired": ("expired", {"message_ttl": 1}),
        "delivery limit": ("delivery_limit", {"delivery_limit": 0}),
    },
)
def test_it_waits_for_its_exchange_across_a_restart(channel, sdk, restart, reason, arguments):
    declare_source(channel, **arguments)
    channel.send("a", "b", delivery_mode=None)
    for _ in range(2 * (reason != "expired")):
        channel.basic_reject(channel.get().delivery_tag, requeue=reason != "rejected")
    wait_until_kept(sdk, 2)
    channel = restart()
    open_the_way(channel)
    for letter in channel.consume("dead").expect("a", "b"):
        [death] = letter.headers["x-death"]
        assert (death["queue"], death["reason"], death["count"]) == ("q", reason, 1)
    wait_until_kept(sdk, 0)


def test_it_waits_for_room_and_a_queue_with_room_gets_it_once(channel, sdk):
    declare_source(channel)
    open_the_way(channel, max_length=1, overflow="reject-publish")
    open_the_way(channel, "r")
    channel.send("a", "b", "c")
    reject(channel, 3)
    wait_until_kept(sdk, 2)
    channel.consume("dead", ack_each=True).expect("a", "b", "c")
    wait_until_kept(sdk, 0)
    assert channel.drain("r") == ["a", "b", "c"]


def test_those_that_wait_count_toward_the_length_limit(channel, sdk):
    declare_source(channel, max_length=1)
    channel.send("a")
    reject(channel)
    wait_until_kept(sdk, 1)
    with pytest.raises(NackError):
        channel.send("b")
    open_the_way(channel)
    wait_until_kept(sdk, 0)
    channel.send("c")


def test_by_default_a_dead_letter_without_a_route_is_dropped(channel, sdk):
    channel.declare(queue_type="quorum", dead_letter_exchange="x")
    channel.send("m")
    reject(channel)
    wait_until_kept(sdk, 0)
    assert sdk.find_queue("q").ledger() == {"accepted": 1, "discarded": 1}


def test_a_topology_file_keeps_the_strategy(server, channel):
    declare_source(channel)
    exported = server.cli("export").stdout
    assert 'dead-letter-strategy = "at-least-once"' in exported
    channel.queue_delete("q")
    assert server.cli("apply", "-", stdin=exported).returncode == 0
    declare_source(channel)


def test_a_queue_with_some_that_wait_is_neither_empty_nor_unused(broker, channel, sdk):
    declare_source(channel, message_ttl=0, expires=200)
    channel.send("m")
    wait_until_kept(sdk, 1)
    time.sleep(0.5)
    other = broker.channel()
    with other.refused(406, "not empty"):
        other.queue_delete("q", if_empty=True)
    open_the_way(channel)
    channel.consume("dead").expect("m")


def test_a_small_queue_is_fed_a_large_backlog_in_order(channel, sdk):
    declare_source(channel, message_ttl=0)
    open_the_way(channel, max_length=10, overflow="reject-publish")
    bodies = [str(n) for n in range(5000)]
    channel.sibling().send(*bodies)
    wait_until_kept(sdk, len(bodies) - 10)
    channel.basic_qos(prefetch_count=5)
    taken = channel.consume("dead", ack_each=True).take(len(bodies), timeout=60)
    assert [message.body for message in taken] == bodies
