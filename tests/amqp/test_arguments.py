"""Queue arguments: their checks, time and length limits, priorities, one active consumer."""

import time

import pytest
from pika.exceptions import NackError
from pika.spec import Basic

from tests.harness.amqp import declare, x

from .tables import fanq_only, rows

TO_DEAD = {"dead_letter_exchange": "", "dead_letter_routing_key": "dead"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("message_ttl", -1),
        ("message_ttl", "5"),
        ("expires", 0),
        ("expires", "5"),
        ("max_length", -1),
        ("max_length", "5"),
        ("max_length_bytes", -1),
        ("overflow", "spill"),
        # RabbitMQ has other words for this one.
        pytest.param("dead_letter_exchange", 5, marks=fanq_only),
        ("dead_letter_routing_key", "without an exchange"),
        ("max_priority", 256),
        ("max_priority", "5"),
        ("single_active_consumer", 5),
        ("queue_type", "odd"),
        ("delivery_limit", 5),
        pytest.param("queue_type", "stream", marks=fanq_only),
        pytest.param("max_age", "1D", marks=fanq_only),
        ("dead_letter_strategy", "at-least-once"),
        pytest.param("dedup_window", -1, marks=fanq_only),
        pytest.param("tag_header", 5, marks=fanq_only),
        pytest.param("tag_match", "odd", marks=fanq_only),
    ],
)
def test_an_invalid_argument_is_refused_by_name(wire, name, value):
    [argument] = x(**{name: value})
    expected = f"channel 406 invalid arg '{argument}' for queue 'q' in vhost '/'"
    wire.refuses([declare(**{name: value})], expected)


def test_arguments_about_storage_and_placement_are_accepted(channel):
    locators = {"queue_leader_locator": "client-local", "queue_master_locator": "client-local"}
    channel.declare(queue_mode="lazy", queue_version=2, ha_policy="all", **locators)
    channel.send("m")
    assert channel.drain() == ["m"]


@pytest.mark.parametrize(
    ("ttl", "expiration"), [(300, None), (None, "300"), (300, "600000"), (600_000, "300")]
)
def test_the_smaller_lifetime_ends_on_a_timer(channel, ttl, expiration):
    channel.declare("dead")
    channel.declare(**TO_DEAD, **({"message_ttl": ttl} if ttl else {}))
    dead, started = channel.consume("dead"), time.monotonic()
    channel.send("m", expiration=expiration)
    dead.expect("m")
    assert time.monotonic() - started >= 0.3
    assert channel.count() == 0


def test_a_held_message_does_not_expire_but_keeps_its_deadline(channel):
    channel.declare("dead")
    channel.declare(message_ttl=1000, **TO_DEAD)
    consumer = channel.consume()
    channel.send("m")
    [held] = consumer.expect("m")
    time.sleep(1.2)
    assert channel.count("dead") == 0
    channel.basic_reject(held.delivery_tag)
    channel.consume("dead").expect("m")
    consumer.expect()


@rows("limit", {"no time": {"message_ttl": 0}, "no length": {"max_length": 0}})
def test_a_limit_of_zero_delivers_only_to_a_waiting_consumer(channel, limit):
    channel.declare("dead")
    channel.declare(**limit, **TO_DEAD)
    channel.send("nobody waits")
    dead = channel.sibling().consume("dead")
    dead.expect("nobody waits")
    channel.basic_qos(prefetch_count=1)
    consumer = channel.consume()
    channel.send("taken", "no room")
    consumer.expect("taken")
    dead.expect("no room")


def test_messages_expire_only_at_the_head(channel):
    channel.declare("dead")
    channel.declare(**TO_DEAD)
    channel.confirm_delivery()
    channel.send("live")
    channel.send("expired", expiration="50")
    assert channel.count() == 2
    time.sleep(0.3)
    assert (channel.count(), channel.count("dead")) == (2, 0)
    assert channel.drain() == ["live"]
    channel.consume("dead").expect("expired")


@pytest.mark.parametrize("use", ["declare", "passive", "get", "consume"])
def test_an_unused_queue_expires_although_it_is_published_to(channel, use):
    channel.declare(expires=1500)
    channel.declare("r", expires=1500)
    consumer = channel.consume() if use == "consume" else None
    for _ in range(12):
        time.sleep(0.2)
        channel.send("m", key="r")
        if use == "get":
            channel.get()
        elif not consumer:
            channel.declare(expires=1500, passive=use == "passive")
    assert (channel.exists("q"), channel.exists("r")) == (True, False)
    if consumer:
        consumer.cancel()
        time.sleep(2.2)
        assert not channel.exists()


@pytest.mark.parametrize("limit", [{"max_length": 2}, {"max_length_bytes": 5}], ids=str)
@rows(
    ("overflow", "nacked", "kept", "dead"),
    {
        "default": ({}, [], ["bb", "cc"], ["aa"]),
        "drop-head": ({"overflow": "drop-head"}, [], ["bb", "cc"], ["aa"]),
        "reject-publish": ({"overflow": "reject-publish"}, ["cc"], ["aa", "bb"], []),
        "reject-publish-dlx": ({"overflow": "reject-publish-dlx"}, ["cc"], ["aa", "bb"], ["cc"]),
    },
)
def test_overflow(channel, limit, overflow, nacked, kept, dead):
    channel.declare("dead")
    channel.declare(**limit, **overflow, **TO_DEAD)
    channel.confirm_delivery()
    refused = []
    for body in ("aa", "bb", "cc"):
        try:
            channel.send(body, headers={"not counted": "toward the bytes"})
        except NackError:
            refused.append(body)
    assert (refused, channel.drain()) == (nacked, kept)
    for letter in channel.consume("dead").expect(*dead):
        assert letter.headers["x-first-death-reason"] == "maxlen"


@pytest.mark.parametrize(("overflow", "kept"), [("reject-publish", "ab"), ("drop-head", "b")])
def test_a_length_limit_counts_only_ready_messages(channel, overflow, kept):
    channel.declare(max_length=1, overflow=overflow)
    channel.send("a")
    held = channel.get()
    channel.send("b")
    channel.basic_reject(held.delivery_tag)
    assert channel.drain() == list(kept)


@pytest.mark.parametrize(("arguments", "order"), [({"max_priority": 5}, "cdfbae"), ({}, "abcdef")])
def test_priority(channel, arguments, order):
    channel.declare(**arguments)
    for body, priority in zip("abcdef", (None, 1, 5, 200, 0, 5), strict=True):
        channel.send(body, priority=priority)
    channel.basic_reject(channel.get().delivery_tag)
    assert channel.drain() == list(order)


def test_the_earliest_consumer_is_the_single_active_one(channel):
    channel.declare(single_active_consumer=True)
    first = channel.sibling().consume()
    second, _ = channel.consume(priority=9), channel.consume(priority=9)
    assert channel.declare(passive=True).consumer_count == 3
    channel.send("a", "b")
    a, _ = first.expect("a", "b")
    first.channel.basic_ack(a.delivery_tag)
    first.channel.close()
    channel.send("c")
    second.expect("b", "c")


def test_a_single_active_consumer_cannot_be_exclusive(wire):
    steps = [declare(single_active_consumer=True), Basic.Consume(queue="q", exclusive=True)]
    wire.refuses(steps, "channel 403")


@fanq_only
@pytest.mark.parametrize("ahead", [{"headers": {"tag": "unclaimed"}}, {"priority": 0}])
def test_no_other_tag_or_priority_holds_up_an_expiry(channel, ahead):
    channel.declare("dead")
    to_dead = {"dead_letter_exchange": "", "dead_letter_routing_key": "dead"}
    kind = {"tag_header": "tag"} if "headers" in ahead else {"max_priority": 5}
    channel.declare(**to_dead, **kind)
    channel.send("stays", **ahead)
    channel.send("expires", headers={"tag": "other"}, priority=5, expiration="50")
    channel.consume("dead").expect("expires")


@pytest.mark.parametrize("how", ["commit", "requeue"])
def test_a_length_limit_holds_at_once_after_many_arrive(channel, how):
    bodies = [str(n) for n in range(5000)]
    channel.declare(max_length=1)
    if how == "commit":
        channel.tx_select()
        channel.send(*bodies)
        channel.tx_commit()
    else:
        consumer = channel.consume()
        channel.send(*bodies)
        last = consumer.take(len(bodies))[-1]
        consumer.cancel()
        channel.basic_nack(last.delivery_tag, multiple=True)
    assert channel.drain() == bodies[-1:]
