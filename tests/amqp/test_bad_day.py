"""What RabbitMQ's clients see of a pause, a history, a replay, a move and an erasure."""

import json

import pytest

from tests.cli.support import Commands

pytestmark = pytest.mark.fanq_only


@pytest.fixture
def fanq(server):
    return Commands(server)


def test_a_consumer_of_a_paused_queue_stays_and_gets_all_once_it_is_resumed(fanq, channel):
    channel.declare()
    consumer = channel.consume()
    fanq("group", "update", "q", "primary", "--pause")
    channel.send("a", "b")
    assert (channel.count(), channel.get(), consumer.take(0)) == (2, None, [])
    channel.declare()
    fanq("group", "update", "q", "primary", "--resume")
    consumer.expect("a", "b")


def test_replayed_messages_keep_their_tags_and_priorities(fanq, channel):
    channel.declare(history=60_000, max_priority=5, tag_header="tag")
    for body, tag, priority in [("low", "a", 0), ("other", "b", 0), ("high", "a", 5)]:
        channel.send(body, priority=priority, headers={"tag": tag})
    assert len(channel.drain()) == 3
    consumer = channel.consume(tag="a")
    fanq("replay", "q", "--since", "1h")
    consumer.expect("high", "low")


def test_a_trace_says_why_a_message_was_discarded_or_dead_lettered(fanq, channel):
    channel.declare("q", history=60_000, max_length=1)
    channel.declare("d", history=60_000, dead_letter_exchange="", dead_letter_routing_key="end")
    channel.declare("end")
    channel.send("surplus", "rejected")
    channel.send("dead", key="d")
    for queue in ["q", "d"]:
        channel.basic_reject(channel.get(queue).delivery_tag, requeue=False)
    assert channel.consume("end").take(1)

    def fates(queue):
        lines = fanq("trace", queue, "--filter", "", "--json").splitlines()
        return [(it["state"], it["reason"]) for line in lines for it in json.loads(line)["groups"]]

    assert fates("q") == [("discarded", "maxlen"), ("discarded", "rejected")]
    assert fates("d") == [("deadLettered", "rejected")]


def test_a_moved_message_is_whole_and_has_the_other_queues_tag(fanq, channel):
    channel.declare("q")
    channel.declare("tagged", tag_header="tag")
    channel.queue_bind("q", "amq.topic", "order.*")
    properties = {"correlation_id": "c1", "reply_to": "r", "priority": 3, "type": "order"}
    headers = {"tag": "a", "count": 7, "nested": {"list": [1, "two"]}}
    channel.send("one", exchange="amq.topic", key="order.new", headers=headers, **properties)
    channel.send("two", headers={"tag": "b"})
    original = channel.get()
    channel.basic_reject(original.delivery_tag)
    channel.sync()
    fanq("move", "q", "tagged")
    (moved,) = channel.consume("tagged", tag="a").take(1)
    assert (moved.exchange, moved.routing_key, moved.body) == ("amq.topic", "order.new", "one")
    assert moved.properties == original.properties


def test_an_erased_message_that_a_consumer_holds_never_comes_back(fanq, channel):
    channel.declare()
    channel.send("secret", "other", message_id="m1")
    channel.send("kept")
    held = [channel.get(), channel.get()]
    assert fanq.json("erase", "q", "--filter", "@message-id = 'm1'")["erased"] == 2
    channel.basic_ack(held[0].delivery_tag)
    channel.basic_nack(held[1].delivery_tag)
    assert channel.drain() == ["kept"]
