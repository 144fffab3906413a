"""What tests/differential found in classic queues, routing and the order of checks."""

import time

import pytest
from pika.spec import Basic, Exchange, Queue

from tests.harness.amqp import declare

from .tables import rows

REPLY_TO = "amq.rabbitmq.reply-to"
TO_DEAD = {"dead_letter_exchange": "", "dead_letter_routing_key": "dead"}


@pytest.fixture(autouse=True)
def confirms(channel):
    """RabbitMQ's counts can lag behind an unconfirmed publish."""
    channel.confirm_delivery()


def test_a_maximum_priority_of_0_gives_two_levels(channel):
    channel.declare(max_priority=0)
    channel.send("plain")
    channel.send("urgent", priority=5)
    assert channel.drain() == ["urgent", "plain"]


def test_a_requeue_past_the_limit_drops_before_it_delivers(channel):
    channel.declare("dead")
    channel.declare(max_length=1, **TO_DEAD)
    consumer = channel.consume()
    channel.send(*"abc")
    consumer.expect(*"abc")
    channel.basic_nack(3, multiple=True)
    consumer.expect("c")
    channel.consume("dead").expect(*"ab")


def test_a_full_priority_queue_drops_what_would_go_next(channel):
    channel.declare(max_length=2, max_priority=5)
    channel.send(*"ab")
    channel.send("urgent", priority=5)
    assert channel.drain() == [*"ab"]


@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
def test_a_get_does_not_count_an_expired_message_that_it_uncovers(channel, queue_type):
    channel.declare(queue_type=queue_type)
    channel.send("live")
    channel.send("expired", expiration="1")
    time.sleep(0.1)
    assert channel.get(auto_ack=True).message_count == 0


def test_a_full_consumer_keeps_its_place_until_its_turn_comes(channel):
    channel.declare()
    channel.basic_qos(prefetch_count=1)
    first = channel.consume()
    channel.send("a")
    [held] = first.expect("a")
    second = channel.consume()
    channel.basic_ack(held.delivery_tag)
    channel.send("b")
    first.expect("b")
    second.expect()


def test_a_full_consumer_that_was_passed_over_rejoins_at_the_back_despite_a_qos(channel):
    channel.declare(dead_letter_exchange="")
    channel.basic_qos(prefetch_count=1)
    full = channel.consume()
    channel.send(*"ab")
    [held] = full.expect("a")
    channel.basic_qos(prefetch_count=0)
    second, third = channel.consume(), channel.consume()
    channel.basic_qos(prefetch_count=0)
    channel.send(*"cd")
    _, rejected = second.expect(*"bc")
    third.expect("d")
    channel.basic_ack(held.delivery_tag)
    channel.basic_reject(rejected.delivery_tag, requeue=False)
    second.expect("c")
    full.expect()


def test_a_publish_meets_the_length_limit_before_the_ttl(channel):
    channel.declare("dead")
    channel.declare(message_ttl=0, max_length_bytes=1, **TO_DEAD)
    channel.send("long")
    [letter] = channel.consume("dead").expect("long")
    assert letter.headers["x-first-death-reason"] == "maxlen"


def test_the_next_single_active_consumer_is_the_one_with_the_highest_priority(channel):
    channel.declare(single_active_consumer=True)
    active, older, higher = channel.consume(), channel.consume(), channel.consume(priority=1)
    channel.send("a")
    active.expect("a")
    active.cancel()
    channel.send("b")
    higher.expect("b")
    older.expect()


def test_a_dead_letter_with_a_new_key_keeps_cc_and_is_not_routed_by_it(channel):
    channel.declare("dead")
    channel.declare("r")
    channel.declare(**TO_DEAD)
    channel.send("m", headers={"CC": ["r"]})
    channel.basic_reject(channel.get().delivery_tag, requeue=False)
    [letter] = channel.consume("dead").expect("m")
    assert letter.headers["CC"] == ["r"]
    assert channel.drain("r") == ["m"]


def test_a_dead_letter_with_an_empty_key_does_not_show_its_bcc(channel):
    channel.declare(dead_letter_exchange="")
    consumer = channel.consume()
    channel.send("m", key="", headers={"BCC": ["q"]})
    channel.basic_reject(consumer.expect("m")[0].delivery_tag, requeue=False)
    assert consumer.expect("m")[0].routing_key == ""


def test_an_alternate_exchange_with_the_empty_name_routes_nothing(channel):
    channel.exchange_declare("x", arguments={"alternate-exchange": ""})
    channel.declare()
    channel.send("m", exchange="x", key="q")
    assert channel.drain() == []


@pytest.mark.parametrize("header", ["CC", "BCC"])
def test_a_direct_reply_is_copied_to_its_other_keys(channel, header):
    channel.declare()
    caller = channel.consume(REPLY_TO, auto_ack=True)
    channel.send("call", reply_to=REPLY_TO)
    channel.send("reply", key=channel.get().properties.reply_to, headers={header: ["q"]})
    caller.expect("reply")
    assert channel.drain() == ["reply"]


def test_a_second_reply_consumer_with_the_same_tag_closes_only_the_channel(wire):
    consume = Basic.Consume(queue=REPLY_TO, consumer_tag="c", no_ack=True)
    wire.refuses([consume, consume], "channel 406 reply consumer already set")


def test_a_missing_exchange_or_binding_comes_before_the_owner_of_a_queue(channel, wire):
    channel.declare(exclusive=True)
    wire.refuses([Queue.Bind(queue="q", exchange="x")], "channel 404 no exchange 'x'")
    wire.call(Exchange.Declare(exchange="x"))
    wire.call(Queue.Unbind(queue="q", exchange="x"))


@rows(
    "arguments",
    {
        "a stream's filter size": {"stream_filter_size_bytes": 16},
        "a target group size": {"quorum_target_group_size": 3},
    },
)
def test_a_classic_queue_ignores(wire, arguments):
    wire.call(declare(**arguments))
    wire.call(declare())


def test_a_classic_queue_has_no_dead_letter_strategy(wire):
    wire.refuses([declare(dead_letter_strategy="at-most-once")], "channel 406 invalid arg")
