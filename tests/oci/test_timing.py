"""Delay, backoff, de-duplication, order, unmatched messages and backfill, across a restart."""

import time
from datetime import datetime

import pytest

from tests.harness import eventually
from tests.harness.sdk import API, COMPARTMENT, Group, entry, invalid

SETTINGS = {
    "keepUnmatched": True,
    "maxUnmatchedBytes": 2**40,
    "dedupWindowInSeconds": 77,
    "ordered": True,
}


@pytest.fixture(params=[False, True], ids=["sigterm", "kill-9"])
def restart(request, server):
    return lambda: server.restart(crash=request.param)


def v1(server, method, path, **body):
    response = server.request(method, f"/v1/{path}", body or None)
    assert response.status == 200, response.body
    return response.json


def backoff(least, most):
    return {"leastInMilliseconds": least, "mostInMilliseconds": most}


def once(content, dedup_id):
    return entry(content, **{"x-dedup-id": dedup_id})


def test_an_update_that_omits_the_settings_leaves_them(server, sdk, restart):
    body = {"displayName": "q", "compartmentId": COMPARTMENT, **SETTINGS}
    body["capabilities"] = [{"type": "CONSUMER_GROUPS"}]
    assert server.request("POST", f"{API}/queues", body).status == 202
    queue = sdk.find_queue("q")
    made = v1(server, "POST", "groups", queueId=queue.id, displayName="g", backoff=backoff(5, 9))
    group = Group(sdk, queue.id, made["groupId"])
    queue.update(visibility_in_seconds=5)
    group.update(filter=":a")
    restart()
    assert SETTINGS.items() <= v1(server, "GET", f"queues/{queue.id}").items()
    assert v1(server, "GET", f"groups/{group.id}")["backoff"] == backoff(5, 9)
    assert v1(server, "PATCH", f"groups/{group.id}", backoff=backoff(0, 0))["backoff"] is None


def test_a_delayed_message_wakes_a_poll_when_it_is_due(queue, restart):
    started = time.monotonic()
    queue.put(entry("far", **{"x-delay": "3600000"}), entry("soon", **{"x-delay": "2000"}))
    restart()
    assert queue.contents(wait=20) == ["soon"]
    assert 1.99 <= time.monotonic() - started < 15
    assert queue.ledger() == {"accepted": 2, "delayed": 1, "leased": 1}
    queue.purge()
    assert queue.ledger() == {"accepted": 2, "purged": 2}


def test_a_retention_counts_from_when_a_message_is_due(sdk, restart):
    queue = sdk.create_queue(retention_in_seconds=86_400)
    [put] = queue.put(entry("m", **{"x-delay": str(2 * 86_400_000)}))
    assert put.expire_after.timestamp() - time.time() == pytest.approx(3 * 86_400, abs=60)
    restart()
    [peeked] = v1(sdk.server, "GET", f"queues/{queue.id}/messages")["items"]
    assert datetime.fromisoformat(peeked["expireAfter"]) == put.expire_after


def test_a_dead_letter_and_a_redrive_each_start_a_new_retention(sdk, restart):
    queue = sdk.create_queue(retention_in_seconds=600, dead_letter_queue_delivery_count=1)
    queue.put("m")
    message = queue.get_one()
    for source in (queue.dlq, queue):
        time.sleep(0.05)
        moved = time.time()
        if source is queue:
            queue.dlq.release(message)
            v1(sdk.server, "POST", f"queues/{queue.id}/actions/redrive", filter="")
        else:
            queue.release(message)
        restart()
        message = source.get_one()
        # The two clocks differ by a few ms. A retention that went on would be 50 ms early.
        assert moved - 0.01 <= message.expire_after.timestamp() - 600 <= time.time()


def test_a_backoff_doubles(server, queue, restart):
    v1(server, "PATCH", f"groups/{queue.id}", backoff=backoff(800, 60_000))
    queue.put("job")
    message = queue.get_one()
    for count, least in [(2, 0.79), (3, 1.27)]:
        started = time.monotonic()
        queue.release(message)
        if count == 3:
            restart()
        message = queue.get_one(wait=20)
        assert time.monotonic() - started >= least
        assert message.delivery_count == count


def test_a_repeat_gets_the_first_id_until_the_window_ends(server, queue, restart):
    first, same, other = queue.put(once("first", "a"), once("same", "a"), once("other", "b"))
    assert first.id == same.id != other.id
    queue.delete(queue.get_one())
    restart()
    assert queue.put(once("late", "a"))[0].id == first.id
    assert queue.contents() == ["other"]
    assert server.metrics().value("fanq_repeated_messages_total") == 2
    view = v1(server, "PATCH", f"queues/{queue.id}", dedupWindowInSeconds=1)
    assert view["repeatedMessages"] == 2
    eventually(lambda: queue.put(once("new", "a"))[0].id != first.id, "the window to end")
    assert queue.contents() == ["new"]


def test_an_ordered_channel_has_one_message_out_in_each_group(server, fanout, restart):
    v1(server, "PATCH", f"queues/{fanout.id}", ordered=True)
    audit = fanout.add_group("audit")
    fanout.put(*(entry(name, name[0]) for name in ["a1", "a2", "a3", "b1", "b2"]))
    out = {message.content: message for message in fanout.get()}
    assert sorted(out) == ["a1", "b1"]
    restart()
    assert fanout.contents() == []
    assert sorted(audit.contents()) == ["a1", "b1"]
    fanout.delete(out["a1"])
    fanout.release(out["b1"])
    assert sorted(fanout.contents()) == ["a2", "b1"]
    v1(server, "PATCH", f"queues/{fanout.id}", ordered=False)
    assert sorted(fanout.contents()) == ["a3", "b2"]


def test_a_backfill_takes_held_and_unmatched_messages_in_order(server, sdk, fanout, restart):
    fanout.primary.update(is_enabled=False)
    fanout.add_group("big", ":n > 5")
    fanout.put(entry("dropped", n="2"))
    v1(server, "PATCH", f"queues/{fanout.id}", keepUnmatched=True)
    fanout.put(*(entry(n, n=n) for n in "1728"))
    restart()
    fields = {"queueId": fanout.id, "displayName": "late", "filter": ":n > 1", "backfill": True}
    late = Group(sdk, fanout.id, v1(server, "POST", "groups", **fields)["groupId"])
    fanout.put(entry("9", n="9"))
    restart()
    assert late.contents(wait=20) == ["7", "2", "8", "9"]
    assert late.ledger() == {"accepted": 4, "leased": 4}
    assert v1(server, "GET", f"queues/{fanout.id}")["unmatchedMessages"] == 1
    v1(server, "PATCH", f"queues/{fanout.id}", maxUnmatchedBytes=0)
    metrics = server.metrics()
    names = ["kept_total", "messages", "rescued_total", "discarded_total"]
    assert [metrics.value(f"fanq_unmatched_{name}") for name in names] == [2, 0, 1, 1]
    assert fanout.dropped() == 2


def test_bad_input_is_refused_by_name(server, queue):
    for kind, body, naming in [
        ("queues", {"ordered": "yes"}, "ordered must be true or false"),
        ("queues", {"maxUnmatchedBytes": -1}, "maxUnmatchedBytes must be a whole number"),
        ("queues", {"dedupWindowInSeconds": 2**31}, "dedupWindowInSeconds must be from 0"),
        ("queues", {"keepForever": True}, 'unknown field "keepForever"'),
        ("groups", {"backoff": "1s"}, "backoff must be an object"),
        ("groups", {"backoff": {"leastInMilliseconds": 1}}, "backoff.mostInMilliseconds is"),
        ("groups", {"backoff": backoff(2, 1)}, "from 1 to its mostInMilliseconds"),
        ("groups", {"backoff": backoff(0, 1)}, "from 1 to its mostInMilliseconds"),
    ]:
        response = server.request("PATCH", f"/v1/{kind}/{queue.id}", body)
        assert response.status == 400, body
        assert naming in response.json["message"]
    for delay in ["3s", "NaN", "1e300"]:
        with invalid("x-delay"):
            queue.put("good", entry("bad", **{"x-delay": delay}))
    assert queue.ledger() == {}
