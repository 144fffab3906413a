"""A quorum queue is an ordinary durable queue with a delivery limit."""

import pytest

from tests.harness.amqp import declare

from .tables import fanq_only, rows


@rows(
    "options",
    {
        "not durable": {"durable": False},
        "exclusive": {"exclusive": True},
        "auto-delete": {"auto_delete": True},
        "server-named": {"queue": ""},
        "priorities": {"max_priority": 5},
        "limit as text": pytest.param({"delivery_limit": "5"}, marks=fanq_only),
    },
)
def test_refusals(wire, options):
    wire.refuses([declare(queue_type="quorum", **options)], "channel 406")


def declare_with_dead_letters(channel, **limit):
    channel.declare("dead")
    to_dead = {"dead_letter_exchange": "", "dead_letter_routing_key": "dead"}
    channel.declare(queue_type="quorum", **to_dead, **limit)
    channel.send("m")


@pytest.mark.parametrize(
    ("limit", "deliveries"), [({"delivery_limit": 0}, 1), ({"delivery_limit": 2}, 3), ({}, 21)]
)
def test_a_limit_of_n_allows_one_more_delivery(channel, limit, deliveries):
    declare_with_dead_letters(channel, **limit)
    consumer = channel.consume()
    for earlier in range(deliveries):
        [message] = consumer.expect("m")
        assert message.headers.get("x-delivery-count", 0) == earlier
        channel.basic_reject(message.delivery_tag)
    [letter] = channel.consume("dead").expect("m")
    assert letter.headers["x-first-death-reason"] == "delivery_limit"
    consumer.expect()


def test_a_negative_limit_is_none(channel):
    declare_with_dead_letters(channel, delivery_limit=-1)
    consumer = channel.consume()
    for _ in range(23):
        channel.basic_reject(consumer.expect("m")[0].delivery_tag)


def test_a_closed_channel_counts_as_a_delivery(channel):
    declare_with_dead_letters(channel, delivery_limit=1)
    for _ in range(2):
        other = channel.sibling()
        other.consume().expect("m")
        other.close()
    channel.consume("dead").expect("m")


@fanq_only
def test_it_has_none_of_the_restrictions_of_replication(channel):
    channel.declare(queue_type="quorum")
    channel.send(*"abc")
    channel.get(), channel.get()
    channel.basic_reject(2)
    channel.basic_reject(1)
    channel.basic_qos(prefetch_count=3, global_qos=True)
    channel.consume().expect(*"abc")
    channel.queue_delete("q", if_empty=True)


@fanq_only
def test_without_an_exchange_the_group_keeps_the_dead_letter(channel, sdk):
    channel.declare(queue_type="quorum", delivery_limit=0)
    channel.send("m")
    channel.basic_reject(channel.get().delivery_tag)
    assert channel.count() == 0
    assert sdk.find_queue("q").dlq.contents() == ["m"]


@fanq_only
def test_without_an_exchange_a_rejected_message_is_discarded(channel, sdk):
    channel.declare(queue_type="quorum")
    channel.send("m")
    channel.basic_reject(channel.get().delivery_tag, requeue=False)
    channel.sync()
    assert sdk.find_queue("q").counts() == (0, 0, 0)


def test_hints_on_replication_and_memory_are_accepted(channel):
    channel.declare(
        queue_type="quorum",
        quorum_initial_group_size=3,
        quorum_target_group_size=5,
        max_in_memory_length=0,
        max_in_memory_bytes=1,
    )
    channel.send("m")
    channel.consume().expect("m")
