"""Consumers, delivery tags and acknowledgements."""

import re

import amqp
import pytest
from pika.spec import Basic

from tests.harness.amqp import declare
from tests.harness.wire import publish

from .tables import fanq_only, rows

GET = Basic.Get(queue="q")
IN_EXCLUSIVE_USE = "channel 403 queue 'q' in vhost '/' in exclusive use"


def consume(tag="", **fields):
    return Basic.Consume(queue="q", consumer_tag=tag, **fields)


def unknown(tag, *steps):
    return [publish(), publish(), *steps], f"channel 406 unknown delivery tag {tag}"


@rows(
    ("steps", "expected"),
    {
        "tag in use": ([consume("c"), consume("c")], "connection 530 reuse consumer tag 'c'"),
        "exclusive joins": ([consume(), consume(exclusive=True)], IN_EXCLUSIVE_USE),
        "exclusive is joined": ([consume(exclusive=True), consume()], IN_EXCLUSIVE_USE),
        "ack unknown": unknown(1, Basic.Ack(1)),
        "nack unknown": unknown(1, Basic.Nack(1)),
        "reject unknown": unknown(1, Basic.Reject(1)),
        "ack zero": unknown(0, GET, Basic.Ack(0)),
        "ack twice": unknown(1, GET, Basic.Ack(1), Basic.Ack(1)),
        "ack a no-ack": unknown(1, Basic.Get(queue="q", no_ack=True), Basic.Ack(1)),
        "multiple beyond": unknown(2, GET, Basic.Ack(2, multiple=True)),
        "multiple settled": unknown(2, GET, GET, Basic.Ack(2), Basic.Ack(2, multiple=True)),
        "ack after recover": unknown(1, GET, Basic.Recover(True), Basic.Ack(1)),
        "recover in place": ([Basic.Recover(False)], "connection 540 requeue=false"),
        "prefetch size": ([Basic.Qos(prefetch_size=1)], "connection 540 prefetch_size"),
        "priority as text": ([consume(arguments={"x-priority": "1"})], "channel 406 x-priority"),
        "stream filter": (
            [consume(arguments={"x-stream-filter": "a"})],
            "channel 406 x-stream-filter",
        ),
    },
)
def test_refusals(wire, steps, expected):
    wire.refuses([declare(), *steps], expected)


def test_consume_ok_comes_first_and_names_the_consumer(wire):
    wire.call(declare())
    wire.send(publish(), consume(no_local=True, arguments={"x-colour": "red"}))
    ok, delivery = wire.expect("Basic.ConsumeOk", "Basic.Deliver")
    assert re.fullmatch(r"amq\.ctag-[\w-]{22}", ok.consumer_tag)
    assert (delivery.consumer_tag, delivery.redelivered) == (ok.consumer_tag, False)
    assert wire.call(consume("amq.ctag-mine")).consumer_tag == "amq.ctag-mine"


def test_consumers_take_turns(channel):
    channel.declare()
    consumers = [channel.consume() for _ in range(3)]
    channel.send(*"abcdef")
    turns = {"".join(message.body for message in each.take(2)) for each in consumers}
    assert turns == {"ad", "be", "cf"}


def test_an_exclusive_consumer_frees_the_queue_when_it_leaves(channel):
    channel.declare()
    channel.consume(exclusive=True).cancel()
    channel.send("m")
    channel.consume().expect("m")


def test_cancelling_leaves_the_unacknowledged_with_the_channel(wire):
    wire.call(declare())
    assert wire.call(Basic.Cancel("unknown")).consumer_tag == "unknown"
    wire.call(consume("c"))
    wire.call(publish(b"held"), "Basic.Deliver")
    wire.call(Basic.Cancel("c"))
    wire.send(publish(b"next"))
    wire.sync()
    wire.send(Basic.Ack(1))
    wire.call(Basic.Recover(True))
    assert wire.call(GET).body == b"next"


@pytest.mark.parametrize("capabilities", [["consumer_cancel_notify"], []])
def test_deleting_a_queue_cancels_its_consumers(broker, channel, capabilities):
    wire = broker.wire(capabilities)
    wire.call(declare())
    wire.call(consume("c"))
    channel.queue_delete("q")
    if capabilities:
        [cancel] = wire.expect("Basic.Cancel")
        assert (cancel.consumer_tag, cancel.nowait) == ("c", True)
    wire.call(declare())
    wire.call(consume("c"))


@fanq_only
def test_a_cancel_ok_from_the_client_is_ignored(wire):
    wire.send(Basic.CancelOk("c"))
    wire.sync()


def test_delivery_tags_count_every_delivery_on_the_channel(channel):
    channel.declare()
    channel.send(*"abcd")
    taken = [channel.get(), channel.get(auto_ack=True), channel.sibling().get()]
    consumer = channel.consume()
    taken += consumer.expect("d")
    channel.basic_reject(1)
    taken += consumer.expect("a")
    assert [each.delivery_tag for each in taken] == [1, 2, 1, 3, 4]
    assert [each.redelivered for each in taken] == [False] * 4 + [True]


@rows(
    ("steps", "ready", "after_recover"),
    {
        "ack": ([Basic.Ack(2)], "d", "ac"),
        "ack multiple": ([Basic.Ack(2, multiple=True)], "d", "c"),
        "ack all, then none": ([Basic.Ack(0, multiple=True)] * 2, "d", ""),
        "reject": ([Basic.Reject(2, requeue=False)], "d", "ac"),
        "nack multiple": ([Basic.Nack(2, multiple=True, requeue=False)], "d", "c"),
        "requeue multiple": ([Basic.Nack(2, multiple=True)], "abd", "c"),
        "requeue all": ([Basic.Nack(0, multiple=True)], "abcd", ""),
        "requeue in any order": ([Basic.Reject(n) for n in (2, 3, 1)], "abcd", ""),
        "recover-async": ([Basic.RecoverAsync(True)], "abcd", ""),
    },
)
def test_settling_three_of_four(wire, steps, ready, after_recover):
    def drain():
        count = wire.call(declare()).message_count
        return b"".join(wire.call(Basic.Get(queue="q", no_ack=True)).body for _ in range(count))

    wire.call(declare())
    wire.send(*[publish(body.encode()) for body in "abcd"], GET, GET, GET, *steps)
    wire.expect(*["Basic.GetOk"] * 3)
    assert drain().decode() == ready
    wire.call(Basic.Recover(True))
    assert drain().decode() == after_recover


def test_recover_ok_comes_before_the_redeliveries(wire):
    wire.call(declare())
    wire.call(consume())
    wire.call(publish(), "Basic.Deliver")
    wire.send(Basic.Recover(True))
    _, again = wire.expect("Basic.RecoverOk", "Basic.Deliver")
    assert (again.delivery_tag, again.redelivered) == (2, True)


def test_lower_priorities_get_only_what_higher_ones_have_no_room_for(channel):
    channel.declare()
    channel.basic_qos(prefetch_count=2)
    low, usual, high = channel.consume(priority=-1), channel.consume(), channel.consume(priority=5)
    channel.send(*"abcde")
    high.expect("a", "b")
    usual.expect("c", "d")
    low.expect("e")


# RabbitMQ looks for late acks only once a minute.
@fanq_only
@rows(
    ("flags", "of_queue", "of_consumer"),
    {
        "server": (["--consumer-timeout", "1s"], {}, {}),
        "queue": ([], {"consumer_timeout": 1000}, {}),
        "consumer": ([], {"consumer_timeout": 600_000}, {"x-consumer-timeout": 1000}),
    },
)
def test_a_late_ack_closes_the_channel(wire, of_queue, of_consumer):
    wire.call(declare(**of_queue))
    wire.call(consume(arguments=of_consumer))
    wire.refuses([publish()], "channel 406 timed out", blames_last=False)
    assert wire.call(GET).redelivered


@fanq_only
def test_a_consumer_that_stops_reading_slows_only_itself(wire, channel):
    wire.call(declare())
    wire.call(consume(no_ack=True))
    channel.send(*["x" * 500_000] * 80)
    assert channel.count() > 0
    channel.send("last")
    assert channel.drain()[-1] == "last"


def test_py_amqp_deletes_a_queue_on_the_channel_that_consumes_it(broker, channel):
    channel.declare()
    with amqp.Connection("{}:{}".format(*broker.address)) as connection:
        own = connection.channel()
        own.basic_consume("q", callback=print)
        assert own.queue_delete("q") == 0
        with pytest.raises(amqp.ConsumerCancelled):
            connection.drain_events(20)
