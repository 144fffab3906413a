"""basic.qos, for each consumer and for the channel."""

import contextlib

import amqp
import pytest

from .tables import fanq_only


@pytest.fixture(autouse=True)
def backlog(channel):
    for queue in ("q", "r"):
        channel.declare(queue)
        channel.send(*"abcdef", key=queue)


def test_each_consumer_keeps_the_limit_that_it_started_with(channel):
    channel.basic_qos(prefetch_count=1)
    first, second = channel.consume(), channel.consume()
    [held] = first.expect("a")
    second.expect("b")
    channel.basic_qos(prefetch_count=0)
    channel.consume("r").expect(*"abcdef")
    first.expect()
    channel.basic_ack(held.delivery_tag)
    first.expect("c")
    second.expect()


def test_a_limit_for_the_next_consumer_leaves_the_only_one_alone(channel):
    channel.basic_qos(prefetch_count=1)
    first = channel.consume()
    first.expect("a")
    channel.basic_qos(prefetch_count=10)
    channel.consume("r").expect(*"abcdef")
    first.expect()


@fanq_only
def test_a_consumer_of_celery_s_client_follows_a_new_limit(broker):
    bodies = []

    def arrivals():
        channel.queue_declare("q", passive=True)
        with contextlib.suppress(TimeoutError):
            while True:
                connection.drain_events(0.1)
        return "".join(bodies.pop(0).decode() for _ in range(len(bodies)))

    with amqp.Connection("{}:{}".format(*broker.address)) as connection:
        channel = connection.channel()
        channel.basic_qos(0, 1, False)
        channel.basic_consume("q", callback=lambda message: bodies.append(message.body))
        assert arrivals() == "a"
        channel.basic_qos(0, 3, False)
        assert arrivals() == "bc"
        channel.basic_qos(0, 1, False)
        channel.basic_ack(2, multiple=True)
        assert arrivals() == ""
        channel.basic_ack(3)
        assert arrivals() == "d"


def test_a_global_limit_is_shared_and_changes_at_once(channel):
    channel.basic_qos(prefetch_count=2, global_qos=True)
    first = channel.consume()
    first.expect("a", "b")
    second = channel.consume("r")
    second.expect()
    first.cancel()
    channel.basic_ack(1)
    second.expect("a")
    channel.basic_qos(prefetch_count=4, global_qos=True)
    second.expect("b", "c")


def test_both_limits_hold_until_a_per_consumer_one_clears_the_global(channel):
    channel.basic_qos(prefetch_count=2)
    channel.basic_qos(prefetch_count=3, global_qos=True)
    channel.consume().expect("a", "b")
    second = channel.consume("r")
    second.expect("a")
    channel.basic_qos(prefetch_count=2)
    second.expect("b")


@pytest.mark.parametrize("shared", [False, True])
def test_get_and_automatic_acks_ignore_limits(channel, shared):
    channel.basic_qos(prefetch_count=1, global_qos=shared)
    assert [channel.get().body for _ in range(2)] == ["a", "b"]
    channel.consume(auto_ack=True).expect(*"cdef")
