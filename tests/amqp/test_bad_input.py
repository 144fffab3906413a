"""A bad frame ends only its own connection, whose unacknowledged messages return."""

import struct

import pytest
from pika.spec import Basic, Queue

from tests.harness import eventually
from tests.harness.amqp import declare
from tests.harness.wire import (
    BODY,
    HEADER,
    HEARTBEAT,
    METHOD,
    entry,
    frame,
    header_frame,
    method_frame,
    only_headers,
    publish,
    sized,
)

from .tables import fanq_only, rows

PUBLISH = method_frame(Basic.Publish(routing_key="q"))
QOS = method_frame(Basic.Qos())


@pytest.fixture
def holder(wire, channel):
    """A connection that holds a message, and must have lost it by the end of the test."""
    wire.call(declare())
    wire.send(publish(b"held"))
    wire.call(Basic.Get(queue="q"))
    yield wire
    wire.close()
    assert eventually(channel.drain, "the requeue") == ["held"]


def nested(depth):
    value = b"V"
    for _ in range(depth):
        value = b"A" + sized(value)
    return value


@rows(
    ("data", "code"),
    {
        "bad end byte": (QOS[:-1] + b"\0", 501),
        "unknown frame type": (frame(9), 501),
        "truncated method": (frame(METHOD, QOS[7:13]), 501),
        "oversized frame": (frame(BODY, b"x" * 140_000), 501),
        "queue name not UTF-8": (method_frame(declare(b"\xff")), 501),
        "routing key not UTF-8": (method_frame(Queue.Bind(0, "q", "amq.direct", b"\xff")), 501),
        "body without a publish": (frame(BODY, b"x"), 505),
        "header without a publish": (header_frame(1), 505),
        "body before the header": (PUBLISH + frame(BODY, b"x"), 505),
        "method before the header": (PUBLISH + QOS, 505),
        "method amid the body": (PUBLISH + header_frame(2) + frame(BODY, b"x") + QOS, 505),
        "heartbeat on a channel": (frame(HEARTBEAT), 505),
    },
)
def test_a_bad_frame_closes_the_connection(holder, data, code):
    holder.refuses([data], f"connection {code}", blames_last=False)


@fanq_only
@rows(
    "data",
    {
        "frame of 4 GiB": struct.pack(">BHI", METHOD, 1, 2**32 - 1),
        "truncated content header": PUBLISH + frame(HEADER, b"\0\x3c"),
        "property flags without values": PUBLISH + header_frame(0, b"\xff\xfc"),
        "body longer than announced": PUBLISH + header_frame(1) + frame(BODY, b"xx"),
        "table longer than its frame": publish(raw=b"\x20\x00\xff\xff\xff\xff"),
        "text longer than its table": publish(raw=only_headers(entry("h", b"S\xff\xff\xff\xff"))),
        "headers nested too deeply": publish(raw=only_headers(entry("h", nested(20_000)))),
        "arguments nested too deeply": method_frame(declare(), table=entry("a", nested(20_000))),
    },
)
def test_lengths_and_depths_are_not_trusted(holder, data):
    assert holder.call(data, "Connection.Close").reply_code in (501, 505, 541)


@fanq_only
def test_a_huge_body_is_refused_before_it_is_sent(holder):
    holder.refuses([PUBLISH + header_frame(2**64 - 1)], "channel 406 larger than configured max")


@fanq_only
def test_a_message_needs_a_routing_key_in_utf_8(holder):
    holder.refuses([publish(key=b"\xff")], "connection 501", blames_last=False)


def test_an_unknown_method_closes_the_socket(holder):
    holder.send(frame(METHOD, struct.pack(">HH", 60, 999)))
    assert holder.receive() is None


def test_half_a_message_is_never_published(holder):
    holder.send(PUBLISH, header_frame(2), frame(BODY, b"x"))
