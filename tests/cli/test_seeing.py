"""`fanq explain`, `filter check`, `peek`, `top` and `redrive`."""

import json
import os
import pty
import select
import signal
import termios

import pytest

from tests.harness import eventually

from .support import Commands


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def peek(fanq, *args):
    return [json.loads(line) for line in fanq("peek", *args, "--json").splitlines()]


def peeked(fanq, *args):
    return [message["content"] for message in peek(fanq, *args)]


def test_explain_gives_each_groups_reason_and_agrees_with_a_send(fanq):
    groups = {"big": ":team AND :amount > 100", "eu": ":region = 'eu'", "exec": ":team = 'exec'"}
    for name, source in groups.items():
        fanq("group", "create", "orders", name, "--filter", source)
    fanq("group", "update", "orders", "primary", "--disable")
    fanq.server.restart(crash=True)
    attributes = ["-a", "team=exec", "-a", "amount=1,000\x1b[2J", "-a", "Region=eu"]
    assert lines(fanq("explain", "orders", *attributes)) == [
        "GROUP GETS-IT WHY",
        "primary no the group is disabled",
        r'big no :amount > 100 is false: amount is "1,000\u{1b}[2J"',
        "hint for amount: the value is no number; a number looks like 40, -4.5 or 1e3",
        "eu no :region = 'eu' is false: region is missing",
        'hint for region: the message has "Region", and keys are case-sensitive',
        """exec yes :team = 'exec' is true: team is "exec\"""",
    ]
    fanq("send", "orders", "job", *attributes)
    assert [fanq.contents("orders", "--group", name) for name in groups] == [[], [], ["job"]]
    assert "would be dropped" in fanq.server.cli("explain", "orders").stderr
    assert fanq.json("explain", "orders")["outcome"] == "dropped"


def test_filter_check_counts_each_stored_message_once(fanq):
    fanq("group", "create", "orders", "audit")
    for amount in "1234":
        fanq("send", "orders", f"order {amount}", "-a", f"amount={amount}")
    fanq.server.restart(crash=True)
    assert lines(fanq("filter", "check", ":amount > 1", "--queue", "orders", "-n", "2")) == [
        "The filter is valid.",
        "It matches 3 of 4 stored messages.",
        "",
        "ID ATTRIBUTES CONTENT",
        "2 amount=2 order 2",
        "3 amount=3 order 3",
    ]


def test_filter_check_warns_of_nonsense_and_fails_on_an_error(start_server):
    server = start_server("--oci-limits")
    warned = server.cli("filter", "check", ":a = 1 AND :a = 2")
    assert warned.returncode == 0
    assert warned.stderr.startswith("warning: the filter can never match")
    broken = server.cli("filter", "check", "region = 1")
    assert (broken.returncode, broken.stdout) == (1, "")
    assert "^^^^^^" in broken.stderr
    as_json = server.cli("filter", "check", "region = 1", "--json")
    assert (as_json.returncode, json.loads(as_json.stdout)["error"]["end"]) == (1, 6)
    assert "--oci-limits" in Commands(server).refusal("filter", "check", ":a IN (1)")


def test_peek_prints_what_receive_would_and_takes_nothing(fanq):
    fanq("send", "orders", 'größe\n"\x1b', "-a", "k=v", "--channel", "c")
    [seen] = peek(fanq, "orders")
    assert lines(fanq("peek", "orders"))[1] == r'1 waiting 0 c k=v größe\n"\u{1b}'
    fanq.server.restart(crash=True)
    assert seen.pop("state") == "waiting"
    assert fanq.receive("orders") == [{**seen, "deliveryCount": 1}]
    assert fanq("peek", "orders") == ""


def test_peek_goes_through_every_page_or_says_where_to_continue(fanq):
    contents = [str(number) for number in range(1005)]
    fanq.fill("orders", contents)
    assert peeked(fanq, "orders") == contents
    assert "--after 2." in fanq.server.cli("peek", "orders", "-n", "2").stderr
    assert peeked(fanq, "orders", "-n", "2", "--after", "2") == ["2", "3"]


def test_dead_letters_say_why_and_return_to_their_group_alone(fanq):
    fanq("group", "create", "orders", "eu", "--max-deliveries", "1")
    for body in "ab":
        fanq("send", "orders", body, "-a", f"k={body}")
    eu = ["orders", "--group", "eu"]
    fanq("receive", *eu, "--no-ack", "--visibility", "1s")
    eventually(lambda: len(peek(fanq, *eu, "--dead")) == 2, "two dead letters")
    dead = peek(fanq, *eu, "--dead")
    fanq.server.restart()
    assert peek(fanq, *eu, "--dead") == dead
    assert f"died {dead[0]['death']['time']} (delivery_limit)" in fanq("peek", *eu, "--dead")
    assert 'The group "eu" has 2' in fanq.server.cli("redrive", "orders").stderr

    assert fanq.json("redrive", *eu, "--filter", ":k = 'b'") == {"moved": 1, "stayed": 1}
    fanq.server.restart(crash=True)
    assert [(m["content"], m["deliveryCount"]) for m in fanq.receive(*eu)] == [("b", 1)]
    assert peeked(fanq, *eu, "--dead") == ["a"]
    assert fanq.contents("orders") == ["a", "b"]


def test_top_prints_once_into_a_pipe(fanq):
    fanq("queue", "create", "other")
    fanq.fill("orders", list("abc"))
    fanq("receive", "orders", "--no-ack", "-n", "1")
    fanq.server.restart()
    header, row = lines(fanq("top", "orders"))
    shown = dict(zip(header.split(), row.split(), strict=True))
    assert (shown["GROUP"], shown["WAITING"], shown["IN-FLIGHT"]) == ("primary", "2", "1")
    assert (shown["IN/S"], shown["OLDEST"][-1]) == ("0", "s")


def test_top_measures_rates(fanq):
    with fanq.spawn("top", "--json", "--count", "4") as top:
        top.stdout.readline()
        fanq("send", "orders", "job")
        groups = [json.loads(line)["queues"][0]["groups"][0] for line in top.stdout]
    assert [group["acceptedPerSecond"] > 0 for group in groups].count(True) == 1


@pytest.fixture
def terminal():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (5, 120))
    yield ours, theirs
    os.close(ours)
    os.close(theirs)


def test_top_redraws_a_terminal_within_its_height_unless_once(fanq, terminal):
    ours, theirs = terminal
    for name in "abcd":
        fanq("group", "create", "orders", name)
    with fanq.spawn("top", "--once", stdout=theirs) as top:
        assert top.wait(timeout=20) == 0
    assert b"\x1b" not in os.read(ours, 65536)
    with fanq.spawn("top", stdout=theirs) as top:
        shown = b""
        while shown.count(b"\x1b[2J") < 2:
            assert select.select([ours], [], [], 20)[0]
            shown += os.read(ours, 65536)
        top.send_signal(signal.SIGINT)
        assert top.wait(timeout=20) == 0
    frame = shown.split(b"\x1b[2J")[1]
    assert frame.count(b"\n") == 4
    assert b"3 more lines" in frame


def test_bad_input_is_refused_with_its_cause(subtests, fanq):
    for command, status, word in [
        ("explain order", 1, 'did you mean "orders"'),
        ("explain orders -a k", 2, "KEY=VALUE"),
        ("explain orders -a k=1 -a k=2", 1, "twice"),
        (f"explain orders -a {'k' * 256}=1", 1, "255 bytes"),
        ("filter check :a --queue absent", 1, "no queue"),
        ("filter check :a -n 1", 2, "--queue"),
        ("peek orders --group absent", 1, "no group"),
        ("peek orders --filter :a=", 1, "column"),
        ("peek orders --dead --unmatched", 2, "--unmatched"),
        ("peek orders -n 0", 2, "--limit"),
        ("redrive orders --unmatched --group g", 2, "--group"),
        ("top --interval 0", 2, "at least 1s"),
        ("top --cell absent", 1, "no cell"),
    ]:
        with subtests.test(command[:60]):
            result = fanq.server.cli(*command.split())
            assert (result.returncode, result.stdout) == (status, "")
            assert word in result.stderr


def test_unmatched_messages_are_seen_and_rescued_once_a_group_wants_them(fanq):
    fanq("group", "create", "orders", "eu", "--filter", ":region = 'EU'")
    fanq("group", "update", "orders", "primary", "--disable")
    fanq("queue", "update", "orders", "--keep-unmatched")
    assert fanq.json("explain", "orders", "-a", "region=eu")["outcome"] == "kept"
    for body, region in [("a", "eu"), ("b", "us"), ("c", "eu")]:
        fanq("send", "orders", body, "-a", f"region={region}", "-a", f"k={body}")
    fanq.server.restart(crash=True)
    assert peeked(fanq, "orders", "--unmatched") == ["a", "b", "c"]
    assert "2 of 3" in fanq("filter", "check", ":region = 'eu'", "--queue", "orders")
    assert lines(fanq("top"))[-2:] == ["QUEUE UNMATCHED-KEPT DROPPED", "orders 3 0"]
    redrive = ["redrive", "orders", "--unmatched"]
    assert fanq.json(*redrive) == {"moved": 0, "stayed": 3}

    fanq("group", "update", "orders", "eu", "--filter", ":region = 'eu'")
    assert fanq.json(*redrive, "--filter", ":k = 'c'") == {"moved": 1, "stayed": 2}
    assert fanq.json(*redrive) == {"moved": 1, "stayed": 1}
    fanq.server.restart(crash=True)
    assert fanq.contents("orders", "--group", "eu") == ["a", "c"]
    assert peeked(fanq, "orders", "--unmatched") == ["b"]


def test_what_peek_prints_can_be_sent_again(fanq):
    fanq("queue", "create", "copy")
    fanq("send", "orders", "later", "-a", "k=v", "--delay", "1h")
    assert "delayed until" in fanq("peek", "orders")
    sent = fanq.server.cli("send", "copy", stdin=fanq("peek", "orders", "--json"))
    assert sent.returncode == 0, sent.stderr
    assert [(m["content"], m["attributes"]["k"]) for m in peek(fanq, "copy")] == [("later", "v")]
