"""Declaring, owning, purging and deleting queues."""

import re

import pytest
from pika.exceptions import UnroutableError
from pika.spec import Basic, Queue

from tests.harness import eventually
from tests.harness.amqp import declare
from tests.harness.wire import publish

from .tables import fanq_only, rows

NO_QUEUE = "channel 404 no queue 'q' in vhost '/'"
LOCKED = "channel 405 cannot obtain exclusive access to locked queue 'q'"


def inequivalent(argument, first, second, values=""):
    expected = f"channel 406 inequivalent arg '{argument}' for queue 'q' in vhost '/'{values}"
    return [declare(**first), declare(**second)], expected


@rows(
    ("steps", "expected"),
    {
        "inspect no name": ([declare("", passive=True)], "channel 404"),
        "none declared": ([Queue.Purge(queue="")], "channel 404 no previously declared queue"),
        "reserved name": ([declare("amq.mine")], "channel 403 reserved prefix 'amq.*'"),
        "inspect missing": ([declare(passive=True)], NO_QUEUE),
        "consume missing": ([Basic.Consume(queue="q")], NO_QUEUE),
        "get missing": ([Basic.Get(queue="q")], NO_QUEUE),
        "purge missing": ([Queue.Purge(queue="q")], NO_QUEUE),
        "other durable": inequivalent(
            "durable", {}, {"durable": False}, ": received 'false' but current is 'true'"
        ),
        "other auto-delete": inequivalent("auto_delete", {}, {"auto_delete": True}),
        "argument added": inequivalent("x-message-ttl", {}, {"message_ttl": 5}),
        "argument dropped": inequivalent("x-expires", {"expires": 60_000}, {}),
        "argument changed": inequivalent("x-max-length", {"max_length": 1}, {"max_length": 2}),
        "other type": inequivalent("x-queue-type", {}, {"queue_type": "quorum"}),
        "made exclusive": ([declare(), declare(exclusive=True)], LOCKED),
        "made shared": ([declare(exclusive=True), declare()], LOCKED),
        "delete in use": (
            [declare(), Basic.Consume(queue="q"), Queue.Delete(queue="q", if_unused=True)],
            "channel 406 queue 'q' in vhost '/' in use",
        ),
        "delete not empty": (
            [declare(), publish(), Queue.Delete(queue="q", if_empty=True)],
            "channel 406 queue 'q' in vhost '/' not empty",
        ),
    },
)
def test_refusals(wire, steps, expected):
    wire.refuses(steps, expected)


@rows(
    ("first", "second"),
    {
        "unknown arguments": ({"colour": "red"}, {"colour": "blue", "size": 1}),
        "classic is the default": ({}, {"queue_type": "classic"}),
        "exclusive ignores durable": ({"exclusive": True}, {"exclusive": True, "durable": False}),
        "passive ignores all": ({}, {"passive": True, "durable": False, "max_length": 1}),
    },
)
def test_equivalent_declares(channel, first, second):
    channel.confirm_delivery()
    channel.declare(**first)
    channel.send("m")
    assert channel.declare(**second).message_count == 1


def test_the_server_names_a_queue_that_only_it_may_declare(channel):
    name, other = (channel.declare("", exclusive=True).queue for _ in range(2))
    assert re.fullmatch(r"amq\.gen-[\w-]{22}", name)
    assert name != other
    assert channel.count(name) == 0
    with channel.refused(403):
        channel.declare(name, exclusive=True)


def test_an_empty_name_means_the_queue_last_declared(wire):
    wire.call(declare("r"))
    wire.call(declare("q"))
    wire.call(Queue.Bind(queue="", exchange="amq.direct", routing_key=""))
    wire.send(publish(key="q", exchange="amq.direct") * 3)
    assert wire.call(Basic.Get(queue="")).message_count == 2
    assert wire.call(Queue.Purge(queue="")).message_count == 2
    wire.call(Basic.Consume(queue=""))
    assert wire.call(declare()).consumer_count == 1
    wire.send(Queue.Delete(queue=""))
    wire.until("Queue.DeleteOk")
    wire.refuses([declare(passive=True)], NO_QUEUE)


@pytest.mark.parametrize("name", ["a@b:c.d e", "a/b", "é", "n" * 255, "a\nb\r"])
def test_any_name_works_but_loses_its_newlines(wire, name):
    stored = wire.call(declare(name, exclusive=True)).queue
    assert stored == re.sub("[\r\n]", "", name)
    wire.send(publish(key=stored))
    assert wire.call(Basic.Get(queue=stored)).body == b"m"


# RabbitMQ's counts often miss a persistent message that is not yet confirmed.
@fanq_only
def test_counts_are_of_ready_messages_and_purge_spares_the_rest(channel):
    channel.declare()
    channel.send("held", "b", "c")
    assert channel.declare().message_count == 3
    held = channel.get()
    assert (held.message_count, channel.count()) == (2, 2)
    channel.send("d")
    assert channel.queue_purge("q").method.message_count == 3
    channel.basic_reject(held.delivery_tag)
    assert channel.get().body == "held"
    channel.send("e", "f")
    assert channel.queue_delete("q").method.message_count == 2


def test_unacknowledged_messages_do_not_prevent_deletion(channel):
    channel.declare()
    channel.send("acked", "requeued")
    acked, requeued = channel.get(), channel.get()
    for _ in range(2):
        assert channel.queue_delete("q", if_unused=True, if_empty=True).method.message_count == 0
    channel.declare()
    channel.basic_ack(acked.delivery_tag)
    channel.basic_reject(requeued.delivery_tag)
    assert channel.drain() == []


def test_an_exclusive_queue_belongs_to_its_connection(broker, channel, wire):
    owner = broker.channel()
    first = owner.sibling()
    first.declare(exclusive=True)
    first.close()
    for method in (
        declare(exclusive=True),
        declare(passive=True),
        Queue.Bind(queue="q", exchange="amq.direct"),
        Basic.Consume(queue="q"),
        Basic.Get(queue="q"),
        Queue.Purge(queue="q"),
        Queue.Delete(queue="q"),
    ):
        wire.refuses([method], LOCKED)
    wire.send(publish())
    owner.consume().expect("m")
    owner.connection.close()
    assert not channel.exists()


def test_an_exclusive_queue_goes_when_the_socket_is_lost(wire, channel):
    name = wire.call(declare("", exclusive=True)).queue
    wire.close()
    channel.confirm_delivery()

    def is_returned():
        try:
            channel.basic_publish("", name, b"", mandatory=True)
        except UnroutableError:
            return True

    eventually(is_returned, "the queue to go")


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_an_auto_delete_queue_goes_with_its_last_consumer(channel, how):
    channel.declare(auto_delete=True)
    other = channel.sibling()
    other.get()
    other.close()
    first, last = channel.sibling().consume(), channel.sibling().consume()
    first.cancel()
    assert channel.exists()
    last.cancel() if how == "cancel" else last.channel.close()
    assert not channel.exists()
