"""Pausing a group, a queue's history, `fanq replay` and `fanq trace`."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import eventually

pytestmark = pytest.mark.also_through_a_node


def peeked(fanq, *args):
    return [json.loads(line)["content"] for line in fanq("peek", *args, "--json").splitlines()]


def send(fanq, content, *args):
    """Returns the id."""
    return str(fanq.json("send", "orders", content, *args)["id"])


def traced(fanq, *args):
    (line,) = fanq("trace", "orders", *args, "--json").splitlines()
    return {
        group["groupName"].split()[0]: (group["state"], group["deliveryCount"], group.get("reason"))
        for group in json.loads(line)["groups"]
    }


def replay(fanq, *args):
    result = fanq.server.cli("replay", "orders", *args, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def moment():
    """A time that no message shares with one that is sent before or after."""
    time.sleep(0.05)
    now = datetime.now(UTC).isoformat()
    time.sleep(0.05)
    return now


@pytest.mark.parametrize("group", ["primary", "billing"])
def test_a_paused_group_collects_and_delivers_nothing_until_it_is_resumed(fanq, group):
    if group == "billing":
        fanq("group", "create", "orders", group)
    fanq("send", "orders", "before")
    assert "paused" in fanq("group", "update", "orders", group, "--pause")
    fanq.server.restart(crash=True)
    fanq("send", "orders", "during")
    assert "paused" in fanq("queue", "show", "orders")
    assert fanq.json("queue", "show", "orders")["hasConsumerGroups"] == (group == "billing")
    assert fanq.contents("orders", "--group", group) == []
    assert "--resume" in fanq.server.cli("receive", "orders", "--group", group).stderr
    with fanq.spawn("receive", "orders", "--group", group, "-n", "2", "--wait", "20s") as waiting:
        fanq("group", "update", "orders", group, "--resume")
        output, _ = waiting.communicate(timeout=20)
    assert "before" in output
    assert output.index("before") < output.index("during")


def test_disabling_says_that_messages_are_missed_and_points_to_pausing(fanq):
    said = fanq.server.cli("group", "update", "orders", "primary", "--disable").stderr
    assert "misses every message" in said
    assert "--pause" in said


def test_applying_a_file_that_does_not_mention_them_keeps_a_pause_and_a_history(fanq):
    fanq("group", "create", "orders", "billing", "--pause")
    fanq("queue", "update", "orders", "--history", "1h")
    file = "[queues.orders]\nvisibility = 5\n[queues.orders.groups.billing]\nbackoff = '1s'\n"
    assert fanq.server.cli("apply", "-", stdin=file).returncode == 0
    shown = fanq.json("queue", "show", "orders")
    assert (shown["historyInSeconds"], shown["backlogs"][1]["isPaused"]) == (3600, True)


def test_a_history_keeps_what_was_consumed_purged_or_taken_by_nobody(fanq):
    fanq("send", "orders", "earlier")
    assert "keeps no history" in fanq.server.cli("peek", "orders", "--history").stderr
    fanq("queue", "update", "orders", "--history", "7d")
    fanq("send", "orders", "consumed")
    assert fanq.contents("orders") == ["earlier", "consumed"]
    fanq("send", "orders", "purged")
    fanq("queue", "purge", "orders")
    fanq("group", "update", "orders", "primary", "--disable")
    fanq("send", "orders", "unmatched")
    fanq.server.restart(crash=True)
    everything = ["earlier", "consumed", "purged", "unmatched"]
    assert peeked(fanq, "orders", "--history") == everything
    fanq("group", "create", "orders", "late", "--backfill")
    assert fanq.contents("orders", "--group", "late") == everything


def test_a_history_loses_its_oldest_to_age_and_to_its_cap_and_counts_the_latter(fanq):
    fanq("queue", "update", "orders", "--history", "1h", "--max-history-bytes", "10KiB")
    contents = [f"{number:02}" + "x" * 1000 for number in range(20)]
    fanq.fill("orders", contents)
    assert peeked(fanq, "orders", "--history") == contents[-9:]
    assert peeked(fanq, "orders") == contents
    assert fanq.server.metrics().value("fanq_history_dropped_for_size_total") == 11
    assert "11 went early" in fanq("queue", "show", "orders")
    fanq("queue", "update", "orders", "--history", "1s", "--yes")
    eventually(lambda: peeked(fanq, "orders", "--history") == [], "the history to age")


def test_a_history_needs_a_unit_and_turning_it_off_needs_consent(fanq):
    assert "needs a unit" in fanq.server.cli("queue", "update", "orders", "--history", "7").stderr
    fanq("queue", "update", "orders", "--history", "7d")
    fanq("send", "orders", "one")
    assert "1 message of the history" in fanq.refusal(
        "queue", "update", "orders", "--history", "off"
    )
    assert fanq.json("queue", "update", "orders", "--history", "off", "--yes")["history"] is None
    assert fanq.contents("orders") == ["one"]


def test_a_replay_gives_one_group_what_it_lacks_once_and_in_order(fanq):
    fanq("queue", "update", "orders", "--history", "7d", "--max-deliveries", "1")
    fanq("group", "create", "orders", "eu", "--filter", ":region = 'eu'")
    send(fanq, "too early", "-a", "region=eu")
    since = moment()
    for content in ["lost 1", "other region", "dead", "lost 2"]:
        send(
            fanq,
            content,
            "-a",
            f"region={'us' if content == 'other region' else 'eu'}",
            "-a",
            f"kind={content}",
        )
    fanq(
        "receive",
        "orders",
        "--group",
        "eu",
        "--filter",
        ":kind = 'dead'",
        "--no-ack",
        "--visibility",
        "1s",
    )
    assert fanq.contents("orders", "--group", "eu") == ["too early", "lost 1", "lost 2"]
    eventually(lambda: peeked(fanq, "orders", "--group", "eu", "--dead"), "a dead letter")
    fanq("receive", "orders")
    send(fanq, "waiting", "-a", "region=eu")
    fanq.server.restart(crash=True)

    assert replay(fanq, "--group", "eu", "--since", since, "--dry-run")["replayed"] == 2
    assert peeked(fanq, "orders", "--group", "eu") == ["waiting"]
    done = replay(fanq, "--group", "eu", "--since", since)
    assert (done["replayed"], done["isHistoryComplete"]) == (2, True)
    assert replay(fanq, "--group", "eu", "--since", since)["replayed"] == 0
    fanq.server.restart(crash=True)
    assert fanq.contents("orders", "--group", "eu") == ["lost 1", "lost 2", "waiting"]
    assert fanq.contents("orders") == ["waiting"]

    assert replay(fanq, "--group", "eu", "--since", "1h", "--until", since)["replayed"] == 1
    for mode in [["--dry-run"], []]:
        narrow = ["--filter", ":kind IN ('lost 2', 'other region')", *mode]
        assert replay(fanq, "--group", "eu", "--since", "1h ago", *narrow)["replayed"] == 1
    assert fanq.contents("orders", "--group", "eu") == ["too early", "lost 2"]


def test_a_replay_says_how_far_back_the_queue_reaches(fanq):
    fanq("group", "create", "orders", "audit")
    send(fanq, "held by another group")
    fanq("receive", "orders")
    done = replay(fanq, "--since", "1h")
    assert (done["replayed"], done["isHistoryComplete"]) == (1, False)
    assert "keeps no history" in done["notes"][0]
    fanq("queue", "update", "orders", "--history", "1d")
    assert "reaches back only to" in fanq.server.cli("replay", "orders", "--since", "1h").stderr


def test_a_replay_skips_what_a_ttl_would_end_at_once(fanq):
    fanq("queue", "update", "orders", "--history", "1d", "--message-ttl", "300ms")
    id = send(fanq, "stale")
    eventually(lambda: traced(fanq, id)["Primary"][0] == "expired", "the TTL")
    for mode in [["--dry-run"], []]:
        done = replay(fanq, "--since", "1h", *mode)
        assert (done["replayed"], done["skipped"]) == (0, 1)


def test_a_bad_time_filter_or_name_replays_nothing(fanq):
    fanq("queue", "update", "orders", "--history", "1d")
    send(fanq, "gone")
    fanq("receive", "orders")
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    for args, cause in [
        (["--since", "yesterday"], "a duration ago"),
        (["--since", "1798900000"], "a duration ago"),
        (["--since", "2027-01-02 09:00"], "with its zone"),
        (["--since", tomorrow], "in the future"),
        (["--since", "1h", "--until", "2h"], "after until"),
        (["--since", "1h", "--filter", "region = eu"], ":region"),
        (["--since", "1h", "--filter", ""], "blank"),
        (["--since", "-2h"], "a duration ago"),
        (["--since", "1h", "--group", "biling"], "no group"),
    ]:
        result = fanq.server.cli("replay", "orders", *args)
        assert (result.returncode > 0, result.stdout) == (True, ""), args
        assert cause in result.stderr, args
    assert peeked(fanq, "orders") == []


def test_a_trace_says_what_became_of_a_message_in_each_group_also_after_a_restart(fanq):
    fanq("queue", "update", "orders", "--history", "1d")
    for name in ["deleted", "held", "paused", "purged", "moved"]:
        fanq("group", "create", "orders", name)
    fanq("group", "create", "orders", "dead", "--max-deliveries", "1")
    fanq("group", "create", "orders", "resting", "--backoff", "1h")
    fanq("group", "create", "orders", "other", "--filter", ":order = 18")
    fanq("group", "create", "orders", "off", "--disable")
    id = send(fanq, "order 17", "-a", "order=17")
    fanq("group", "create", "orders", "late")
    fanq("group", "update", "orders", "paused", "--pause")
    fanq("receive", "orders", "--group", "deleted")
    for name, lease in [("held", "1h"), ("purged", "1h"), ("dead", "1s"), ("resting", "1s")]:
        fanq("receive", "orders", "--group", name, "--no-ack", "--visibility", lease)
    fanq("queue", "purge", "orders", "--group", "purged")
    fanq("queue", "create", "parked")
    fanq("move", "orders", "parked", "--group", "moved")
    expected = {
        "Primary": ("waiting", 0, None),
        "deleted": ("deleted", 1, None),
        "held": ("inFlight", 1, None),
        "paused": ("waiting", 0, "the group is paused"),
        "purged": ("purged", 1, None),
        "moved": ("moved", 0, None),
        "dead": ("dead", 1, "delivery_limit"),
        "resting": ("delayed", 1, None),
        "other": ("notTaken", 0, "its filter does not match"),
        "off": ("notTaken", 0, "it was disabled, or had another filter"),
        "late": ("notTaken", 0, "the group was created later"),
    }
    eventually(lambda: traced(fanq, id) == expected, "the leases to lapse")
    table = fanq("trace", "orders", id)
    assert "not taken" in table
    assert traced(fanq, id, "--group", "dead") == {"dead": expected["dead"]}
    fanq.server.restart(crash=True)
    assert fanq("trace", "orders", "--filter", ":order = 17") == table
    # An erasure takes checkpoints, so this start reads the history from a snapshot.
    fanq("erase", "orders", "999999")
    fanq.server.restart()
    assert fanq("trace", "orders", id) == table


def test_a_trace_without_a_history_does_not_guess(fanq):
    fanq("group", "create", "orders", "audit")
    id = send(fanq, "one")
    fanq("receive", "orders")
    assert traced(fanq, id) == {"Primary": ("notHeld", 0, None), "audit": ("waiting", 0, None)}
    assert "keeps no history" in fanq.server.cli("trace", "orders", id).stderr
    fanq("queue", "update", "orders", "--history", "1d")
    assert traced(fanq, id)["Primary"] == ("notHeld", 0, None)
    assert "has no message 77" in fanq.refusal("trace", "orders", "77")
    assert "@message-id" in fanq.server.cli("trace", "orders", "a1b2").stderr


def test_a_trace_finds_no_message_of_another_queue(fanq):
    fanq("queue", "create", "secret")
    id = str(fanq.json("send", "secret", "theirs")["id"])
    assert "has no message" in fanq.refusal("trace", "orders", id)


@pytest.mark.parametrize("how", ["replay", "backfill"])
def test_an_unmatched_message_stays_for_the_other_groups_that_take_it_now(fanq, how):
    fanq("queue", "update", "orders", "--keep-unmatched")
    fanq("group", "create", "orders", "audit", "--filter", ":never")
    fanq("group", "update", "orders", "primary", "--disable")
    for kind in "shared", "own":
        fanq("send", "orders", kind, "-a", f"kind={kind}")
    fanq("group", "update", "orders", "audit", "--filter", ":kind = 'shared'")
    if how == "replay":
        fanq("group", "create", "orders", "billing")
        fanq("replay", "orders", "--group", "billing", "--since", "1h")
    else:
        fanq("group", "create", "orders", "billing", "--backfill")
    assert fanq.contents("orders", "--group", "billing", "--wait", "5s") == ["shared", "own"]
    assert fanq.json("redrive", "orders", "--unmatched")["moved"] == 1
    assert fanq.contents("orders", "--group", "audit") == ["shared"]


def test_a_pause_warns_of_a_queue_that_expires(fanq):
    warning = "unused for 1h, it goes with all its messages"
    assert warning in fanq.server.cli("queue", "update", "orders", "--expires", "1h").stderr
    assert warning in fanq.server.cli("group", "update", "orders", "primary", "--pause").stderr
