"""The headers x-delay, x-dedup-id and x-channel, and a group's backoff, across a restart."""

import time

import pytest
from pika.exceptions import NackError
from pika.spec import Queue

from tests.harness.amqp import x

from .tables import fanq_only

pytestmark = fanq_only


@pytest.fixture
def channel(broker):
    channel = broker.channel()
    channel.declare(dedup_window=300_000)
    channel.confirm_delivery()
    return channel


def fanq(server, command):
    result = server.cli(*command.split())
    assert result.returncode == 0, result.stderr


def test_a_delayed_message_reaches_a_consumer_when_it_is_due(channel, restart):
    started = time.monotonic()
    channel.send("far", headers=x(delay=3_600_000))
    channel.send("soon", headers=x(delay=2000))
    channel.send("now", headers=x(delay=-5))
    taken = restart().consume().take(2)
    assert sorted(message.body for message in taken) == ["now", "soon"]
    assert time.monotonic() - started >= 1.99


def test_a_purge_counts_the_delayed_messages_that_it_removes(channel):
    channel.send("far", headers=x(delay=3_600_000))
    channel.send("now")
    assert channel.queue_purge("q").method.message_count == 2


def test_a_queue_with_a_delayed_message_is_not_empty(broker, channel):
    channel.send("far", headers=x(delay=3_600_000))
    broker.wire().refuses([Queue.Delete(queue="q", if_empty=True)], "channel 406 not empty")


def test_a_transient_message_takes_its_dedup_id_with_it(channel, restart):
    channel.send("transient", "repeat", headers=x(dedup_id=1), delivery_mode=1)
    channel.send("persistent repeat", headers=x(dedup_id=1))
    assert channel.drain() == ["transient"]
    channel = restart()
    channel.confirm_delivery()
    channel.send("again", "repeat", headers=x(dedup_id=1))
    assert channel.drain() == ["again"]


def test_a_repeat_is_judged_by_each_queue(channel, restart):
    channel.send("first", "second", headers=x(dedup_id=17))
    channel = restart()
    channel.declare("r", dedup_window=300_000)
    for queue in ("q", "r"):
        channel.queue_bind(queue, "amq.fanout")
    channel.confirm_delivery()
    channel.send("third", exchange="amq.fanout", headers=x(dedup_id="17"))
    assert (channel.drain("q"), channel.drain("r")) == (["first"], ["third"])


def test_a_channel_waits_out_the_backoff_of_its_first_message(server, channel, restart):
    fanq(server, "queue update q --ordered")
    fanq(server, "group update q primary --backoff 1s")
    for body in ["a1", "a2", "b1", "b2"]:
        channel.send(body, headers=x(channel=body[0]))
    channel = restart()
    consumer = channel.consume()
    a1, b1 = consumer.expect("a1", "b1")
    channel.basic_ack(b1.delivery_tag)
    consumer.expect("b2")
    started = time.monotonic()
    channel.basic_nack(a1.delivery_tag)
    [again] = consumer.expect("a1")
    assert time.monotonic() - started >= 0.99
    channel.basic_ack(again.delivery_tag)
    consumer.expect("a2")


def test_a_backfilled_group_gets_what_no_group_took(server, channel, restart):
    fanq(server, "group update q primary --disable")
    fanq(server, "queue update q --keep-unmatched")
    channel.send("eu1", "eu2", headers={"region": "eu"})
    channel.send("us", headers={"region": "us"})
    channel = restart()
    fanq(server, 'group create q eu --backfill --filter :region="eu"')
    channel.send("eu3", headers={"region": "eu"})
    channel.consume("q/eu").expect("eu1", "eu2", "eu3")


def test_a_header_that_fanq_cannot_use_is_the_application_s_own(channel):
    own = [x(delay="PT5S"), x(delay=2**62), x(dedup_id=["a"]), x(channel="c" * 256)]
    for headers in own:
        channel.send("m", headers=headers)
    assert [message.headers for message in channel.consume().take(4)] == own


def test_a_declared_queue_keeps_a_message_that_is_sent_again_with_its_headers(channel):
    channel.declare("r")
    channel.send("first", key="r", headers=x(dedup_id="a"))
    first = channel.get("r")
    channel.send("retry", key="r", headers=first.headers)
    channel.basic_ack(first.delivery_tag)
    assert channel.drain("r") == ["retry"]


@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
def test_a_declared_queue_keeps_its_order_whatever_the_channels(channel, restart, queue_type):
    channel.declare("r", queue_type=queue_type)
    bodies = ["a1", "a2", "a3", "b1", "a4", "c1", "b2"]
    for body in bodies:
        channel.send(body, key="r", headers=x(channel=body[0]))
    assert channel.get("r", auto_ack=True).body == "a1"
    channel.send("last", key="r")
    restart().consume("r").expect(*bodies[1:], "last")


def test_delayed_messages_count_toward_a_length_limit(channel):
    channel.declare("r", max_length=2, overflow="reject-publish")
    channel.send("a", "b", key="r", headers=x(delay=3_600_000))
    with pytest.raises(NackError):
        channel.send("c", key="r", headers=x(delay=3_600_000))
    channel.declare("dead", max_length=2)
    channel.send(*"abcde", key="dead", headers=x(delay=3_600_000))
    assert channel.queue_purge("dead").method.message_count == 2


def test_a_ttl_counts_from_when_a_delayed_message_is_due(channel):
    channel.declare("r", message_ttl=1000)
    channel.send("m", key="r", headers=x(delay=1500))
    channel.consume("r").expect("m")
