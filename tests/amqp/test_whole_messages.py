"""Filters read a message's properties, and the command line shows and moves all of it."""

import json
import struct
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pika import spec

from tests.cli.support import Commands, one_line_error
from tests.harness.wire import entry, only_headers, publish, sized

from .tables import fanq_only, rows

pytestmark = fanq_only

PROPERTIES = {
    "content_type": "application/json",
    "content_encoding": "utf-8",
    "delivery_mode": 1,
    "priority": 5,
    "correlation_id": "c-1",
    "reply_to": "answers",
    "expiration": "600000",
    "message_id": "m-1",
    "timestamp": 1_700_000_000,
    "type": "order",
    "user_id": "guest",
    "app_id": "shop",
    "cluster_id": "",
}


@pytest.fixture
def fanq(server, channel):
    channel.declare("q")
    channel.declare("r")
    channel.confirm_delivery()
    return Commands(server)


def typed(letter, form, *values):
    return letter.encode() + struct.pack(f">{form}", *values)


def text(data):
    return b"S" + sized(data)


def nested(depth):
    return b"F" + sized(entry("k", nested(depth - 1))) if depth else typed("s", "h", 7)


SCALARS = [
    *(typed(c, f, n) for c, f, n in [("b", "b", -128), ("B", "B", 255), ("s", "h", -32768)]),
    *(typed(c, f, n) for c, f, n in [("u", "H", 65535), ("I", "i", -1), ("i", "I", 2**32 - 1)]),
    *(typed(c, f, n) for c, f, n in [("l", "q", -(2**63)), ("L", "q", 2**63 - 1), ("t", "?", 1)]),
    *(typed("f", "f", number) for number in [19.99, 1e-45, 3.4e38]),
    *(typed("d", "d", number) for number in [0.1, -0.0, 40.0, 5e-324, 1.7976931348623157e308]),
    *(typed("D", "Bi", *parts) for parts in [(2, 4000), (0, 7), (255, -(2**31)), (3, 0)]),
    typed("T", "Q", 2**64 - 1),
    *(letter + sized(data) for letter in (b"S", b"x") for data in (b"", b"40", b"\xff\0")),
    b"V",
]
ALL_TYPES = b"".join(entry(f"h{at:02}", value) for at, value in enumerate(SCALARS))
RAW = {
    "every scalar": only_headers(ALL_TYPES),
    "in an array and a table": only_headers(
        entry("a", b"A" + sized(b"".join(SCALARS))) + entry("t", b"F" + sized(ALL_TYPES))
    ),
    "as deep as AMQP allows": only_headers(entry("deep", nested(63))),
    "empty parts": only_headers(entry("a", b"A" + sized(b"")) + entry("t", b"F" + sized(b""))),
    "a repeated name": only_headers(
        entry("k", b"V") + entry("k", text(b"1")) + entry("k", typed("I", "i", 2))
    ),
    "names that are not UTF-8": only_headers(b"\x01\xfe" + text(b"1") + b"\x01\xff" + text(b"2")),
    "an x-delay of the application's own": only_headers(entry("x-delay", text(b"soon"))),
    "an empty table": only_headers(b""),
    "no properties": b"\0\0",
    "a binary correlation id": b"\x04\x00\x02\xff\x00",
    "every property": b"".join(spec.BasicProperties(**PROPERTIES).encode()),
}


def move(fanq, command="receive", edit=lambda message: None):
    message = json.loads(fanq(command, "q", "--json"))
    edit(message)
    sent = fanq.server.cli("send", "r", stdin=json.dumps(message))
    assert sent.returncode == 0, sent.stderr


@rows("raw", RAW)
def test_a_message_that_is_printed_and_sent_again_has_the_same_bytes(fanq, channel, wire, raw):
    channel.queue_bind("q", "amq.topic", "#")
    wire.call(spec.Confirm.Select())
    wire.call(publish(b"\xff\0body", "eu.paid", "amq.topic", raw=raw), "Basic.Ack")
    for command in ("peek", "receive"):
        move(fanq, command)
        got = wire.call(spec.Basic.Get(queue="r", no_ack=True))
        assert (got.exchange, got.routing_key) == ("amq.topic", "eu.paid")
        assert (got.properties, got.body) == (raw, b"\xff\0body")
    assert channel.count("q") == 0


def test_pika_reads_what_it_wrote(fanq, channel):
    when = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    headers = {"z": 1, "big": 2**40, "price": Decimal("19.99"), "when": when, "raw": b"\xff"}
    headers |= {"none": None, "list": [1, None, {"b": True, "a": "x"}], "a": "text"}
    channel.send("m", headers=headers, **PROPERTIES)
    move(fanq, "peek")
    assert vars(channel.get("r").properties) == vars(channel.get("q").properties)


def test_properties_are_shown_and_a_plain_message_gains_no_field(fanq, channel):
    channel.queue_bind("q", "amq.topic", "#")
    headers = {"n": 1, "@type": "h"}
    channel.send("m", exchange="amq.topic", key="eu.paid", type="order", headers=headers)
    fanq("send", "q", "plain", "-a", "k=v")
    shown = '"@type"=h,n=1,@exchange=amq.topic,@routing-key=eu.paid,@delivery-mode=2,@type=order'
    assert shown in fanq("peek", "q").split()
    whole, plain = fanq.receive("q")
    assert (whole["exchange"], whole["routingKey"]) == ("amq.topic", "eu.paid")
    assert whole["properties"] == {"deliveryMode": 2, "type": "order"}
    assert whole["attributes"] == {"n": "1", "@type": "h"}
    assert whole["attributeTypes"] == [{"name": "n", "type": "int32"}]
    assert not plain.keys() & {"exchange", "routingKey", "properties", "attributeTypes"}


def test_a_script_that_edits_attributes_has_the_last_word(fanq, channel):
    def edit(message):
        del message["attributes"]["gone"], message["attributes"]["list"]
        message["attributes"] |= {"retries": "4", "amount": "n/a", "eta": "now", "new": 1}

    channel.send("m", headers={"gone": 1, "list": [1], "retries": 3, "amount": 2, "eta": None})
    move(fanq, edit=edit)
    assert channel.get("r").headers == {"retries": 4, "amount": "n/a", "eta": "now", "new": 1}


def test_the_openapi_document_names_the_properties_as_they_are_sent(fanq):
    schemas = fanq.server.request("GET", "/v1/openapi.json").json["components"]["schemas"]
    assert {"contentType", "type"} <= schemas["AmqpProperties"]["properties"].keys()


def of_type(kind, **fields):
    return {"attributes": {"n": "300"}, "attributeTypes": [{"name": "n", "type": kind, **fields}]}


@rows(
    "fields, reason",
    {
        "range": (of_type("int8"), 'attributeTypes[0] says int8, which "300" is not'),
        "type": (of_type("int"), "type must be one of text, bytes, bool, int8"),
        "no parts": (of_type("array"), "value must list the parts of the array"),
        "no such attribute": (of_type("int32", name="m"), '"m", which is not in attributes'),
        "changed": (of_type("array", value=[]), "change both"),
        "nameless": (of_type("table", value=[{"type": "void"}]), "value[0].name is required"),
        "bad bytes": (of_type("table", value={"base64": "AQ=="}), "cut short"),
        "not finite": (of_type("float64", value="NaN"), "says float64"),
        "unknown": ({"properties": {"content_type": "x"}}, "`contentType`"),
        "priority": ({"properties": {"priority": 256}}, "priority: invalid value"),
        "long": ({"properties": {"type": "x" * 256}}, "properties.type must have at most 255"),
        "long key": ({"routingKey": "x" * 256}, "routingKey must have at most 255"),
        "expiration": ({"properties": {"expiration": "1h"}}, "milliseconds"),
    },
)
def test_what_cannot_be_stored_as_it_is_given_is_refused(fanq, channel, fields, reason):
    sent = fanq.server.cli("send", "r", stdin=json.dumps({"content": "m", **fields}))
    assert reason in one_line_error(sent)
    assert channel.count("r") == 0


FILTERS = [
    "@message-id = 'm-1'",
    "@correlation-id = 'c-1'",
    "@routing-key = 'q'",
    "@type = 'order'",
    "hasSuffix(@content-type, '/json')",
    "@priority > 4",
    "@channel = 'ch'",
]


def send_a_match_and_a_lookalike(fanq, channel):
    fanq("send", "q", "lookalike", *("-a@type=order", "-a@priority=5", "-a@routing-key=q"))
    channel.send("match", headers={"x-channel": "ch"}, **PROPERTIES)


def test_groups_take_by_each_property_at_publish_and_in_a_backfill(fanq, channel):
    for at, source in enumerate(FILTERS):
        fanq("group", "create", "q", f"early{at}", "--filter", source)
    send_a_match_and_a_lookalike(fanq, channel)
    for at, source in enumerate(FILTERS):
        fanq("group", "create", "q", f"late{at}", "--filter", source, "--backfill")
        assert json.loads(fanq("peek", "q", "--filter", source, "--json"))["content"] == "match"
        for group in (f"early{at}", f"late{at}"):
            assert fanq.contents("q", "--group", group, "--wait", "10") == ["match"], source


def test_selectors_read_the_properties_of_waiting_messages_and_of_arrivals(fanq, channel):
    send_a_match_and_a_lookalike(fanq, channel)
    consumer = channel.consume(filter=" AND ".join(FILTERS))
    consumer.expect("match")
    send_a_match_and_a_lookalike(fanq, channel)
    consumer.expect("match")
    assert fanq.contents("q", "--filter", "NOT @type AND :'@type'") == ["lookalike"] * 2


def test_an_unmatched_message_is_judged_again_by_its_properties(fanq, channel):
    fanq("queue", "update", "q", "--keep-unmatched")
    fanq("group", "create", "q", "g", "--filter", ":never")
    fanq("group", "update", "q", "primary", "--disable")
    send_a_match_and_a_lookalike(fanq, channel)
    fanq("group", "update", "q", "g", "--filter", " AND ".join(FILTERS))
    assert fanq.json("redrive", "q", "--unmatched") == {"moved": 1, "stayed": 1}


def test_explain_takes_each_property(fanq):
    fanq("group", "create", "q", "g", "--filter", " AND ".join(FILTERS))
    given = ["message-id=m-1", "correlation-id=c-1", "routing-key=q", "@type=order"]
    given += ["content-type=a/json", "priority=5", "channel=ch"]
    options = [f"--property={pair}" for pair in given]
    assert fanq.json("explain", "q", *options)["groups"][1]["receives"]
    assert "@channel is missing" in fanq("explain", "q", *options[:-1])
