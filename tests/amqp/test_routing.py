"""Which queues get a message."""

import pytest

from .tables import rows

KEYS = ["", ".", "a", "a.", "a*", "ab", "b", "a.b", "a..b", "a.x.b", "a.x.y.b"]


def test_direct_fanout_and_default(channel):
    for queue in ("q", "r"):
        channel.bound("amq.direct", f"to {queue}", queue)
        channel.bound("amq.fanout", "ignored", queue)
    channel.send("direct", key="to q", exchange="amq.direct")
    channel.send("nobody", key="q", exchange="amq.direct")
    channel.send("fanout", exchange="amq.fanout")
    channel.send("default", key="r")
    assert (channel.drain("q"), channel.drain("r")) == (["direct", "fanout"], ["fanout", "default"])


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("", [""]),
        ("#", KEYS),
        ("#.#", KEYS),
        ("*", ["a", "a*", "ab", "b"]),
        ("*.#", KEYS[1:]),
        ("*.*", [".", "a.", "a.b"]),
        ("a*", ["a*"]),
        ("a.b", ["a.b"]),
        ("a.*", ["a.", "a.b"]),
        ("a.#", ["a", "a.", "a.b", "a..b", "a.x.b", "a.x.y.b"]),
        ("#.b", ["b", "a.b", "a..b", "a.x.b", "a.x.y.b"]),
        ("a.*.b", ["a..b", "a.x.b"]),
        ("a.#.b", ["a.b", "a..b", "a.x.b", "a.x.y.b"]),
    ],
)
def test_topic(channel, pattern, matches):
    channel.bound("amq.topic", pattern)
    for key in KEYS:
        channel.send(key, key=key, exchange="amq.topic")
    assert channel.drain() == matches


@pytest.mark.fanq_only
def test_a_pattern_of_many_wildcards_does_not_stall_routing(channel):
    channel.bound("amq.topic", "#.a." * 40 + "b")
    for last in "ab":
        channel.send(last, key="a." * 120 + last, exchange="amq.topic")
    assert channel.drain() == ["b"]


HEADERS = {
    "none": None,
    "a": {"a": 1},
    "text": {"a": "1"},
    "ab": {"a": 1, "b": "two"},
    "b": {"b": "two"},
    "x": {"x-c": 3},
    "ax": {"a": 1, "x-c": 3},
}


@rows(
    ("binding", "matches"),
    {
        "all by default": ({"a": 1, "b": "two"}, "ab"),
        "all": ({"x-match": "all", "a": 1, "x-c": 3}, "a ab ax"),
        "any": ({"x-match": "any", "a": 1, "b": "two", "x-c": 3}, "a ab b ax"),
        "all-with-x": ({"x-match": "all-with-x", "a": 1, "x-c": 3}, "ax"),
        "any-with-x": ({"x-match": "any-with-x", "b": "two", "x-c": 3}, "ab b x ax"),
        "all of nothing": ({"x-match": "all"}, " ".join(HEADERS)),
        "any of nothing": ({"x-match": "any"}, ""),
        "presence": ({"a": None}, "a text ab ax"),
        "text is no number": ({"a": "1"}, "text"),
    },
)
def test_headers(channel, binding, matches):
    channel.bound("amq.headers", arguments=binding)
    for name, headers in HEADERS.items():
        channel.send(name, exchange="amq.headers", headers=headers)
    assert channel.drain() == matches.split()


def test_many_paths_and_a_cycle_give_one_copy(channel):
    channel.exchange_declare("x", "topic")
    channel.exchange_declare("y", "fanout", internal=True)
    channel.exchange_bind("y", "x", "#")
    channel.exchange_bind("x", "y")
    for exchange, key, queue in [("x", "#", "q"), ("x", "*", "q"), ("y", "", "q"), ("y", "", "r")]:
        channel.bound(exchange, key, queue)
    channel.send("m", key="key", exchange="x")
    message = channel.get("r")
    assert (message.exchange, message.routing_key) == ("x", "key")
    assert (channel.drain("q"), channel.drain("r")) == (["m"], [])
    channel.exchange_unbind("y", "x", "#")
    channel.send("m", key="key", exchange="x")
    assert (channel.drain("q"), channel.drain("r")) == (["m"], [])


def test_an_alternate_exchange_gets_what_was_not_routed(channel):
    channel.confirm_delivery()
    channel.exchange_declare("x", arguments={"alternate-exchange": "y"})
    channel.bound("x", "known")
    channel.send("no alternate yet", key="unknown", exchange="x")
    channel.exchange_declare("y", "fanout")
    channel.bound("y", queue="r")
    for key in ("known", "unknown"):
        # pika raises if the message is returned.
        channel.basic_publish("x", key, key, mandatory=True)
    message = channel.get("r")
    assert (message.body, message.exchange, message.routing_key) == ("unknown", "x", "unknown")
    assert (channel.drain("q"), channel.drain("r")) == (["known"], [])


@pytest.mark.parametrize("exchange", ["", "amq.direct", "amq.topic"])
def test_cc_and_bcc_add_keys_and_bcc_is_hidden(channel, exchange):
    queues = ("q", "r", "dead")
    for queue in queues:
        channel.bound(exchange or "amq.fanout", queue, queue)
    channel.send("m", exchange=exchange, headers={"CC": ["r", "q"], "BCC": ["dead"], "a": 1})
    for queue in queues:
        message = channel.get(queue)
        assert (message.routing_key, message.message_count) == ("q", 0)
        assert message.headers == {"CC": ["r", "q"], "a": 1}
