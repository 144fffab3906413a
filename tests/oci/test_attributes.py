"""What a message says comes out as it went in: long numbers, and whether its body is binary."""

import json
from decimal import Decimal

import pika
import pytest

from tests.harness.sdk import API, entry, invalid

MARK = "x-fanq-content-encoding"
LONG = "123456789012345678901234"
NUMBERS = [
    "7",
    "-9223372036854775809",
    "18446744073709551615",
    "18446744073709551616",
    "100000000000000000000000",
    LONG,
    "9" * 400,
    "19.99",
    "40.0",
    "0.1234567890123456789012345",
    "9007199254740993.0",
    "1.2345678901234567e18",
    "1e-400",
    "-1E+400",
]


@pytest.fixture
def server(start_server):
    return start_server(listen=["amqp"])


def put_json(queue, attributes):
    """`attributes` is JSON text, since an encoder would do its own rounding."""
    body = '{"messages": [{"content": "a", "metadata": {"customProperties": @}}]}'
    path = f"{API}/queues/{queue.id}/messages"
    return queue.sdk.server.request("POST", path, body.replace("@", attributes).encode())


@pytest.mark.parametrize("way", ["rest", "lines", "array"])
def test_no_number_is_rounded(server, queue, way):
    attributes = "{" + ", ".join(f'"{at}" : {it} ' for at, it in enumerate(NUMBERS)) + "}"
    if way == "rest":
        assert put_json(queue, attributes).status == 200
    else:
        line = f'{{"content": "a", "attributes": {attributes}}}'
        sent = server.cli("send", queue.id, stdin=line if way == "lines" else f"[{line}]")
        assert sent.returncode == 0, sent.stderr
    got = queue.get_one().metadata.custom_properties
    assert [Decimal(got[str(at)]) for at in range(len(NUMBERS))] == list(map(Decimal, NUMBERS))


def test_filters_tell_a_long_number_from_its_neighbours(server, fanout):
    filters = {
        f":n = {LONG}": True,
        f':n = "{LONG}"': True,
        f":n = {int(LONG) + 1}": False,
        f":n > {int(LONG) - 1} AND :n < {int(LONG) + 1}": True,
    }
    groups = {it: fanout.add_group(f"g{at}", it) for at, it in enumerate(filters)}
    assert put_json(fanout, f'{{"n": {LONG}}}').status == 200
    assert {it: bool(group.get()) for it, group in groups.items()} == filters
    path = f"/v1/queues/{fanout.id}/actions/explain"
    explained = server.request("POST", path, {"attributes": {"n": int(LONG)}}).json["groups"]
    assert {it["filter"]: it["receives"] for it in explained[1:]} == filters


def test_a_number_keeps_its_type_for_amqp_where_one_holds_it(channel, queue):
    put_json(queue, f'{{"count": 7, "long": {LONG}}}')
    _, properties, _ = channel.basic_get("orders")
    assert properties.headers == {"count": 7, "long": LONG}


def test_text_with_escapes_comes_back_and_half_a_character_is_refused(queue):
    attributes = {"plain": "é", "escaped": 'a"\\\n😀', "empty": "", "customProperties": "1"}
    assert put_json(queue, json.dumps({**attributes, "absent": None})).status == 200
    assert queue.get_one().metadata.custom_properties == attributes
    for bad in ['"\\ud800"', '"\n"', "01", "[" * 100_000 + "]" * 100_000]:
        assert put_json(queue, f'{{"k": {bad}}}').status == 400


def publish(channel, body, **headers):
    channel.basic_publish("", "orders", body, pika.BasicProperties(headers=headers))


def test_the_sdk_tells_a_binary_body_from_its_base64_and_can_put_both_again(channel, queue):
    channel.confirm_delivery()
    for body in (b"\xff\x00", b"/wA="):
        publish(channel, body, team="a")
    received = [(it.content, it.metadata.custom_properties) for it in queue.get()]
    assert received == [("/wA=", {"team": "a", MARK: "base64"}), ("/wA=", {"team": "a"})]
    queue.put(*(entry(content, **properties) for content, properties in received))
    for sent in (b"\xff\x00", b"/wA="):
        _, properties, body = channel.basic_get("orders")
        assert (body, properties.headers) == (sent, {"team": "a"})


def test_an_applications_header_cannot_pass_for_the_mark(server, channel, queue):
    channel.confirm_delivery()
    publish(channel, b"/wA=", **{MARK: "base64"})
    publish(channel, b"\xff\x00", **{MARK: "gzip"})
    peeked = server.request("GET", f"/v1/queues/{queue.id}/messages").json["items"]
    assert [message["attributes"] for message in peeked] == [{}, {}]
    text, binary = queue.get()
    assert (text.metadata, binary.metadata.custom_properties) == (None, {MARK: "base64"})
    with invalid("another name"):
        queue.put(entry("text", **{MARK: "gzip"}))
    with invalid(f"leave {MARK} out"):
        queue.put(entry("a reply", **{MARK: "base64"}))


def test_the_command_line_shows_the_mark_once(server, queue):
    queue.put(entry("/wA=", **{MARK: "base64"}))
    printed = json.loads(server.cli("receive", queue.id, "--json").stdout)
    assert (printed["contentEncoding"], printed["attributes"]) == ("base64", {})
