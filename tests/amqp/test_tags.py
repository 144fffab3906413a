"""Consumers of one queue each get only their own tags."""

import random

import pytest
from pika.spec import Basic

from tests.harness.amqp import declare, x

from .tables import fanq_only, rows

pytestmark = fanq_only

TAGS = ["tag1", "tag10", "tag2", "order", "order-created", "7", "ctag", None]
TAGGED = {"tag_header": "tag"}


def send_tagged(channel, *tags):
    """Each body repeats its tag."""
    for tag in tags:
        channel.send(str(tag), headers={"tag": tag} if tag else None)


@pytest.mark.parametrize("acks", [{"auto_ack": True}, {"ack_each": True}], ids=str)
@rows(
    ("flags", "arguments", "glue"),
    {
        "declared": ([], TAGGED, "-"),
        "glued on": (["--tag-header", "tag", "--tag-match", "contains"], {}, ""),
    },
)
def test_three_consumers_and_three_tags(broker, channel, arguments, glue, acks):
    # In rotation, the tags would sort themselves by round-robin alone.
    tags = random.Random(1).choices(["tag1", "tag2", "tag3"], k=600)
    messages = [(str(number), tag) for number, tag in enumerate(tags)]
    channel.declare(**arguments)
    for body, tag in messages[:300]:
        channel.send(body, headers={"tag": tag})
    consumers = {}
    for tag in set(tags):
        own = broker.channel()
        own.declare()
        own.basic_qos(prefetch_count=10)
        consumers[tag] = own.consume(tag=f"{tag}{glue}9f2c", **acks)
    for body, tag in messages[300:]:
        channel.send(body, headers={"tag": tag})

    for mine, consumer in consumers.items():
        consumer.expect(*[body for body, tag in messages if tag == mine])
        consumer.channel.connection.close()
    assert channel.count() == 0


@rows(
    ("match", "consumer_tag", "arguments", "takes"),
    {
        "whole word": ("word", "tag1-9f2c", {}, "tag1 None"),
        "longer word": ("word", "tag10-9f2c", {}, "tag10 None"),
        "alone": ("word", "tag1", {}, "tag1 None"),
        "at the end": ("word", "9f2c_tag1", {}, "tag1 None"),
        "second occurrence": ("word", "tag1x.tag1", {}, "tag1 None"),
        "two": ("word", "tag1,tag2.9f2c", {}, "tag1 tag2 None"),
        "glued on": ("word", "tag19f2c", {}, "None"),
        "other case": ("word", "TAG1-9f2c", {}, "None"),
        "pika's own": ("word", None, {}, "None"),
        "word in a word": ("word", "order-created-9f2c", {}, "order order-created None"),
        "contains": ("contains", "tag19f2c", {}, "tag1 None"),
        "contains a prefix": ("contains", "tag109f2c", {}, "tag1 tag10 None"),
        "x-tags": ("word", "tag1-9f2c", {"tags": "order-created"}, "order-created"),
        "x-tags array": ("contains", "tag1", {"tags": ["tag10", "7"]}, "tag10 7"),
        "x-filter": ("word", "tag1", {"filter": ':tag = "tag2"'}, "tag2"),
        "both": ("word", "order", {"tags": ["tag1", "7"], "filter": ":tag > 1"}, "7"),
    },
)
def test_what_a_consumer_takes(channel, match, consumer_tag, arguments, takes):
    channel.declare(**TAGGED, tag_match=match)
    send_tagged(channel, *TAGS)
    channel.consume(tag=consumer_tag, **arguments).expect(*takes.split())
    # basic.get has no consumer tag, so it takes any.
    assert channel.drain() == [str(tag) for tag in TAGS if str(tag) not in takes.split()]


def test_a_server_made_consumer_tag_names_nothing(channel, wire):
    channel.declare(**TAGGED)
    send_tagged(channel, "amq", "ctag", None)
    assert channel.count() == 3
    wire.call(Basic.Consume(queue="q"))
    assert wire.expect("Basic.Deliver")[0].body == b"None"


def test_a_number_is_a_tag_too(channel):
    channel.declare(**TAGGED)
    send_tagged(channel, 70, 7)
    channel.consume(tag="shard-7").expect("7")


def test_an_ordinary_queue_ignores_consumer_tags(channel):
    channel.declare()
    send_tagged(channel, "tag1", "tag2")
    channel.consume(tag="tag1-9f2c").expect("tag1", "tag2")


@rows(
    ("steps", "detail"),
    {
        "untagged queue": (
            [declare(), Basic.Consume(queue="q", arguments=x(tags="a"))],
            "x-tag-header",
        ),
        "not text": (
            [declare(**TAGGED), Basic.Consume(queue="q", arguments=x(tags={"a": 1}))],
            "x-tags",
        ),
        "other header": (
            [declare(**TAGGED), declare(tag_header="kind")],
            "inequivalent arg 'x-tag-header'",
        ),
        "other match": (
            [declare(**TAGGED), declare(**TAGGED, tag_match="contains")],
            "inequivalent arg 'x-tag-match'",
        ),
    },
)
def test_refusals(wire, steps, detail):
    wire.refuses(steps, f"channel 406 {detail}")


def test_a_consumer_that_is_full_or_gone_holds_up_no_other_tag(broker, channel):
    channel.declare(**TAGGED)
    slow = broker.channel()
    slow.basic_qos(prefetch_count=1)
    stuck, other = slow.consume(tag="tag1-a"), channel.consume(tag="tag2-b")
    send_tagged(channel, *["tag1"] * 50, "unclaimed", "tag2")
    stuck.expect("tag1")
    other.expect("tag2")
    slow.connection.close()
    send_tagged(channel, "tag2")
    other.expect("tag2")
    assert channel.count() == 51


def test_consumers_of_one_tag_take_turns_among_other_traffic(channel):
    channel.declare(**TAGGED)
    first, other, second = (channel.consume(tag=tag) for tag in ("tag1-a", "tag2-b", "tag1-c"))
    send_tagged(channel, *["tag1", "tag2"] * 10)
    first.take(5)
    second.take(5)
    other.take(10)


@pytest.mark.parametrize("how", ["reject", "recover", "close"])
def test_a_requeue_goes_back_through_the_filter(channel, how):
    channel.declare(**TAGGED)
    other, holder = channel.consume(tag="tag2-a"), channel.sibling().consume(tag="tag1-b")
    send_tagged(channel, "tag1")
    holder.expect("tag1")
    holder.cancel()
    {
        "reject": lambda: holder.channel.basic_reject(1),
        "recover": lambda: holder.channel.basic_recover(requeue=True),
        "close": holder.channel.close,
    }[how]()
    other.expect()
    assert channel.consume(tag="tag1-c").expect("tag1")[0].redelivered


def test_priority_holds_across_a_consumers_tags(channel):
    channel.declare(**TAGGED, max_priority=9)
    for tag, priority in [("a", 1), ("b", 1), ("c", 9), ("b", 5), ("a", 5)]:
        channel.send(f"{tag}{priority}", headers={"tag": tag}, priority=priority)
    channel.consume(tag="a,b").expect("b5", "a5", "a1", "b1")


@pytest.mark.parametrize("crash", [False, True])
def test_unclaimed_tags_wait_across_a_restart(server, broker, channel, crash):
    channel.declare(**TAGGED, tag_match="contains")
    channel.confirm_delivery()
    send_tagged(channel, "tag1", "tag2", "tag3", "tag2")
    server.restart(crash=crash)
    channel = broker.channel()
    channel.consume(tag="tag29f2c").expect("tag2", "tag2")
    assert channel.drain() == ["tag1", "tag3"]
