"""Declaring, deleting and binding exchanges."""

import pytest
from pika.spec import Exchange, Queue

from tests.harness import eventually
from tests.harness.amqp import declare

from .tables import rows

ON_DEFAULT = "channel 403 operation not permitted on the default exchange"
NO_EXCHANGE = "channel 404 no exchange 'x' in vhost '/'"


def exchange(name="x", **fields):
    return Exchange.Declare(exchange=name, **fields)


def inequivalent(argument, **fields):
    expected = f"channel 406 inequivalent arg '{argument}' for exchange 'x' in vhost '/'"
    return [exchange(), exchange(**fields)], expected


@rows(
    ("steps", "expected"),
    {
        "declare default": ([exchange("")], ON_DEFAULT),
        "inspect default": ([exchange("", passive=True)], ON_DEFAULT),
        "delete default": ([Exchange.Delete(exchange="")], ON_DEFAULT),
        "bind default": ([declare(), Queue.Bind(queue="q", exchange="")], ON_DEFAULT),
        "unbind default": ([declare(), Queue.Unbind(queue="q", exchange="")], ON_DEFAULT),
        "bind to default": ([Exchange.Bind(destination="", source="amq.topic")], ON_DEFAULT),
        "reserved name": ([exchange("amq.mine")], "channel 403 reserved prefix 'amq.*'"),
        "delete built-in": ([Exchange.Delete(exchange="amq.topic")], "channel 403"),
        "unknown type": ([exchange(type="odd")], "channel 406 unknown exchange type 'odd'"),
        "inspect missing": ([exchange(passive=True)], NO_EXCHANGE),
        "other type": inequivalent("type", type="topic"),
        "other durable": inequivalent("durable", durable=True),
        "other auto-delete": inequivalent("auto_delete", auto_delete=True),
        "other internal": inequivalent("internal", internal=True),
        "other alternate": inequivalent(
            "alternate-exchange", arguments={"alternate-exchange": "y"}
        ),
        "delete in use": (
            [
                exchange(),
                declare(),
                Queue.Bind(queue="q", exchange="x"),
                Exchange.Delete(exchange="x", if_unused=True),
            ],
            "channel 406 exchange 'x' in vhost '/' in use",
        ),
        "bind missing queue": (
            [exchange(), Queue.Bind(queue="q", exchange="x")],
            "channel 404 no queue 'q'",
        ),
        "bind missing exchange": ([declare(), Queue.Bind(queue="q", exchange="x")], NO_EXCHANGE),
        "missing source": ([Exchange.Bind(destination="amq.topic", source="x")], NO_EXCHANGE),
        "missing destination": ([Exchange.Bind(destination="x", source="amq.topic")], NO_EXCHANGE),
        "bad x-match": (
            [declare(), Queue.Bind(queue="q", exchange="amq.match", arguments={"x-match": "some"})],
            "channel 406 x-match",
        ),
    },
)
def test_refusals(wire, steps, expected):
    wire.refuses(steps, expected)


def test_the_built_in_exchanges_can_be_redeclared(channel):
    for kind in ("direct", "fanout", "topic", "headers"):
        channel.exchange_declare(f"amq.{kind}", kind, durable=True)
    channel.exchange_declare("amq.match", "headers", durable=True)
    channel.exchange_declare("amq.rabbitmq.trace", "topic", durable=True, internal=True)


def test_what_is_not_compared_or_does_not_exist_is_no_error(channel):
    channel.exchange_delete("x")
    channel.queue_unbind("q", "x", "key")
    channel.exchange_unbind("x", "y", "key")
    channel.exchange_declare("x", arguments={"colour": "red"})
    channel.exchange_declare("x", arguments={"colour": "blue"})
    channel.exchange_declare("x", "odd", passive=True, durable=True)
    channel.declare()
    channel.queue_unbind("q", "x", "key")


def test_being_a_destination_is_not_use(channel):
    channel.exchange_declare("x")
    channel.exchange_bind("x", "amq.fanout")
    channel.exchange_delete("x", if_unused=True)
    assert not channel.exists(exchange="x")


@pytest.mark.parametrize("deleted", ["exchange", "queue"])
def test_bindings_go_with_either_end(channel, deleted):
    channel.exchange_declare("x", "fanout")
    channel.bound("x")
    channel.exchange_delete("x") if deleted == "exchange" else channel.queue_delete("q")
    channel.exchange_declare("x", "fanout")
    channel.declare()
    channel.send("m", exchange="x")
    assert channel.drain() == []


@pytest.mark.parametrize("how", ["unbind", "delete queue"])
def test_an_auto_delete_exchange_goes_with_its_last_binding(channel, how):
    channel.exchange_declare("x", auto_delete=True)
    channel.bound("x", "a")
    channel.bound("x", "b")
    channel.queue_unbind("q", "x", "a")
    assert channel.exists(exchange="x")
    channel.queue_unbind("q", "x", "b") if how == "unbind" else channel.queue_delete("q")
    eventually(lambda: not channel.exists(exchange="x"), "the exchange to go")


def test_a_binding_is_its_key_and_its_arguments(channel):
    for arguments in (None, None, {"a": 1, "b": 2}):
        channel.bound("amq.direct", "key", arguments=arguments)
    channel.queue_unbind("q", "amq.direct", "key")
    channel.send("still bound", key="key", exchange="amq.direct")
    channel.queue_unbind("q", "amq.direct", "key", {"b": 2, "a": 1})
    channel.send("unbound", key="key", exchange="amq.direct")
    assert channel.drain() == ["still bound"]
