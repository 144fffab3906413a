"""`x-filter`: a consumer takes only what its expression matches."""

import decimal

import pytest
from pika.spec import Basic

from tests.harness.amqp import declare, x
from tests.harness.wire import publish

from .tables import fanq_only

pytestmark = fanq_only

VALUES = {
    "text": "41",
    "integer": 41,
    "long": 2**53 + 1,
    "decimal": decimal.Decimal("40.5"),
    "boolean": True,
    "array": [41],
    "table": {"v": 41},
    "null": None,
}


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        (":v = 41", "text integer"),
        (':v = "41"', "text integer"),
        (":v > 40 AND :v < 41", "decimal"),
        (f":v > {2**53}", "long"),
        (':v = "true"', "boolean"),
        (":v", "text integer long decimal boolean array table"),
        ("NOT :v", "null"),
        ("", " ".join(VALUES)),
    ],
)
def test_how_headers_compare(channel, selector, matches):
    channel.declare()
    early = channel.consume(filter=selector)
    channel.declare("r")
    for name, value in VALUES.items():
        for queue in ("q", "r"):
            channel.send(name, key=queue, headers={"v": value})
    early.expect(*matches.split())
    channel.consume("r", filter=selector).expect(*matches.split())
    assert channel.count() == len(VALUES) - len(matches.split())


@pytest.mark.parametrize(
    ("selector", "detail"),
    [('region = "eu"', "an attribute starts with"), ("(" * 5000, "x-filter"), (5, "x-filter")],
    ids=["no colon", "too long", "not text"],
)
def test_a_bad_selector_is_refused_with_the_reason(wire, selector, detail):
    steps = [declare(), Basic.Consume(queue="q", arguments=x(filter=selector))]
    wire.refuses(steps, f"channel 406 {detail}")


def test_overlapping_selectors_share_messages_and_never_copy_them(channel):
    channel.declare()
    low, high = channel.consume(filter=":n < 60"), channel.consume(filter=":n >= 40")
    # One at a time, so that both consumers are offered the same message.
    channel.confirm_delivery()
    for n in range(100):
        channel.send(str(n), headers={"n": n})
    lows, highs = ([int(message.body) for message in each.take(50)] for each in (low, high))
    assert sorted(lows + highs) == list(range(100))
    assert max(lows) < 60
    assert min(highs) >= 40


def test_a_requeue_goes_to_whoever_matches(channel):
    channel.declare()
    channel.send("m", headers={"n": 1})
    held = channel.get()
    other, matching = channel.consume(filter=":n = 2"), channel.consume(filter=":n = 1")
    matching.expect()
    channel.basic_reject(held.delivery_tag)
    matching.expect("m")
    other.expect()


def test_a_match_behind_a_long_backlog(server, broker, wire):
    backlog = 30_000
    wire.call(declare())
    wire.send(publish(headers={"kind": "hay"}, delivery_mode=2) * backlog)
    for kind in ("needle", "pin"):
        wire.send(publish(kind.encode(), headers={"kind": kind}, delivery_mode=2))
    assert wire.call(declare()).message_count == backlog + 2
    broker.channel().consume(filter=':kind = "needle"', auto_ack=True).expect("needle")
    server.restart()
    channel = broker.channel()
    channel.consume(filter=':kind != "hay"').expect("pin")
    assert channel.count() == backlog
