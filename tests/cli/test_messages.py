"""`fanq send` and `fanq receive`."""

import json
import os
import signal
import time

import pytest

from tests.harness import eventually

from .support import Commands


def test_a_message_comes_back_as_it_was_sent_and_is_then_gone(fanq):
    body = '{"note": "größe\n\t\\"}'
    flags = ["-a", "query=a=b,c", "-a", "empty=", "--channel", "tenant 7"]
    sent = fanq.json("send", "orders", body, *flags)
    [message] = fanq.receive("orders")
    assert message.pop("createdAt")
    assert message == {
        **sent,
        "content": body,
        "attributes": {"query": "a=b,c", "empty": ""},
        "channelId": "tenant 7",
        "deliveryCount": 1,
    }
    assert fanq.counts("orders") == (0, 0)
    assert fanq("receive", "orders") == ""


@pytest.mark.parametrize(
    "flags",
    [[], ["--oci-limits"], ["--max-batch-messages", "5"]],
    ids=["default", "oci", "small-batches"],
)
def test_receive_prints_all_that_is_there_whatever_the_batch_limit(start_server, flags):
    fanq = Commands(start_server(*flags))
    fanq("queue", "create", "orders")
    contents = [str(number) for number in range(250)]
    fanq.fill("orders", contents)
    assert fanq.contents("orders") == contents


def test_a_throttled_command_waits_its_turn(start_server):
    fanq = Commands(start_server("--max-requests-per-second", "1"))
    fanq("queue", "create", "orders")
    for body in "ab":
        fanq("send", "orders", body)
    assert fanq.contents("orders") == ["a", "b"]


def test_limit_and_channel_leave_the_rest_untouched(fanq):
    for body, channel in ["1a", "2b", "3b", "4b"]:
        fanq("send", "orders", body, "--channel", channel)
    assert fanq.contents("orders", "--channel", "b", "--limit", "2") == ["2", "3"]
    rest = sorted((m["content"], m["deliveryCount"]) for m in fanq.receive("orders"))
    assert rest == [("1", 1), ("4", 1)]


def test_no_ack_leaves_a_message_to_come_back_and_then_to_die(fanq):
    fanq("queue", "update", "orders", "--max-deliveries", "2")
    fanq("send", "orders", "poison")
    for delivery in (1, 2):
        flags = ["--no-ack", "--visibility", "1", "--wait", "10", "--limit", "1"]
        [message] = fanq.receive("orders", *flags)
        assert message["deliveryCount"] == delivery
        assert message["receipt"]
    assert fanq.contents("orders", "--dead", "--wait", "10") == ["poison"]
    assert fanq.contents("orders", "--dead") == []


def test_no_ack_prints_each_message_once_to_a_reader_slower_than_the_lease(fanq):
    contents = [f"{number:04}" * 500 for number in range(150)]
    fanq.fill("orders", contents)
    with fanq.spawn("receive", "orders", "--no-ack", "--visibility", "1", "--json") as process:
        first = process.stdout.readline()
        # The first batch does not fit in the pipe, so its leases run out while it is printed.
        eventually(lambda: fanq.counts("orders") == (150, 0), "the leases to lapse")
        assert [json.loads(line)["content"] for line in [first, *process.stdout]] == contents
        assert process.wait() == 0


def test_wait_gives_up_after_its_time(fanq):
    started = time.monotonic()
    assert fanq.contents("orders", "--wait", "1s") == []
    assert 1 <= time.monotonic() - started < 15


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_follow_prints_each_arrival_until_a_signal(fanq, how):
    with fanq.spawn("receive", "orders", "--follow", "--json") as process:
        for body in ("first", "second"):
            fanq("send", "orders", body)
            assert json.loads(process.stdout.readline())["content"] == body
        process.send_signal(how)
        assert process.wait(timeout=15) == 0
    assert fanq.counts("orders") == (0, 0)


@pytest.mark.parametrize("command", [["receive", "orders"], ["queue", "list"]])
def test_a_closed_pipe_ends_a_command_quietly_and_loses_nothing(fanq, command):
    fanq.fill("orders", ["a", "b"])
    reader, writer = os.pipe()
    os.close(reader)
    with fanq.spawn(*command, stdout=writer) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert fanq.contents("orders") == ["a", "b"]


def test_a_pipe_that_closes_midway_deletes_only_what_was_written(fanq):
    too_large_for_a_pipe = "x" * 2_000_000
    fanq.fill("orders", ["read", too_large_for_a_pipe, "unread"])
    with fanq.spawn("receive", "orders", "--json") as process:
        assert json.loads(process.stdout.readline())["content"] == "read"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert fanq.contents("orders") == [too_large_for_a_pipe, "unread"]


def test_control_characters_never_reach_a_table(fanq):
    noisy = "a\x1b[2J\r\n\x07\x9b\u202eb"
    escaped = r"a\u{1b}[2J\r\n\u{7}\u{9b}\u{202e}b"
    fanq("send", "orders", noisy, "-a", f"{noisy}={noisy}")
    _header, row = fanq("receive", "orders").splitlines()
    assert row.split()[-2:] == [f"{escaped}={escaped}", escaped]
