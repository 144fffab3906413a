"""Tag settings, the table of waiting tags, and `fanq receive --filter`."""

import pytest

from tests.harness import eventually

from .support import Commands


@pytest.fixture
def server(start_server):
    return start_server(listen=["amqp"])


def tag_settings(queue):
    return queue["tagHeader"], queue["tagMatch"]


def tag_table(fanq, queue):
    last = fanq("queue", "show", queue).split("\n\n")[-1]
    return [" ".join(line.split()) for line in last.splitlines()]


def test_tag_settings_change_one_at_a_time_and_outlast_a_restart(fanq):
    created = fanq.json("queue", "create", "jobs", "--tag-header", "kind")
    assert tag_settings(created) == ("kind", "word")
    fanq("queue", "update", "jobs", "--tag-match", "CONTAINS")
    fanq("queue", "update", "jobs", "--visibility", "1m")
    fanq.server.restart(crash=True)
    assert "kind (match: contains)" in fanq("queue", "show", "jobs")
    cleared = fanq.json("queue", "update", "jobs", "--tag-header", "")
    assert tag_settings(cleared) == (None, "contains")


def test_a_new_queue_has_the_servers_tag_settings_unless_it_has_its_own(start_server):
    fanq = Commands(start_server("--tag-header", "tag", "--tag-match", "contains"))
    assert tag_settings(fanq.json("queue", "create", "usual")) == ("tag", "contains")
    own = fanq.json("queue", "create", "own", "--tag-header", "", "--tag-match", "word")
    assert tag_settings(own) == (None, "word")


def test_bad_tag_settings_are_refused(fanq):
    assert "255 bytes" in fanq.refusal("queue", "update", "orders", "--tag-header", "é" * 128)
    result = fanq.server.cli("queue", "update", "orders", "--tag-match", "prefix")
    assert result.returncode == 2
    assert "word, contains" in result.stderr


def test_show_marks_the_tags_that_no_consumer_takes(fanq, channel):
    fanq("queue", "create", "jobs", "--tag-header", "tag")
    for tag in ["tag1", "tag10", "tag1", "tag1"]:
        fanq("send", "jobs", tag, "-a", f"tag={tag}")
    header, unclaimed = "TAG WAITING CONSUMERS", "tag10 1 NO CONSUMER"
    assert tag_table(fanq, "jobs") == [header, "tag1 3 NO CONSUMER", unclaimed]
    channel.basic_qos(prefetch_count=1)
    channel.consume("jobs", "tag1-9f2c").expect("tag1")
    assert tag_table(fanq, "jobs") == [header, "tag1 2 1", unclaimed]
    channel.connection.close()
    fanq.server.restart()
    assert tag_table(fanq, "jobs") == [header, "tag1 3 NO CONSUMER", unclaimed]


def test_show_counts_each_groups_tags(fanq):
    fanq("queue", "update", "orders", "--tag-header", "tag")
    fanq("group", "create", "orders", "audit", "--filter", ':tag = "b"')
    fanq("group", "update", "orders", "primary", "--name", "main")
    for tag in "aab":
        fanq("send", "orders", "job", "-a", f"tag={tag}")
    assert tag_table(fanq, "orders") == [
        "GROUP TAG WAITING CONSUMERS",
        "main a 2 NO CONSUMER",
        "main b 1 NO CONSUMER",
        "audit b 1 NO CONSUMER",
    ]


def test_show_sums_the_tags_past_the_first_hundred(fanq, channel):
    channel.declare(tag_header="tag")
    for number in range(103):
        channel.send("job", headers={"tag": f"t{number:03}"})
    eventually(lambda: channel.count() == 103, "the messages")
    table = tag_table(fanq, "q")
    assert table[100:] == ["t099 1 NO CONSUMER", "(other tags) 3 NO CONSUMER for 3"]


def test_show_has_what_an_amqp_client_declared(fanq, channel):
    channel.declare(auto_delete=True, message_ttl=5000)
    lines = {" ".join(line.split()) for line in fanq("queue", "show", "q").splitlines()}
    assert {"AMQP flags durable, auto-delete", "AMQP arguments x-message-ttl=5000"} <= lines


def test_a_filter_takes_its_matches_and_leaves_the_rest_untouched(fanq):
    for body, note in [("first", "a"), ("match", "é & b+c=%"), ("last", "c")]:
        fanq("send", "orders", body, "-a", f"note={note}")
    assert fanq.contents("orders", "--filter", ':note = "é & b+c=%"') == ["match"]
    rest = [(message["content"], message["deliveryCount"]) for message in fanq.receive("orders")]
    assert rest == [("first", 1), ("last", 1)]


def test_a_bad_filter_is_shown_with_a_caret_and_takes_nothing(fanq):
    fanq("send", "orders", "kept")
    result = fanq.server.cli("receive", "orders", "--filter", 'region = "eu"')
    assert result.returncode == 1
    assert "^" in result.stderr
    assert "256" in fanq.refusal("receive", "orders", "--filter", ":" + "a" * 256)
    assert fanq.counts("orders") == (1, 0)
