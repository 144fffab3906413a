"""The `/v1` routes that explain, check filters, peek, report activity and redrive."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.sdk import API, Sdk, entry

from .snapshot import snapshot

CHECK = "/v1/filters/actions/check"


def answer(server, method, path, body=None):
    response = server.request(method, path, body)
    assert response.status == 200, response.body
    return response.json


def act(queue, action, **body):
    return answer(queue.sdk.server, "POST", f"/v1/queues/{queue.id}/actions/{action}", body)


def peek(queue, side="live", **query):
    path = f"/v1/queues/{queue.id}/messages?{urlencode({'from': side, **query})}"
    return answer(queue.sdk.server, "GET", path)


def activity(queue):
    [item] = answer(queue.sdk.server, "GET", f"/v1/activity?queueId={queue.id}")["items"]
    return item


def test_explain_shows_every_clause_and_publishes_nothing(server, fanout):
    source = ":'é' = 'x' AND NOT :n < 5"
    fanout.add_group("g", source, is_enabled=False)
    server.restart(crash=True)
    explained = act(fanout, "explain", attributes={"é": "X", "n": 7.5})
    primary, group = explained["groups"]
    assert (explained["outcome"], primary["receives"], primary["clauses"]) == ("accepted", True, [])
    assert [
        (source.encode()[c["start"] : c["end"]].decode(), c["value"], c["holds"], c["isDecisive"])
        for c in group["clauses"]
    ] == [(":'é' = 'x'", "X", False, True), ("NOT :n < 5", "7.5", True, False)]
    assert "case" in group["clauses"][0]["hint"]
    _, group = act(fanout, "explain", attributes={"é": "x"})["groups"]
    assert (group["matches"], group["receives"]) == (True, False)
    assert activity(fanout)["publishedTotal"] == 0


def test_a_check_places_its_findings(server):
    checked = answer(server, "POST", CHECK, {"filter": ":b OR :a AND NOT :a"})
    assert (checked["error"], checked["messages"]) == (None, None)
    [warning] = checked["warnings"]
    assert (warning["code"], warning["start"], warning["end"]) == ("neverMatches", 6, 19)
    assert (
        "limit of 256" in answer(server, "POST", CHECK, {"filter": "é" * 257})["error"]["message"]
    )


def test_a_walk_covers_more_than_one_slice(server, queue):
    for start in range(0, 9000, 100):
        batch = [
            {"content": str(n), "metadata": {"customProperties": {"n": n}}}
            for n in range(start, start + 100)
        ]
        answer(server, "POST", f"{API}/queues/{queue.id}/messages", {"messages": batch})
    server.restart(crash=True)
    source = ":n IN (0, 4096, 8999)"
    first = peek(queue, filter=source, limit=2)
    last = peek(queue, filter=source, limit=1, after=first["next"])
    assert [m["content"] for m in first["items"] + last["items"]] == ["0", "4096", "8999"]
    assert last["next"] is None
    checked = answer(server, "POST", CHECK, {"filter": source, "queueId": queue.id, "limit": 0})
    assert checked["messages"] == {"examined": 9000, "matched": 3, "items": []}


def test_peek_shows_a_lease_and_leaves_it_valid(queue):
    queue.put("a", "b")
    held = queue.get(limit=1)[0]
    states = [(m["state"], m["deliveryCount"], "visibleAfter" in m) for m in peek(queue)["items"]]
    assert states == [("inFlight", 1, True), ("waiting", 0, False)]
    queue.delete(held)
    assert queue.get_one().delivery_count == 1


def test_peek_encodes_a_binary_body(start_server):
    server = start_server(listen=["amqp"])
    queue = Sdk(server).create_queue()
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        channel = broker.channel()
        channel.confirm_delivery()
        channel.basic_publish("", "orders", b"\xff\x00")
    [message] = peek(queue)["items"]
    assert (message["content"], message["contentEncoding"]) == ("/wA=", "base64")


def test_a_redriven_message_wakes_a_waiting_selector_and_can_die_again(server, sdk):
    queue = sdk.create_queue(dead_letter_queue_delivery_count=1)
    queue.put(entry("job", k="v"))
    queue.release(queue.get_one())
    held = queue.dlq.get_one()
    path = f"{API}/queues/{queue.id}/messages"
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(answer, server, "GET", f"{path}?filter=:k&timeoutInSeconds=10")
        eventually(lambda: activity(queue)["groups"][0]["consumers"], "the poll to wait")
        assert act(queue, "redrive") == {"moved": 1, "stayed": 0}
        [message] = poll.result()["messages"]
    assert message["deliveryCount"] == 1
    assert server.request("DELETE", f"{path}/{held.receipt}").status == 404
    answer(server, "PUT", f"{path}/{message['receipt']}", {"visibilityInSeconds": 0})
    server.restart(crash=True)
    [dead] = peek(queue, "dead")["items"]
    assert dead["death"]["reason"] == "delivery_limit"
    [group] = activity(queue)["groups"]
    assert (group["acceptedTotal"], group["waiting"], group["dead"]) == (2, 0, 1)


def test_a_refusal_says_why_and_changes_nothing(subtests, server, sdk, fanout):
    queue = sdk.create_queue(groups=True)
    foreign, at = fanout.add_group("g").id, f"/v1/queues/{queue.id}"
    queue.put("job")
    before = snapshot(server)
    for request, body, status, word in [
        (f"GET {at}/messages?from=gone", None, 400, "from"),
        (f"GET {at}/messages?limit=0", None, 400, "limit"),
        (f"GET {at}/messages?after=-1", None, 400, "after"),
        (f"GET {at}/messages?filter=a", None, 400, "column 1"),
        (f"GET {at}/messages?consumerGroupId={foreign}", None, 404, "group"),
        (f"GET {at}/messages?from=unmatched&consumerGroupId={foreign}", None, 400, "no group"),
        (f"POST {at}/actions/redrive", b"{", 400, "JSON"),
        (f"POST {at}/actions/redrive", {"from": "live"}, 400, "from"),
        (f"POST {at}/actions/redrive", {"filter": 7}, 400, "filter"),
        (f"POST {at}/actions/redrive", {"consumerGroupId": foreign}, 404, "group"),
        (f"POST {at}/actions/explain", {}, 400, "attributes"),
        (f"POST {at}/actions/explain", {"attributes": {"a": []}}, 400, 'attributes["a"]'),
        ("POST /v1/queues/absent/actions/explain", {"attributes": {}}, 404, "queue"),
        (f"POST {CHECK}", {}, 400, "filter"),
        (f"POST {CHECK}", {"filter": "", "queueId": "absent"}, 404, "queue"),
        (f"POST {CHECK}", {"filter": "", "limit": 101}, 400, "limit"),
        ("GET /v1/activity?queueId=absent", None, 404, "queue"),
    ]:
        with subtests.test(f"{request} {body!r}"):
            response = server.request(*request.split(), body)
            assert response.status == status, response.body
            assert word in response.json["message"]
            assert snapshot(server) == before
    assert peek(queue, after=2**64 - 1) == {"items": [], "next": None}
