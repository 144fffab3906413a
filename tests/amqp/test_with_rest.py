"""AMQP and REST share one set of queues and consumer groups."""

import base64

import pytest
from pika.exceptions import NackError
from pika.spec import Basic

from tests.harness.amqp import x
from tests.harness.sdk import API, entry, groups_capability, not_found, refused
from tests.harness.wire import publish

from .tables import fanq_only

pytestmark = fanq_only


@pytest.fixture
def queue(sdk):
    return sdk.create_queue("q", groups=True)


@pytest.fixture
def europe(queue):
    return queue.add_group("europe", ':region = "eu"')


def test_a_declared_queue_is_listed_and_read_over_rest(channel, sdk):
    channel.declare()
    channel.send("é", headers={"region": "eu", "amount": 41})
    assert channel.count() == 1
    queue = sdk.find_queue("q")
    assert (queue.read().compartment_id, queue.read().retention_in_seconds) == ("/", 0)
    message = queue.get_one()
    assert message.content == "é"
    assert message.metadata.custom_properties == {"region": "eu", "amount": "41"}
    assert channel.get() is None
    queue.delete(message)
    assert queue.ledger() == {"accepted": 1, "deleted": 1}
    channel.queue_delete("q")
    with not_found():
        queue.read()


def test_a_queue_made_over_rest_is_a_plain_durable_one(channel, queue):
    channel.bound("amq.direct", "key")
    consumer = channel.consume()
    queue.put(entry("from REST", region="eu"))
    channel.send("from AMQP", key="key", exchange="amq.direct")
    first, _ = consumer.expect("from REST", "from AMQP")
    assert (first.headers, first.properties.delivery_mode) == ({"region": "eu"}, 2)
    assert (first.exchange, first.routing_key) == ("", "")
    assert queue.counts() == (0, 2, 0)
    with channel.refused(406, "inequivalent arg 'durable'"):
        channel.declare(durable=False)


def test_the_name_is_fixed_at_creation_and_a_taken_one_becomes_the_ocid(channel, sdk, queue):
    namesake = sdk.create_queue("q")
    queue.update(display_name="r")
    queue.put("first")
    namesake.put("second")
    assert (channel.drain("q"), channel.drain(namesake.id)) == (["first"], ["second"])
    assert not channel.exists("r")


def test_a_body_that_is_not_text_comes_as_base64(server, wire, queue):
    wire.send(publish(b"\xff\x00"))
    [message] = server.request("GET", f"{API}/queues/{queue.id}/messages").json["messages"]
    assert (message["contentEncoding"], base64.b64decode(message["content"])) == (
        "base64",
        b"\xff\x00",
    )


@pytest.mark.also_through_a_node
def test_a_message_passes_between_the_protocols_when_it_is_returned(channel, queue):
    queue.put("m")
    leased, consumer = queue.get_one(), channel.consume()
    consumer.expect()
    queue.release(leased)
    assert consumer.expect("m")[0].redelivered
    channel.close()
    assert queue.get_one().delivery_count == 3


def test_rest_publishes_tags_and_takes_any(channel, sdk):
    channel.declare(tag_header="tag")
    queue = sdk.find_queue("q")
    queue.put(entry("one", tag="tag1"), entry("two", tag="tag2"))
    channel.consume(tag="tag2-9f2c").expect("two")
    assert queue.contents() == ["one"]


def test_headers_are_filtered_into_groups(channel, queue, europe):
    channel.confirm_delivery()
    for region in ("eu", "us"):
        channel.send(region, headers={"region": region})
    assert (europe.contents(), queue.contents()) == (["eu"], ["eu", "us"])


@pytest.mark.parametrize("by", ["queue name", "group name", "group id"])
def test_consuming_from_a_group(channel, queue, europe, by):
    queue.put(entry("us", region="us"), entry("eu", region="eu"))
    if by == "queue name":
        consumer = channel.consume("q/europe", ack_each=True)
    else:
        group = "europe" if by == "group name" else europe.id
        consumer = channel.consume(consumer_group=group, ack_each=True)
    consumer.expect("eu")
    assert europe.ledger() == {"accepted": 1, "deleted": 1}
    assert channel.drain() == ["us", "eu"]


def test_counts_get_and_purge_mean_the_named_group(channel, queue, europe):
    channel.send("a", "b", headers={"region": "eu"})
    channel.send("c")
    assert (channel.count("q"), channel.declare("q/europe").message_count) == (3, 2)
    assert channel.get("q/europe").body == "a"
    assert channel.queue_purge("q").method.message_count == 3
    assert channel.queue_purge("q/europe").method.message_count == 1


def test_a_queue_of_that_very_name_wins_over_a_group(channel, sdk, queue, europe):
    sdk.create_queue("q/europe").put("queue")
    queue.put(entry("group", region="eu"))
    assert channel.drain("q/europe") == ["queue"]


def test_a_group_is_not_deleted_as_a_queue(channel, europe):
    with channel.refused(406, "fanq group delete"):
        channel.queue_delete("q/europe")


def test_an_unknown_group(wire, queue):
    wire.refuses([Basic.Consume(queue="q/asia")], "channel 404 asia")
    wire.refuses([Basic.Consume(queue="q", arguments=x(consumer_group="asia"))], "channel 404 asia")


@pytest.mark.parametrize("deleted", ["group", "queue"])
def test_deleting_over_rest_cancels_consumers(wire, queue, europe, deleted):
    wire.call(Basic.Consume(queue="q/europe", consumer_tag="c"))
    (europe if deleted == "group" else queue).destroy()
    assert wire.expect("Basic.Cancel")[0].consumer_tag == "c"


def test_a_message_that_no_group_takes_is_confirmed_and_counted(channel, queue, europe):
    queue.primary.update(is_enabled=False)
    channel.confirm_delivery()
    channel.basic_publish("", "q", b"m", mandatory=True)
    assert queue.dropped() == 1


def test_a_length_limit_applies_to_each_group(channel, sdk):
    channel.declare(max_length=1, overflow="reject-publish")
    queue = sdk.find_queue("q")
    queue.update(capabilities=[groups_capability()])
    queue.add_group("europe", ':region = "eu"')
    channel.confirm_delivery()
    channel.send("a", headers={"region": "eu"})
    assert channel.drain() == ["a"]
    with pytest.raises(NackError):
        channel.send("b", headers={"region": "eu"})
    assert (channel.drain(), channel.drain("q/europe")) == (["b"], ["a"])


@pytest.mark.parametrize(("maximum", "dead"), [(5, ["m"]), (0, [])])
def test_a_rejected_message_is_kept_if_the_group_has_a_maximum(server, channel, sdk, maximum, dead):
    queue = sdk.create_queue("q", dead_letter_queue_delivery_count=maximum)
    queue.put("m")
    channel.basic_reject(channel.get().delivery_tag, requeue=False)
    assert channel.count() == 0
    assert queue.dlq.contents() == dead
    assert server.metrics().value("fanq_discarded_total", group_id=queue.id) == 1 - len(dead)


def test_an_exclusive_queue_s_messages_are_its_connection_s_alone(server, channel, sdk):
    channel.declare(exclusive=True, durable=False)
    queue = sdk.find_queue("q")
    queue.put("secret")
    for attempt in (queue.get, queue.dlq.get, queue.purge, queue.destroy):
        with refused(409, "Conflict", "exclusive"):
            attempt()
    for command in ("receive q", "peek q", "group create q copy --backfill"):
        result = server.cli(*command.split())
        assert (result.returncode, result.stdout) == (1, ""), result
        assert "exclusive" in result.stderr
    assert queue.counts() == (1, 0, 0)
    assert channel.drain() == ["secret"]


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("x-consumer-group-id", "x-consumer-group"),
        ("group", "x-consumer-group"),
        ("selector", "x-filter"),
        ("x-tag", "x-tags"),
    ],
)
def test_a_misspelt_argument_consumes_nothing(channel, queue, europe, given, meant):
    queue.put("the primary's")
    with channel.refused(406, f"write {meant}"):
        channel.basic_consume("q", print, True, arguments={given: "europe"})
    assert queue.contents() == ["the primary's"]
