"""The flags for delay, backoff, de-duplication, order, unmatched messages and backfill."""

import time

from tests.harness import eventually

FIELDS = ["keepUnmatched", "maxUnmatchedBytes", "dedupWindowInSeconds", "ordered"]


def rows(table):
    return [" ".join(line.split()) for line in table.splitlines()]


def test_queue_settings_are_kept_shown_and_turned_off(server, fanq):
    flags = ["--keep-unmatched", "--max-unmatched-bytes=8GiB", "--dedup-window=1h", "--ordered"]
    fanq("queue", "create", "jobs", *flags)
    fanq("queue", "update", "jobs", "--visibility=1m")
    server.restart()
    shown = rows(fanq("queue", "show", "jobs"))
    for row in [
        "Ordered yes",
        "Dedup window 1h (repeats: 0)",
        "Unmatched kept, up to 8GiB (0 held)",
    ]:
        assert row in shown
    flags = ["--no-keep-unmatched", "--dedup-window=0", "--ordered", "--no-ordered"]
    queue = fanq.json("queue", "update", "jobs", *flags)
    assert [queue[field] for field in FIELDS] == [False, 8 << 30, 0, False]


def test_a_delay_and_a_dedup_id_outlast_a_crash(server, fanq):
    started = time.monotonic()
    first = fanq.json("send", "orders", "soon", "--delay=1500ms", "--dedup-id=a")
    fanq("send", "orders", "far", "--delay=1h")
    server.restart(crash=True)
    assert fanq.json("send", "orders", "again", "--dedup-id=a") == {**first, "isRepeat": True}
    assert fanq.contents("orders", "--wait=20") == ["soon"]
    assert time.monotonic() - started >= 1.49
    assert "Delayed 1" in rows(fanq("queue", "show", "orders"))


def test_a_backoff_needs_no_groups_and_holds_its_channel(server, fanq):
    fanq("queue", "update", "orders", "--ordered")
    fanq("group", "update", "orders", "primary", "--backoff=1h..2h")
    assert fanq.json("queue", "show", "orders")["capabilities"] == []
    for body in ["a1", "a2"]:
        fanq("send", "orders", body, "--channel=a")
    assert fanq.contents("orders", "--no-ack", "--visibility=1") == ["a1"]
    eventually(lambda: "Delayed 1" in rows(fanq("queue", "show", "orders")), "the lease to end")
    server.restart()
    fanq("send", "orders", "b1", "--channel=b")
    assert fanq.contents("orders") == ["b1"]
    fanq("group", "create", "orders", "audit", "--backoff=500ms")
    _, primary, audit = rows(fanq("group", "list", "orders"))
    assert "enabled 1 0 0 1 1h..2h" in primary
    assert "enabled 0 0 0 0 500ms" in audit
    assert fanq.json("group", "update", "orders", "audit", "--backoff=none")["backoff"] is None


def test_only_a_backfilled_group_gets_earlier_messages(server, fanq):
    fanq("queue", "update", "orders", "--keep-unmatched")
    fanq("send", "orders", "held")
    fanq("group", "update", "orders", "primary", "--disable")
    fanq("send", "orders", "unmatched")
    server.restart()
    fanq("group", "create", "orders", "plain")
    fanq("group", "create", "orders", "late", "--backfill")
    fanq("send", "orders", "live")
    assert fanq.contents("orders", "--group=late", "--wait=20") == ["held", "unmatched", "live"]
    assert fanq.contents("orders", "--group=plain") == ["live"]


def test_a_bad_flag_says_what_to_write(server, fanq):
    for command, remedy in [
        ("group update orders primary --backoff=5m..1s", "shorter wait first"),
        ("group update orders primary --backoff=0..1s", "above 0"),
        ("group update orders primary --backoff=1s-5m", "1s..5m"),
        ("group update orders primary --backoff=1s..100d", "backoff must be from 1 to 2147483647"),
        ("queue update orders --max-unmatched-bytes=lots", "16MiB"),
        ("send orders a --delay=1us", "whole number of milliseconds"),
        ("send orders a --delay=99999d", "x-delay"),
        ("send orders a --delay=1 -a x-delay=2", "twice"),
        ("send orders --dedup-id=a", "<BODY>"),
        ("send orders -a x-dedup-id=a", "give each its own"),
    ]:
        result = server.cli(*command.split())
        assert result.returncode in (1, 2), command
        assert remedy in result.stderr
