"""Every setting on every interface, changing live queues, and asking before messages go."""

import contextlib
import json
import os
import pty
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import eventually
from tests.harness.amqp import x

from .support import Commands

pytestmark = pytest.mark.also_through_a_node

# The flag's value, the field with its value, and the argument's value.
SETTINGS = {
    "retention": ("1h", "retentionInSeconds", 3600, 3_600_000),
    "visibility": ("2m", "visibilityInSeconds", 120, 120_000),
    "poll-timeout": ("3s", "timeoutInSeconds", 3, 3000),
    "max-deliveries": ("4", "deadLetterQueueDeliveryCount", 4, 4),
    "channel-limit": ("50", "channelConsumptionLimit", 50, 50),
    "tag-header": ("team", "tagHeader", "team", "team"),
    "tag-match": ("contains", "tagMatch", "contains", "contains"),
    "keep-unmatched": (True, "keepUnmatched", True, True),
    "max-unmatched-bytes": ("1KiB", "maxUnmatchedBytes", 1024, 1024),
    "dedup-window": ("7s", "dedupWindowInSeconds", 7, 7000),
    "ordered": (True, "ordered", True, True),
    "message-ttl": ("1500ms", "messageTtlInMilliseconds", 1500, 1500),
    "expires": ("1d", "expiresInMilliseconds", 86_400_000, 86_400_000),
    "max-length": ("9", "maxLength", 9, 9),
    "max-length-bytes": ("2KiB", "maxLengthBytes", 2048, 2048),
    "overflow": ("reject-publish", "overflow", "reject-publish", "reject-publish"),
    "dead-letter-exchange": ("failed", "deadLetterExchange", "failed", "failed"),
    "dead-letter-routing-key": ("k", "deadLetterRoutingKey", "k", "k"),
    "consumer-timeout": ("1m", "consumerTimeoutInMilliseconds", 60_000, 60_000),
}
FIELDS = {field: value for _, field, value, _ in SETTINGS.values()}
FLAGS = [f"--{name}" + ("" if row[0] is True else f"={row[0]}") for name, row in SETTINGS.items()]


@pytest.fixture
def server(start_server):
    return start_server(listen=["amqp"])


def settings_of(fanq, name):
    shown = fanq.json("queue", "show", name)
    return {field: shown[field] for field in FIELDS}


def peeked(fanq, *args):
    return [json.loads(line)["content"] for line in fanq("peek", *args, "--json").splitlines()]


def test_each_interface_sets_every_setting_and_a_crash_keeps_them(fanq, server, channel):
    fanq("queue", "create", "by-flags", *FLAGS)
    fanq("queue", "update", "orders", *FLAGS)
    assert server.request("POST", "/v1/queues", {"displayName": "by-json", **FIELDS}).status == 200
    keys = "".join(f"{name} = {json.dumps(row[0])}\n" for name, row in SETTINGS.items())
    assert server.cli("apply", "-", stdin=f"[queues.by-file]\n{keys}").returncode == 0
    channel.declare("by-amqp", **{name.replace("-", "_"): row[3] for name, row in SETTINGS.items()})
    server.restart(crash=True)
    for name in ("orders", "by-flags", "by-json", "by-file", "by-amqp"):
        assert settings_of(fanq, name) == FIELDS, name
    assert server.cli("apply", "-", stdin=fanq("export")).stdout == ""

    removals = "--retention=forever --max-length=none --no-ordered --no-dead-letter-routing-key"
    fanq("queue", "update", "orders", *removals.split())
    gone = {"retentionInSeconds": 0, "maxLength": None, "deadLetterRoutingKey": None}
    assert settings_of(fanq, "orders") == {**FIELDS, **gone, "ordered": False}


def test_clients_go_on_declaring_what_they_did(fanq, server, channel):
    declared = {"max_length": 100, "message_ttl": 60_000}
    channel.declare("q", **declared)
    fanq("queue", "update", "q", "--max-length=2", "--message-ttl=none", "--retention=1h")
    channel.declare("q", **declared)
    channel.send("a", "b", "c")
    assert channel.drain() == ["b", "c"]
    other = channel.sibling()
    with other.refused(406, "inequivalent arg 'x-max-length'"):
        other.declare("q", max_length=7, message_ttl=60_000)
    server.restart(crash=True)
    shown = fanq.json("queue", "show", "q")
    assert (shown["maxLength"], shown["amqp"]["arguments"]) == (2, x(**declared))
    assert 'declared = { message-ttl = "1m", max-length = 100 }' in fanq("export")


@pytest.mark.parametrize(
    ("flag", "left"), [("--max-length=1", ["c"]), ("--message-ttl=100ms", [])], ids=str
)
def test_a_change_destroys_nothing_without_yes(fanq, server, flag, left):
    fanq.fill("orders", ["a", "b", "c"])
    time.sleep(0.15)
    count = f"{3 - len(left)} messages"
    refusal = fanq.refusal("queue", "update", "orders", flag)
    assert count in refusal
    assert "--yes" in refusal
    assert count in server.cli("queue", "update", "orders", flag, "--dry-run").stderr
    key, value = flag[2:].split("=")
    applied = server.cli("apply", "-", stdin=f'[queues.orders]\n{key} = "{value}"')
    assert (applied.returncode, count in applied.stderr) == (1, True)
    assert peeked(fanq, "orders") == ["a", "b", "c"]
    assert count in server.cli("queue", "update", "orders", flag, "--yes").stderr
    eventually(lambda: peeked(fanq, "orders") == left, "the messages to go")
    server.restart(crash=True)
    assert peeked(fanq, "orders") == left


def test_a_longer_ttl_saves_stored_messages_and_a_new_exchange_gets_them(fanq, server):
    fanq("queue", "create", "failed")
    fanq("queue", "update", "orders", "--message-ttl=2s")
    fanq("send", "orders", "a")
    fanq("queue", "update", "orders", "--message-ttl=1h")
    time.sleep(2.2)
    assert peeked(fanq, "orders") == ["a"]
    to_failed = ("--dead-letter-exchange=", "--dead-letter-routing-key=failed")
    fanq("queue", "update", "orders", "--message-ttl=1s", *to_failed, "--yes")
    eventually(lambda: peeked(fanq, "failed") == ["a"], "the dead letter")


@contextlib.contextmanager
def at_a_terminal(fanq, *args):
    ours, theirs = pty.openpty()
    with fanq.spawn(*args, stdin=theirs, stderr=theirs) as process:
        os.close(theirs)
        question = b""
        while b"[y/N]" not in question:
            question += os.read(ours, 1000)
        yield process, question.decode(), lambda answer: os.write(ours, answer)
    os.close(ours)


@pytest.mark.parametrize(
    "command", ["queue delete orders", "queue purge orders --group eu", "group delete orders eu"]
)
def test_a_terminal_is_asked_with_the_count(fanq, command):
    fanq("group", "create", "orders", "eu")
    fanq("group", "update", "orders", "primary", "--disable")
    fanq.fill("orders", ["a", "b"])
    for answer, status in [(b"\n", 1), (b"y\n", 0)]:
        assert peeked(fanq, "orders", "--group", "eu") == ["a", "b"]
        with at_a_terminal(fanq, *command.split()) as (process, question, type_in):
            assert "2 messages" in question
            type_in(answer)
            assert process.wait(timeout=20) == status
    assert fanq.server.cli("peek", "orders", "--group", "eu", "--json").stdout == ""


def test_unmatched_messages_are_told_counted_and_purged(fanq, server):
    fanq("group", "update", "orders", "primary", "--disable")
    assert "dropped" in server.cli("send", "orders", "a").stderr
    assert json.loads(server.cli("send", "orders", "--json", stdin='{"content": "a"}').stdout) == {
        "sent": 1,
        "repeats": 0,
        "dropped": 1,
    }
    fanq("queue", "update", "orders", "--keep-unmatched")
    assert fanq.json("send", "orders", "b")["outcome"] == "kept"
    assert "keeps its 1 unmatched message" in server.cli("queue", "purge", "orders").stderr
    assert fanq.json("queue", "purge", "orders", "--unmatched")["unmatchedMessages"] == 1
    fanq("send", "orders", "c")
    server.restart(crash=True)
    assert peeked(fanq, "orders", "--unmatched") == ["c"]
    assert "1 unmatched message" in server.cli("queue", "delete", "orders").stderr


def test_a_dash_sends_standard_input_as_one_message(fanq, server):
    assert server.cli("send", "orders", "-", stdin="two\nlines").returncode == 0
    assert fanq.contents("orders") == ["two\nlines"]


def test_saving_a_filter_that_never_matches_warns(fanq, server):
    never = ":a = 1 AND :a = 2"
    created = server.cli("group", "create", "orders", "g", "--filter", never)
    assert (created.returncode, "Warning" in created.stderr) == (0, True)
    assert "Warning" not in server.cli("group", "update", "orders", "g", "--filter", ":a").stderr
    assert "Warning" in server.cli("apply", "-", stdin=f"queues.q.groups.g.filter='{never}'").stdout


def test_commands_at_once_make_one_queue_and_fail_no_good_group(server):
    with ThreadPoolExecutor(4) as pool:
        for name in "abcd":
            made = pool.map(lambda it: server.cli("queue", "create", it).returncode, [name] * 4)
            assert sorted(made) == [0, 1, 1, 1]
            groups = [("group", "create", name, group) for group in ("g" * 300, "good")]
            assert [it.returncode for it in pool.map(lambda it: server.cli(*it), groups)] == [1, 0]
    assert len(Commands(server).json("queue", "list")) == 4


def test_a_name_means_one_queue_after_a_rename(fanq, channel):
    renamed = fanq.json("queue", "update", "orders", "--name", "old-orders")
    assert "old-orders" in fanq.refusal("queue", "create", "orders")
    fanq("queue", "create", "other")
    assert "already exists" in fanq.refusal("queue", "update", "other", "--name", "old-orders")
    channel.send("m", key="orders")
    assert fanq.json("queue", "show", "orders")["id"] == renamed["id"]
    assert fanq.contents("orders") == ["m"]


@pytest.mark.parametrize("name", [".", "..", "~", "~.", "a/b", "actions"])
def test_a_name_that_looks_like_a_path_is_a_name(fanq, name):
    created = fanq.json("queue", "create", name)
    fanq("group", "create", name, name)
    assert fanq.json("group", "update", name, name, "--disable")["queueId"] == created["id"]


def test_exchanges_and_bindings_route_what_amqp_publishes(fanq, server, channel):
    fanq("exchange", "create", "events", "--type", "topic")
    fanq("binding", "create", "events", "orders", "--key", "order.#")
    fanq("binding", "create", "amq.headers", "events", "--to-exchange", "-a", "region=eu")
    channel.send("a", exchange="events", key="order.new")
    channel.send("b", exchange="amq.headers", key="order.new", headers={"region": "eu"})
    channel.send("c", exchange="events", key="refund")
    assert fanq.contents("orders") == ["a", "b"]
    assert "already exists" in fanq.refusal("exchange", "create", "events")
    assert "fixed at creation" in fanq.refusal("exchange", "update", "events", "--type", "fanout")
    fanq("exchange", "update", "events", "--alternate-exchange", "amq.fanout")
    channel.exchange_declare("events", "topic", durable=True)
    assert "no such binding" in fanq.refusal("binding", "delete", "events", "orders")
    fanq("binding", "delete", "events", "orders", "--key", "order.#")
    server.restart(crash=True)
    assert [it["toExchange"] for it in fanq.json("binding", "list")] == ["events"]
    assert fanq.json("exchange", "delete", "events")["alternateExchange"] == "amq.fanout"
    assert fanq.json("binding", "list") == []


def test_v1_sends_receives_extends_and_deletes_by_name(fanq, server):
    def post(action, **body):
        answer = server.request("POST", f"/v1/queues/orders/{action}", body)
        assert answer.status == 200, answer.body
        return answer.json

    post("groups", displayName="eu", filter=":n > 1")
    post("messages", messages=[{"content": f"m{n}", "attributes": {"n": n}} for n in (1, 2)])
    take = {"consumerGroupId": "eu", "limit": 9, "timeoutInSeconds": 0}
    [first] = post("actions/receive", **take)["messages"]
    assert (first["content"], first["attributes"]) == ("m2", {"n": "2"})
    post("actions/extend", consumerGroupId="eu", receipts=[first["receipt"]], visibilityInSeconds=0)
    [again] = post("actions/receive", **take)["messages"]
    settled = post("actions/delete", consumerGroupId="eu", receipts=["bad", again["receipt"]])
    assert ["error" in entry for entry in settled["entries"]] == [True, False]
    assert (peeked(fanq, "orders", "--group", "eu"), peeked(fanq, "orders")) == ([], ["m1", "m2"])


@pytest.mark.parametrize(
    ("route", "body", "advice"),
    [
        ("PATCH /queues/orders", {"keepUnmatchd": True}, 'did you mean "keepUnmatched"?'),
        ("PATCH /queues/orders", {"retention": 60}, 'did you mean "retentionInSeconds"?'),
        ("PATCH /queues/orders", {"maxPriority": 3}, "maxPriority is fixed at creation"),
        ("POST /queues/orders/messages", {"messages": [{"contnt": ""}]}, 'mean "content"?'),
        ("DELETE /queues/orders?dryrun=true", None, 'did you mean "dryRun"?'),
    ],
)
def test_v1_refuses_what_it_would_ignore(fanq, server, route, body, advice):
    before, (method, path) = fanq.json("queue", "show", "orders"), route.split()
    answer = server.request(method, f"/v1{path}", body)
    assert (answer.status, advice in answer.json["message"]) == (400, True), answer.body
    assert fanq.json("queue", "show", "orders") == before
