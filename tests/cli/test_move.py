"""`fanq move`."""

import json

import pytest

from tests.harness import eventually

pytestmark = pytest.mark.also_through_a_node


def peek(fanq, *args):
    return [json.loads(line) for line in fanq("peek", *args, "--json").splitlines()]


def peeked(fanq, *args):
    return [message["content"] for message in peek(fanq, *args)]


@pytest.fixture
def fanq(fanq):
    fanq("queue", "create", "parked")
    return fanq


def test_matching_messages_leave_one_group_and_reach_the_other_queues_groups(fanq):
    fanq("group", "create", "orders", "billing")
    fanq("group", "create", "parked", "big", "--filter", ":amount > 1")
    for amount in "0123":
        fanq("send", "orders", amount, "-a", f"amount={amount}", "--channel", "c")
    move = ["move", "orders", "parked", "--group", "billing", "--filter", ":amount > 0"]
    assert fanq(*move, "--dry-run") == 'Would move 3 messages to "parked".\n'
    assert peeked(fanq, "parked") == []
    assert fanq(*move) == 'Moved 3 messages to "parked".\n'
    fanq.server.restart(crash=True)
    assert peeked(fanq, "orders", "--group", "billing") == ["0"]
    assert peeked(fanq, "orders") == ["0", "1", "2", "3"]
    assert peeked(fanq, "parked", "--group", "big") == ["2", "3"]
    moved = [(it["content"], it["attributes"], it["channelId"]) for it in peek(fanq, "parked")]
    assert moved == [(amount, {"amount": amount}, "c") for amount in "123"]


def test_a_moved_message_is_no_repeat_and_keeps_only_what_is_left_of_its_delay(fanq):
    fanq("send", "parked", "first", "--dedup-id", "same")
    fanq("send", "orders", "second", "--dedup-id", "same")
    fanq("send", "orders", "due", "--delay", "500ms")
    fanq("send", "orders", "later", "--delay", "1h")
    eventually(lambda: peek(fanq, "orders")[1]["state"] == "waiting", "the delay")
    due_at = peek(fanq, "orders")[2]["visibleAfter"]
    fanq("move", "orders", "parked")
    moved = [(it["content"], it.get("visibleAfter")) for it in peek(fanq, "parked")]
    assert moved == [("first", None), ("second", None), ("due", None), ("later", due_at)]


def test_dead_letters_and_unmatched_messages_move_too(fanq):
    fanq("queue", "update", "orders", "--max-deliveries", "1", "--keep-unmatched")
    fanq("send", "orders", "dead")
    fanq("receive", "orders", "--no-ack", "--visibility", "1s")
    fanq("group", "update", "orders", "primary", "--disable")
    fanq("send", "orders", "unmatched")
    eventually(lambda: peek(fanq, "orders", "--dead"), "a dead letter")
    for side in ["--dead", "--unmatched"]:
        assert fanq.json("move", "orders", "parked", side)["moved"] == 1
        assert peek(fanq, "orders", side) == []
    assert fanq.contents("parked") == ["dead", "unmatched"]


def test_what_is_in_flight_or_would_be_dropped_stays_and_is_reported(fanq):
    fanq("group", "create", "parked", "eu", "--filter", ":region = 'eu'")
    fanq("group", "update", "parked", "primary", "--disable")
    for content, region in [("held", "eu"), ("nobody's", "us"), ("taken", "eu")]:
        fanq("send", "orders", content, "-a", f"region={region}")
    fanq("receive", "orders", "-n", "1", "--no-ack")
    result = fanq.server.cli("move", "orders", "parked")
    assert result.stdout == 'Moved 1 message to "parked".\n'
    assert "1 message in flight" in result.stderr
    assert '1 message that no group of "parked" takes' in result.stderr
    assert peeked(fanq, "orders") == ["held", "nobody's"]


@pytest.mark.parametrize("overflow", ["drop-head", "reject-publish"])
def test_a_full_queue_stops_a_move_and_loses_nothing(fanq, overflow):
    fanq("queue", "update", "parked", "--max-length", "3", "--overflow", overflow)
    fanq("send", "parked", "own")
    fanq.fill("orders", list("abcde"))
    assert fanq.json("move", "orders", "parked", "--dry-run")["moved"] == 2
    result = fanq.server.cli("move", "orders", "parked")
    assert (result.returncode, result.stdout) == (1, 'Moved 2 messages to "parked".\n')
    assert "x-max-length" in result.stderr
    assert (peeked(fanq, "parked"), peeked(fanq, "orders")) == (["own", "a", "b"], list("cde"))


def test_a_bad_name_or_filter_moves_nothing(fanq):
    fanq("cell", "create", "other")
    fanq("queue", "create", "far", "--cell", "other")
    fanq("send", "orders", "stays")
    far = fanq.json("queue", "show", "far")["id"]
    for args, cause in [
        (["parkd"], '"parked"'),
        (["parked", "--filter", ""], "blank"),
        (["orders"], "two queues"),
        (["far"], "cell"),
        ([far], "cell"),
        (["parked", "--group", "nobody"], "no group"),
    ]:
        assert cause in fanq.refusal("move", "orders", *args), args
    assert fanq.server.cli("move", "orders", "parked", "--filter", ":a ==").returncode == 1
    assert peeked(fanq, "orders") == ["stays"]


def test_what_follows_a_message_in_flight_in_an_ordered_channel_stays_with_it(fanq):
    for queue in "orders", "parked":
        fanq("queue", "update", queue, "--ordered")
    for content, channel in [("a0", "a"), ("b0", "b"), ("a1", "a")]:
        fanq("send", "orders", content, "--channel", channel)
    fanq("receive", "orders", "--channel", "a", "-n", "1", "--no-ack")
    assert fanq.json("move", "orders", "parked")["stayed"] == 2
    assert (peeked(fanq, "orders"), peeked(fanq, "parked")) == (["a0", "a1"], ["b0"])


def test_what_would_expire_on_arrival_stays(fanq):
    fanq("queue", "update", "parked", "--message-ttl", "0")
    fanq("send", "orders", "precious")
    assert "TTL of 0" in fanq.server.cli("move", "orders", "parked").stderr
    assert peeked(fanq, "orders") == ["precious"]


def test_a_full_store_of_unmatched_messages_is_named(fanq):
    fanq("queue", "update", "parked", "--keep-unmatched", "--max-unmatched-bytes", "1KiB")
    fanq("group", "create", "parked", "nobody", "--filter", ":never")
    fanq("group", "update", "parked", "primary", "--disable")
    fanq("send", "orders", "x" * 2000)
    assert "max-unmatched-bytes" in fanq.server.cli("move", "orders", "parked").stderr
