"""Sending, subscribing and acknowledging, beside REST and AMQP."""

import time

import pytest

from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.sdk import entry

from .support import frame


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
def test_a_message_returns_on_nack_and_goes_on_ack(connect, queue, version):
    client, body = connect(version), bytes(range(256))
    client.send(f"{queue.id}/eu", body, team="exec")
    client.subscribe(queue.id, visibility=600)
    first = client.take()
    assert (first.body, first.headers["team"]) == (body, "exec")
    assert first.headers["destination"] == f"{queue.id}/eu"
    assert 500 < int(first.headers["visible-after"]) / 1000 - time.time() < 700
    assert int(first.headers["expire-after"]) > int(first.headers["visible-after"])
    client.settle("NACK", first)
    second = client.take()
    assert second.headers["oci-message-id"] == first.headers["oci-message-id"]
    assert second.headers["delivery-count"] == "2"
    client.settle("ACK", second)
    assert queue.counts() == (0, 0, 0)


@pytest.mark.also_through_a_node
def test_rest_and_amqp_share_the_queue(server, connect, queue, closing):
    client, channel = connect(), closing(Broker(server.ports["amqp"])).channel()
    text = {"note": "c:\\n\r\né"}
    client.send(f"{queue.id}/eu", "to rest", **text)
    message = queue.get_one()
    assert (message.metadata.channel_id, message.metadata.custom_properties) == ("eu", text)
    client.send(queue.id, "to amqp", team="exec")
    assert channel.get("orders").headers == {"team": "exec"}

    client.subscribe(queue.id)
    queue.put(entry("from rest", **text))
    assert client.take().headers["note"] == text["note"]
    channel.send("from amqp", key="orders", headers={"n": 7})
    assert client.take().headers["n"] == "7"


@pytest.mark.parametrize(
    ("version", "line"),
    [
        ("1.0", "k\\cx:a\\nack:b\\r\\\ufffd"),
        ("1.1", "k\\cx:a\\nack\\cb\r\\\\\ufffd"),
        ("1.2", "k\\cx:a\\nack\\cb\\r\\\\\ufffd"),
    ],
)
def test_an_attribute_cannot_become_a_header_of_ours(wire, queue, version, line):
    forged = dict.fromkeys(["ack", "content-length", " Destination", "message-id"], "forged")
    queue.put(entry("body", **forged, **{"k:x": "a\nack:b\r\\\0"}))
    client = wire(version)
    client.subscribe(queue.id)
    message = client.expect("MESSAGE")
    assert line in message.lines
    assert "forged" not in message.headers.values()
    assert len(message.lines) == len(message.headers)


def test_a_subscription_picks_by_group_channel_and_selector(wire, queue):
    group = queue.add_group("big", ":n > 1")
    client = wire()
    for channel, n in [("a", 1), ("b", 2), ("a", 3), ("a", 4)]:
        client.call("SEND", b"%d" % n, destination=f"{queue.id}/{channel}", n=n)
    client.subscribe(f"{queue.id}/a", consumer_group_id=group.id, selector=":n != 3")
    assert client.expect("MESSAGE").body == b"4"
    client.call("DISCONNECT")
    assert sorted(group.contents()) == ["2", "3"]


def test_dead_letters_can_be_subscribed_to(wire, queue):
    queue.update(dead_letter_queue_delivery_count=1)
    queue.put("poison")
    queue.release(queue.get_one())
    client = wire()
    client.subscribe(f"{queue.id}-dlq")
    client.call("ACK", id=client.expect("MESSAGE").headers["ack"])
    assert queue.dlq.counts() == (0, 0, 0)


def test_room_returns_on_ack_and_when_a_lease_lapses(wire, queue):
    queue.put("a", "b", "c")
    client = wire()
    client.subscribe(queue.id, prefetch_count=1, visibility=2)
    first = client.expect("MESSAGE")
    assert queue.counts()[:2] == (2, 1)
    client.call("ACK", id=first.headers["ack"])
    late, again = client.expect("MESSAGE"), client.expect("MESSAGE")
    assert (late.body, again.body, again.headers["delivery-count"]) == (b"b", b"b", "2")
    client.send("ACK", id=late.headers["ack"])
    client.send("ACK", id=late.headers["ack"], receipt="late")
    assert client.refused("no longer good").headers["receipt-id"] == "late"


def test_a_lease_outlives_its_subscription(wire, queue):
    queue.put("a", "b")
    client = wire()
    client.subscribe(queue.id)
    a, b = (client.expect("MESSAGE").headers["ack"] for _ in range(2))
    client.call("UNSUBSCRIBE", id="s")
    queue.put("c")
    client.call("ACK", id=a)
    client.call("DISCONNECT")
    assert queue.counts()[:2] == (1, 1)
    assert queue.delete_batch([b]).client_failures == 0


@pytest.mark.parametrize("flags", [("--oci-limits",)])
def test_pipelined_sends_are_confirmed_in_order_and_survive_a_crash(server, wire, queue):
    client, count, body = wire(), 2000, b"x" * 500
    sends = b"".join(frame("SEND", body, destination=queue.id, receipt=n) for n in range(count))
    client.write(sends + frame("BEGIN") + frame("SEND", destination=queue.id))
    assert [int(client.expect("RECEIPT").headers["receipt-id"]) for _ in range(count)] == [
        *range(count)
    ]
    client.refused(f"frame {count + 2}: transactions")
    server.restart(crash=True)
    assert queue.counts()[0] == count


@pytest.mark.parametrize("flags", [("--max-queue-bytes", "10")])
def test_a_refused_send_keeps_those_before_it_and_stops_those_after(wire, queue):
    client, bodies = wire(), [b"a", b"b" * 20, b"c"]
    client.write(b"".join(frame("SEND", it, destination=queue.id, receipt=it[0]) for it in bodies))
    assert client.expect("RECEIPT").headers["receipt-id"] == "97"
    assert client.refused("frame 3").headers["receipt-id"] == "98"
    assert queue.contents() == ["a"]


def test_a_client_that_does_not_read_is_given_little(wire, queue):
    client, sender = wire(), wire()
    client.subscribe(queue.id, prefetch_count=1000, visibility=600)
    for _ in range(48):
        sender.call("SEND", bytes(1 << 20), destination=queue.id, content_length=1 << 20)
    time.sleep(0.5)
    assert 0 < queue.counts()[1] < 24
    # It is still listened to.
    client.send("SEND", destination=queue.id)
    eventually(lambda: sum(queue.counts()[:2]) == 49, "the last SEND")
    assert sum(len(client.expect("MESSAGE").body) for _ in range(49)) == 48 << 20


def test_deleting_the_queue_ends_its_subscription(wire, queue):
    client = wire()
    client.subscribe(queue.id)
    queue.destroy()
    client.refused('subscription "s": there is no such queue')


def test_a_misspelt_group_or_selector_is_refused_and_takes_nothing(wire, queue):
    group = queue.add_group("audit")
    queue.put("job")
    for given, value, remedy in [
        ("consumerGroupId", group.id, "write consumer-group-id"),
        ("Consumer-Group-Id", group.id, "write consumer-group-id"),
        ("consumer-gruop-id", group.id, "write consumer-group-id"),
        ("x-consumer-group", "audit", "write consumer-group-id"),
        ("consumer-group-id", "", "is empty"),
        ("Selector", "NOT eu", "write selector"),
        ("selecter", "NOT eu", "write selector"),
        ("x-filter", "NOT eu", "write selector"),
        ("channelFilter", "a", "in destination"),
    ]:
        client = wire()
        headers = {"id": "s", "ack": "client-individual", given: value}
        client.send("SUBSCRIBE", destination=queue.id, **headers)
        client.refused(remedy)
    assert queue.counts() == (1, 0, 0)


def test_a_sends_headers_are_attributes_whatever_they_resemble(connect, queue):
    attributes = {"consumerGroupId": "a", "filter": "b", "n": "123456789012345678901234"}
    client = connect()
    client.send(queue.id, "job", **attributes)
    client.subscribe(queue.id, durable="true", selector=f":n = {attributes['n']}")
    assert attributes.items() <= client.take().headers.items()
